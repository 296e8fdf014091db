// Package gossip shares each monitor's table of keys with all its peers.
//
// A change is pushed over the links at once. memberlist tracks which monitors
// anyone can still reach, and its push/pull exchange repairs tables, also those
// of a monitor to which there is no direct link.
package gossip

import (
	"context"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"go.uber.org/zap"

	"github.com/picket-ha/picket/quorum/link"
)

// Network is the links that gossip travels on.
type Network interface {
	Send(id string, kind link.Kind, body []byte) error
	Stream(ctx context.Context, id string) (net.Conn, error)
}

// Options configures a Gossip.
type Options struct {
	ID, Boot string
	Network  Network
	Log      *zap.Logger
	// RepairEvery is the interval of the push/pull exchange.
	RepairEvery time.Duration
	// OnChange receives peers' changes in order, from one goroutine. A nil value is a withdrawal.
	OnChange func(from, key string, value []byte)
}

// A table is one process's keys as of a version, or what changed in them since Base.
type table struct {
	Boot    string
	Version uint64
	Base    uint64 // 0: the whole table
	Values  map[string]string
	Removed []string
}

type change struct {
	from, key string
	value     []byte
}

// Gossip holds this monitor's table and its copies of the others.
type Gossip struct {
	opts      Options
	ctx       context.Context
	cancel    context.CancelFunc
	wg        sync.WaitGroup
	transport *transport
	list      *memberlist.Memberlist

	unsent, undelivered, unjoined link.Bell

	mu      sync.Mutex
	own     table
	dirty   map[string]bool   // own keys that changed since the last push
	fresh   map[string]bool   // peers on a new link, which need the whole table
	tables  map[string]*table // by peer
	changes []change          // waiting for OnChange
	members map[string]bool   // memberlist's live members, by name
}

// New starts gossiping.
func New(opts Options) (*Gossip, error) {
	g := &Gossip{
		opts:   opts,
		unsent: link.NewBell(), undelivered: link.NewBell(), unjoined: link.NewBell(),
		own:   table{Boot: opts.Boot, Version: 1, Values: map[string]string{}},
		dirty: map[string]bool{}, fresh: map[string]bool{},
		tables: map[string]*table{}, members: map[string]bool{},
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	if err := g.startMemberlist(); err != nil {
		g.cancel()
		return nil, err
	}
	g.wg.Go(func() { g.work(g.unsent, nil, g.push) })
	g.wg.Go(func() { g.work(g.undelivered, nil, g.deliver) })
	g.wg.Go(func() { g.work(g.unjoined, time.Tick(rejoinEvery), g.join) })
	return g, nil
}

// Close stops gossiping.
func (g *Gossip) Close() error {
	g.cancel()
	g.wg.Wait()
	return g.list.Shutdown()
}

func (g *Gossip) work(bell link.Bell, tick <-chan time.Time, job func()) {
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-bell:
		case <-tick:
		}
		job()
	}
}

// Publish sets one of this monitor's keys, or withdraws it if value is nil.
func (g *Gossip) Publish(key string, value []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	old, had := g.own.Values[key]
	switch {
	case value == nil && had:
		delete(g.own.Values, key)
	case value != nil && (!had || old != string(value)):
		g.own.Values[key] = string(value)
	default:
		return
	}
	g.own.Version++
	g.dirty[key] = true
	g.unsent.Ring()
}

// Get returns a peer's value for key, or "".
func (g *Gossip) Get(id, key string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if t := g.tables[id]; t != nil {
		return t.Values[key]
	}
	return ""
}

// Linked reports a new link. What an earlier process of that peer said is withdrawn.
func (g *Gossip) Linked(id, boot string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if t := g.tables[id]; t == nil || t.Boot != boot {
		g.withdraw(id)
		g.tables[id] = &table{Boot: boot, Values: map[string]string{}}
	}
	g.fresh[id] = true
	g.unsent.Ring()
	g.unjoined.Ring()
}

// Retain withdraws the tables of all peers but the known ones.
func (g *Gossip) Retain(known func(id string) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for id := range g.tables {
		if !known(id) {
			g.withdraw(id)
		}
	}
}

func (g *Gossip) withdraw(id string) {
	if t := g.tables[id]; t != nil {
		for key := range t.Values {
			g.report(id, key, nil)
		}
		delete(g.tables, id)
	}
}

// push sends what changed since the last push. Changes made meanwhile share the next one.
func (g *Gossip) push() {
	g.mu.Lock()
	delta := table{Boot: g.own.Boot, Version: g.own.Version, Base: g.own.Base, Values: map[string]string{}}
	for key := range g.dirty {
		if value, ok := g.own.Values[key]; ok {
			delta.Values[key] = value
		} else {
			delta.Removed = append(delta.Removed, key)
		}
	}
	whole := table{Boot: g.own.Boot, Version: g.own.Version}
	if len(g.fresh) > 0 {
		whole.Values = maps.Clone(g.own.Values)
	}
	needsWhole := make(map[string]bool, len(g.tables))
	for id := range g.tables {
		needsWhole[id] = g.fresh[id]
	}
	g.own.Base = g.own.Version
	g.dirty, g.fresh = map[string]bool{}, map[string]bool{}
	g.mu.Unlock()

	// A failed send needs no retry: the next link starts with the whole table.
	deltaBody := link.Encode(delta)
	for id, fresh := range needsWhole {
		if fresh {
			_ = g.opts.Network.Send(id, link.KindGossip, link.Encode(whole))
		} else if delta.Version > delta.Base {
			_ = g.opts.Network.Send(id, link.KindGossip, deltaBody)
		}
	}
}

// Receive takes a message of link.KindGossip or link.KindMemberlist.
func (g *Gossip) Receive(from string, kind link.Kind, body []byte) {
	if kind == link.KindMemberlist {
		g.transport.receive(from, body)
		return
	}
	t, err := link.Decode[table](body)
	if err != nil {
		g.opts.Log.Warn("unreadable gossip", zap.String("monitor", from), zap.Error(err))
		return
	}
	g.merge(from, t)
}

// merge applies news unless it is from another process than the one last linked,
// older than what is held, or builds on a version that has not arrived.
func (g *Gossip) merge(from string, news table) {
	g.mu.Lock()
	defer g.mu.Unlock()
	held := g.tables[from]
	if held == nil || news.Boot != held.Boot || news.Version <= held.Version || news.Base > held.Version {
		return
	}
	held.Version = news.Version
	if news.Base == 0 {
		for key := range held.Values {
			if _, kept := news.Values[key]; !kept {
				news.Removed = append(news.Removed, key)
			}
		}
	}
	for _, key := range news.Removed {
		if _, had := held.Values[key]; had {
			delete(held.Values, key)
			g.report(from, key, nil)
		}
	}
	for key, value := range news.Values {
		if old, had := held.Values[key]; !had || old != value {
			held.Values[key] = value
			g.report(from, key, []byte(value))
		}
	}
}

func (g *Gossip) report(from, key string, value []byte) {
	g.changes = append(g.changes, change{from, key, value})
	g.undelivered.Ring()
}

func (g *Gossip) deliver() {
	g.mu.Lock()
	changes := g.changes
	g.changes = nil
	g.mu.Unlock()
	for _, c := range changes {
		g.opts.OnChange(c.from, c.key, c.value)
	}
}
