package proxy

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/config"
	"github.com/picket-ha/picket/proxy/reactor"
)

const (
	tendInterval = 50 * time.Millisecond
	// drainTime bounds the wait for clients when a pool stops.
	drainTime = 10 * time.Second
)

// pool serves one listener. All of it belongs to the goroutine of its loop, but for what is atomic or never changes.
type pool struct {
	ctx      context.Context
	log      *zap.SugaredLogger
	loop     *reactor.Loop
	listener net.Listener
	cfg      *config.Pool
	balanced bool
	discovery
	// admitting is cfg, for the goroutines that accept. connections counts the clients, and those in a handshake.
	admitting             atomic.Pointer[config.Pool]
	connections, rejected atomic.Int64

	// started holds each backend at its index, and nil where one has closed. backends are the router's.
	started, backends []*backend
	follower          *follower
	// routing is the last of routings, the others of which still have requests.
	routing  *routing
	routings []*routing
	placing

	commands     *commands
	commandIDs   map[string]int
	commandNames []string
	// metUnknown has the table read again, as a module may have been loaded.
	metUnknown bool

	// starting: clients wait for a table and a router, until patience. unlearned and unplaced say why there is none.
	starting            bool
	patience            time.Duration
	unlearned, unplaced string
	draining            bool

	clients, subscribers map[*client]bool
	// self is the client of what links send on their own account.
	self     *client
	clientID int64

	// What the round has left to do.
	woken []*client
	due   []*track
	dirty []*link

	order  uint64
	spare  *request
	spares int
	// words are those of the parsed request.
	parser      resp.Parser
	parsed      *request
	words, keys [][]byte

	held, heldBytes   int
	retries, switches uint64
	refusals          map[string]uint64
}

func newPool(cfg *config.Pool, log *zap.Logger) (*pool, error) {
	listener, err := listen(cfg.Listen)
	if err != nil {
		return nil, err
	}
	loop, err := reactor.New()
	if err != nil {
		listener.Close()
		return nil, err
	}
	p := &pool{
		log: log.With(zap.String("pool", cfg.Name)).Sugar(), loop: loop, listener: listener,
		starting: true, patience: loop.Now + cfg.Hold + verdictTime,
		clients: map[*client]bool{}, subscribers: map[*client]bool{}, commandIDs: map[string]int{}, refusals: map[string]uint64{},
	}
	p.self = &client{pool: p}
	p.admitting.Store(cfg)
	return p, nil
}

// run returns once the pool has drained.
func (p *pool) run() error {
	var cancel context.CancelFunc
	p.ctx, cancel = context.WithCancel(context.Background())
	defer cancel()
	defer p.listener.Close()
	p.configure(p.admitting.Load())
	p.log.Infof("Listening on %s", p.cfg.Listen.Address)
	go p.accept()
	p.tend()
	err := p.loop.Run(p.settle)
	for n := range p.nodes {
		n.prober.close()
	}
	p.unplace()
	return err
}

func (p *pool) configure(cfg *config.Pool) {
	p.file, p.cfg, p.balanced = cfg, p.withDiscovered(cfg), cfg.Balanced()
	p.follow()
	for n := range p.nodes {
		n.backend.rotas = nil
	}
	p.place()
}

// settle does what the round's events have left, each of which may leave more, and then writes to the servers.
func (p *pool) settle() {
	if p.starting && (p.commands != nil && p.routing != nil || p.loop.Now > p.patience) {
		p.starting = false
		p.wakeAll()
	}
	for more := true; more; more = len(p.due)+len(p.woken)+len(p.dirty) > 0 {
		each(&p.due, (*track).pump)
		each(&p.woken, (*client).attend)
		p.retireRouters()
		if len(p.due)+len(p.woken) == 0 {
			each(&p.dirty, (*link).flush)
		}
	}
	if p.draining && len(p.clients) == 0 {
		p.loop.Stop()
	}
}

// each empties a list, which may grow meanwhile.
func each[T any](list *[]T, visit func(T)) {
	for done := 0; done < len(*list); {
		done++
		visit((*list)[done-1])
	}
	clear(*list)
	*list = (*list)[:0]
}

func (p *pool) wakeAll() {
	for c := range p.clients {
		c.wake()
	}
}

func (p *pool) tend() {
	for _, b := range p.started {
		if b != nil {
			b.tend(p.loop.Now)
		}
	}
	if p.loop.Now%time.Second < 2*tendInterval {
		p.shedReplies()
	}
	p.loop.After(tendInterval, p.tend)
}

// shedReplies closes the clients that do not read, and then those with the most unread until reply_memory is kept.
func (p *pool) shedReplies() {
	var behind []*client
	total := 0
	for c := range p.clients {
		if c.dropIfStuck(p.loop.Now); !c.closed && c.backlog() > 0 {
			behind, total = append(behind, c), total+c.burden()
		}
	}
	slices.SortFunc(behind, func(a, b *client) int { return cmp.Compare(b.burden(), a.burden()) })
	for i := 0; i < len(behind) && total > p.cfg.ReplyMemory; i++ {
		total -= behind[i].burden()
		behind[i].drop("the pool's unread replies are past reply_memory, and it has the most")
	}
}

// unready is the error for a request while there is no table or no router.
func (p *pool) unready() string {
	cause := p.unlearned
	if p.routing == nil {
		cause = p.unplaced
	} else if cause == "" {
		cause = p.backends[0].cause
	}
	return "MASTERDOWN the proxy has not been able to start serving: " + cmp.Or(cause, "no server has answered")
}

// drain closes the listener at once, and each client when it has its replies. It may be called from any goroutine.
func (p *pool) drain() {
	p.listener.Close()
	p.loop.Post(func() {
		p.log.Infof("Draining %d clients", len(p.clients))
		p.draining, p.patience = true, 0
		p.wakeAll()
	})
	p.loop.After(drainTime, p.loop.Stop)
}
