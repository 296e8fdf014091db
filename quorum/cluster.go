// Package quorum lets monitors agree. It finds out which peers are alive, founds
// a cluster with them and looks after its seats, replicates commands through
// Raft, and spreads gossip. It moves bytes and knows nothing of Redis.
//
// One loop gathers the facts (facts.go), shares this monitor's status, and picks
// at most one step to take (founding.go, seats.go), which runs beside the loop so
// that a slow disk never delays a view. docs/cluster.md gives the rules.
package quorum

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/quorum/gossip"
	"github.com/picket-ha/picket/quorum/link"
	"github.com/picket-ha/picket/quorum/seat"
	"github.com/picket-ha/picket/quorum/store"
)

var (
	// ErrForeign is wrapped by Options.Dial when a real Sentinel answered.
	ErrForeign = link.ErrForeign
	// ErrDenied is wrapped by Options.Dial for a wrong password or certificate.
	ErrDenied = link.ErrDenied
	// ErrNoSeat means that this monitor has no seat, or left it before a command was applied.
	ErrNoSeat = errors.New("this monitor has no seat in a cluster")
)

// Machine is the replicated state. Restore(nil) empties it when this monitor leaves
// a cluster, and before its log is replayed after a disk failure.
type Machine = seat.Machine

// Options configures a Cluster.
type Options struct {
	// ID is the monitor's myid.
	ID string
	// Dir exists, is private, and is locked against a second process.
	Dir string
	Log *zap.Logger
	// Dial returns a connection that is through TLS, AUTH and the peer upgrade. Its
	// errors wrap ECONNREFUSED, ErrForeign or ErrDenied; any other counts as silence.
	Dial    func(ctx context.Context, addr string) (net.Conn, error)
	Machine Machine
	// OnChange receives each new view, in order, from one goroutine, with no lock held.
	OnChange func(View)
	// OnGossip receives peers' gossip, in order, from one goroutine, with no lock held.
	// A nil value is a withdrawal, also when that peer restarts or is forgotten.
	OnGossip func(from, key string, value []byte)
}

// tuning holds what only tests change.
type tuning struct {
	formats       link.Range
	listenFor     time.Duration // before a lone monitor founds a cluster
	longDead      time.Duration // before a dead seat is dropped with no newcomer to take it
	repairEvery   time.Duration
	snapshotAfter uint64
	snapshotCheck time.Duration
	beforeWrite   func() error
}

var defaults = tuning{
	formats:       link.Range{Min: 1, Max: 1},
	listenFor:     4 * time.Second,
	longDead:      10 * time.Second,
	repairEvery:   30 * time.Second,
	snapshotAfter: 1024,
	snapshotCheck: 2 * time.Second,
}

// Gossip keys start with one of these.
const (
	publishedPrefix = "p"
	stakePrefix     = "s"
)

// Cluster is this monitor's part in a cluster, or its wait for one.
type Cluster struct {
	opts   Options
	tuning tuning
	mesh   *link.Mesh[status]
	gossip *gossip.Gossip
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
	close  func() error

	wake, unsaved, unseen link.Bell

	view    atomic.Pointer[View]
	running atomic.Pointer[seat.Seat]         // nil while Raft is not running
	routes  atomic.Pointer[map[string]string] // seat to monitor
	// stepping is held while the seat is taken, given up or rearranged.
	stepping sync.Mutex

	mu sync.Mutex
	memory
	disk     *store.Store
	book     book
	views    []View // waiting for OnChange
	election election
	syncing  context.CancelFunc // ends the wait to become current
}

// Open takes up the seat stored in opts.Dir, if there is one, and starts dialling
// the peers remembered there. It fails if another version's format is stored.
func Open(opts Options) (*Cluster, error) { return open(opts, defaults) }

func open(opts Options, tuning tuning) (*Cluster, error) {
	if opts.ID == "" || opts.Dir == "" || opts.Dial == nil || opts.Machine == nil {
		return nil, errors.New("a cluster needs an ID, a Dir, a Dial function and a Machine")
	}
	if opts.Log == nil {
		opts.Log = zap.NewNop()
	}
	c := &Cluster{opts: opts, tuning: tuning, wake: link.NewBell(), unsaved: link.NewBell(), unseen: link.NewBell()}
	c.stakes, c.renewed = map[string]Stake{}, map[string]bool{}
	c.view.Store(&View{})
	c.routes.Store(&map[string]string{})
	if err := c.loadBook(); err != nil {
		return nil, err
	}
	remembered := c.book.Peers
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if err := c.connect(); err != nil {
		c.cancel()
		return nil, err
	}
	c.close = sync.OnceValue(c.shutDown)
	if err := c.resume(); errors.Is(err, store.ErrFormat) {
		return nil, errors.Join(err, c.Close())
	}
	c.refresh() // peers must never see a status without the stored seat
	for id, addr := range remembered {
		c.mesh.Introduce(id, addr)
	}
	c.refresh()
	c.wg.Go(c.loop)
	c.wg.Go(func() { c.serve(c.unseen, c.deliverViews) })
	c.wg.Go(func() { c.serve(c.unsaved, c.saveBook) })
	return c, nil
}

func (c *Cluster) connect() (err error) {
	boot := rand.Text()
	c.mesh = link.New[status](link.Options{
		ID: c.opts.ID, Formats: c.tuning.formats, Dial: c.opts.Dial, Log: c.opts.Log,
		OnChange: c.wake.Ring, OnLink: c.linked, OnMessage: c.receive, OnCall: c.answer,
		OnStream: func(conn net.Conn) { c.gossip.ServeStream(conn) },
	}, boot)
	c.gossip, err = gossip.New(gossip.Options{
		ID: c.opts.ID, Boot: boot, Network: c.mesh, Log: c.opts.Log,
		RepairEvery: c.tuning.repairEvery, OnChange: c.heard,
	})
	if err != nil {
		c.mesh.Close()
	}
	return err
}

// Close stops this monitor's part and keeps its seat on disk. Its peers are told
// that it is gone, so if it led, they elect a successor at once.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) shutDown() error {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.mesh.Close()
	c.wg.Wait()
	c.stepping.Lock()
	defer c.stepping.Unlock()
	err := errors.Join(c.gossip.Close(), c.stopRaft())
	select {
	case <-c.unsaved:
		c.saveBook()
	default:
	}
	return err
}

// serve runs job after each ring of bell, until Close.
func (c *Cluster) serve(bell link.Bell, job func()) {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-bell:
			job()
		}
	}
}

// Accept serves an inbound, upgraded connection until it ends, and closes it.
func (c *Cluster) Accept(conn net.Conn) { c.mesh.Accept(conn) }

// Introduce makes a monitor known. A known id at a new address moves it, and a
// new id at a known address replaces the one there.
func (c *Cluster) Introduce(id, addr string) { c.mesh.Introduce(id, addr) }

// View returns the latest view. Its maps and slices are shared: do not modify them.
func (c *Cluster) View() View { return *c.view.Load() }

// Publish sets one key of this monitor's gossip, or withdraws it if value is nil. It never blocks.
func (c *Cluster) Publish(key string, value []byte) { c.gossip.Publish(publishedPrefix+key, value) }

// Propose commits command and returns once this monitor's Machine has applied it.
// It waits through elections until ctx ends. The command may be applied more than
// once, and even after an error, but never in another cluster.
func (c *Cluster) Propose(ctx context.Context, command []byte) (result []byte, err error) {
	err = c.whileSeated(func(running *seat.Seat) error {
		result, err = running.Propose(ctx, command)
		return err
	})
	return result, err
}

// Sync returns once this monitor's Machine has applied all that was committed before the call.
func (c *Cluster) Sync(ctx context.Context) error {
	return c.whileSeated(func(running *seat.Seat) error { return running.Sync(ctx) })
}

func (c *Cluster) whileSeated(use func(*seat.Seat) error) error {
	running := c.running.Load()
	if running == nil || c.View().Cluster == "" {
		return ErrNoSeat
	}
	if err := use(running); !errors.Is(err, seat.ErrStopped) {
		return err
	}
	return ErrNoSeat
}

func (c *Cluster) linked(id, boot string) {
	c.gossip.Linked(id, boot)
	if running := c.running.Load(); running != nil {
		running.Relinked()
	}
}

func (c *Cluster) receive(from string, kind link.Kind, body []byte) {
	switch running := c.running.Load(); {
	case kind == link.KindGossip || kind == link.KindMemberlist:
		c.gossip.Receive(from, kind, body)
	case kind == link.KindRaft && running != nil:
		running.Receive(body)
	}
}

func (c *Cluster) answer(ctx context.Context, kind link.Kind, body []byte) ([]byte, error) {
	switch running := c.running.Load(); {
	case running == nil:
		return nil, ErrNoSeat
	case kind == link.KindRaft:
		return running.Answer(ctx, body)
	case kind == link.KindForget:
		return nil, c.unseat(ctx, string(body))
	}
	return nil, fmt.Errorf("unknown kind of call %d", kind)
}

func (c *Cluster) heard(from, key string, value []byte) {
	if key, published := strings.CutPrefix(key, publishedPrefix); !published {
		c.wake.Ring()
	} else if c.opts.OnGossip != nil {
		c.opts.OnGossip(from, key, value)
	}
}

// network resolves a seat to the monitor that holds it at the time of sending.
type network struct{ *Cluster }

func (n network) Call(ctx context.Context, seat string, body []byte) ([]byte, error) {
	return n.mesh.Call(ctx, (*n.routes.Load())[seat], link.KindRaft, body)
}

func (n network) Send(seat string, body []byte) error {
	return n.mesh.Send((*n.routes.Load())[seat], link.KindRaft, body)
}
