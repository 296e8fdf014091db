package proxy

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/proxy/config"
)

// backend is one shard of a pool: a fixed server, or a group whose master is followed.
type backend struct {
	pool   *pool
	server config.Server
	name   string
	// index is its place among each client's tracks.
	index int
	nodes map[string]*node
	// master is nil until the monitors have named one. masterAddr is its address, for other goroutines.
	master     *node
	masterAddr atomic.Pointer[string]
	// era counts the times that the master has changed or restarted, and so may have lost writes.
	era uint64

	// open: the master takes requests. Otherwise cause says why not, and down whether it cannot be reached.
	open, down  bool
	cause       string
	suspendedAt time.Duration
	// logged: the suspension has lasted long enough for that. Most end with the next probe.
	logged bool
	// failures counts those since it was last open.
	failures int
	closed   bool
	holding  map[*track]bool
	// resubscribing counts the subscriptions that are being renewed, which messages wait for.
	resubscribing int

	following
	reading
}

// backendFor returns the backend of a server, and starts it if it is new.
func (p *pool) backendFor(server config.Server) *backend {
	name := server.ShardName()
	for _, b := range p.started {
		if b != nil && b.name == name && (p.cfg.Supervised() || b.server.Addr() == server.Addr()) {
			b.server = server
			return b
		}
	}
	b := &backend{
		pool: p, server: server, name: name, nodes: map[string]*node{}, holding: map[*track]bool{},
		cause: "no monitor has named its master", suspendedAt: p.loop.Now,
	}
	if b.index = slices.Index(p.started, nil); b.index < 0 {
		b.index, p.started = len(p.started), append(p.started, nil)
	}
	p.started[b.index] = b
	if p.cfg.Supervised() {
		p.follower.add(name)
	} else {
		b.setMaster(server.Addr())
	}
	return b
}

func (b *backend) node(addr string) *node {
	if b.nodes[addr] == nil {
		b.nodes[addr] = &node{backend: b, addr: addr, history: new(history), links: map[*link]bool{}, shared: map[lane]*link{}}
	}
	return b.nodes[addr]
}

// setMaster takes the monitors' word, and sends at once.
func (b *backend) setMaster(addr string) {
	old, n := b.master, b.node(addr)
	b.master = n
	b.masterAddr.Store(&addr)
	b.era++
	b.forgetReplicas()
	if old != nil {
		old.replace(old.addr + " is no longer the master")
		// The monitors have just killed the connections that it had as a replica.
		for l := range n.links {
			l.retire(addr + " has been promoted")
		}
	}
	n.history, n.doubtedAt, b.restartedAt = new(history), b.pool.now(), 0
	n.probe()
	b.open = false
	b.resume()
}

// suspend holds the requests for the master.
func (b *backend) suspend(cause string) {
	if b.open {
		b.open, b.suspendedAt = false, b.pool.loop.Now
	}
	b.cause = cause
}

// fail is suspend for a master that cannot be reached.
func (b *backend) fail(cause string) {
	b.suspend(cause)
	b.down = true
	b.failures++
	b.pool.failed(b)
	b.retryHeld()
}

func (b *backend) resume() {
	p := b.pool
	if b.open {
		return
	}
	b.open, b.down, b.failures = true, false, 0
	if b.logged {
		b.logged = false
		p.log.Infof("Sending requests for %s to %s", b.name, b.master.addr)
	}
	if p.cfg.Preconnect && p.cfg.RedisUser == "" {
		for i := range p.cfg.ServerConnections {
			b.master.sharedLink(lane{profile: ownProfile(p.cfg, p.cfg.RedisDB), index: i})
		}
	}
	for c := range p.subscribers {
		c.spreadSubscriptions()
	}
	b.retryHeld()
}

func (b *backend) retryHeld() {
	for t := range b.holding {
		t.schedule()
	}
}

// tend applies the time limits, and starts the probes that are due.
func (b *backend) tend(now time.Duration) {
	interval := restingProbe
	if b.pool.balanced {
		interval = balanceProbe
	}
	for addr, n := range b.nodes {
		for l := range n.links {
			l.tend(now)
		}
		n.unblock()
		n.pace.update(now, n.served)
		switch {
		case n == b.master || n.listed && b.pool.balanced:
			if now-n.askedAt >= interval-tendInterval/2 {
				n.probe()
			}
		case !n.listed && len(n.links) == 0 && now-max(n.answeredAt, n.replacedAt) > idleTime:
			n.prober.close()
			delete(b.nodes, addr)
		}
	}
	if b.master == nil {
		b.chooseFirstMaster()
	} else if !b.open && !b.logged && now-b.suspendedAt >= tendInterval {
		b.logged = true
		b.pool.log.Warnf("Holding requests for %s: %s", b.name, b.cause)
	}
	b.retryHeld()
}

func (b *backend) close() {
	b.closed, b.open, b.cause = true, false, "it has left the pool"
	b.pool.started[b.index] = nil
	b.pool.follower.remove(b.name)
	for _, n := range b.nodes {
		n.prober.close()
		for l := range n.links {
			l.abort(b.name+" has left the pool", true)
		}
	}
	b.retryHeld()
}

// anyBackend is for a request that any server can answer. All proxies of a pool prefer the same one.
func (p *pool) anyBackend() *backend {
	for _, b := range p.backends {
		if b.open {
			return b
		}
	}
	return p.backends[0]
}
