package rebalance

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/picket-ha/picket/proxy/config"
)

// rememberedBytes bounds each of the two generations of keys that a Puller knows to have moved.
const (
	rememberedBytes = 8 << 20
	entryOverhead   = 48
)

// ErrStopped is what a pull gets if its Puller stops first.
var ErrStopped = errors.New("the placement has changed")

// Key is a key in its database.
type Key struct {
	DB   int
	Name string
}

// Puller carries the keys that a proxy's clients ask for during a move. Keys that are asked for
// while others are on their way go together next. It is safe for concurrent use.
type Puller struct {
	ctx    context.Context
	stop   context.CancelFunc
	dialer dialer
	groups []string

	mu    sync.Mutex
	lanes map[way]*lane
	// waiting holds the callbacks of each key that is queued or on its way.
	waiting map[Key][]func(error)
	// A key is forgotten when it has not been used for a whole generation.
	recent, older map[Key]struct{}
	recentBytes   int
}

// way is where keys go. Each has its own connections, so that one group's outage holds up no other's keys.
type way struct{ source, target int }

type lane struct {
	queue []Key
	wake  *sync.Cond
}

// NewPuller serves a plan that is moving.
func NewPuller(pool *config.Pool, plan Plan, locate Locator) *Puller {
	p := &Puller{
		dialer: dialer{pool: pool, locate: locate, name: carrierName(pool), replicas: plan.Replicas}, groups: plan.Groups(),
		lanes: map[way]*lane{}, waiting: map[Key][]func(error){}, recent: map[Key]struct{}{},
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// Stop closes the connections, and fails the pulls that are left. Pull must not be called afterwards.
func (p *Puller) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop()
	for _, l := range p.lanes {
		l.wake.Broadcast()
	}
}

// Moved reports whether a key is known to be gone from its source for good.
func (p *Puller) Moved(db int, key []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.recent[Key{db, string(key)}]; known {
		return true
	}
	_, known := p.older[Key{db, string(key)}]
	if known {
		p.remember(Key{db, string(key)})
	}
	return known
}

func (p *Puller) remember(key Key) {
	if p.recentBytes > rememberedBytes {
		p.older, p.recent, p.recentBytes = p.recent, map[Key]struct{}{}, 0
	}
	p.recent[key] = struct{}{}
	p.recentBytes += len(key.Name) + entryOverhead
}

// Pull calls done, on another goroutine, once a key may be served at its target. It never blocks.
func (p *Puller) Pull(key Key, source, target int, done func(error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting[key] = append(p.waiting[key], done); len(p.waiting[key]) > 1 {
		return
	}
	l := p.lanes[way{source, target}]
	if l == nil {
		l = &lane{wake: sync.NewCond(&p.mu)}
		p.lanes[way{source, target}] = l
		go p.work(l, p.dialer.carrier(p.groups[source]), p.groups[target])
	}
	l.queue = append(l.queue, key)
	l.wake.Signal()
}

func (p *Puller) work(l *lane, c *carrier, target string) {
	defer c.close()
	for batch := p.next(l); len(batch) > 0; batch = p.next(l) {
		names := make([][]byte, len(batch))
		for i, key := range batch {
			names[i] = []byte(key.Name)
		}
		err := persist(p.ctx, max(p.dialer.pool.Hold, time.Second), func() error {
			_, err := c.carry(p.ctx, target, batch[0].DB, names)
			return err
		})
		if err != nil && p.ctx.Err() != nil {
			err = ErrStopped
		}
		p.finish(l, batch, err)
	}
}

// next waits for keys, and takes a batch of them from one database. It returns none once the Puller has stopped.
func (p *Puller) next(l *lane) (batch []Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(l.queue) == 0 && p.ctx.Err() == nil {
		l.wake.Wait()
	}
	size := min(len(l.queue), batchKeys)
	if other := slices.IndexFunc(l.queue[:size], func(key Key) bool { return key.DB != l.queue[0].DB }); other >= 0 {
		size = other
	}
	batch, l.queue = l.queue[:size], l.queue[size:]
	return batch
}

func (p *Puller) finish(l *lane, batch []Key, err error) {
	var callbacks []func(error)
	p.mu.Lock()
	if err != nil && !hopeless(err) {
		// A group is out of reach, and those behind would each wait as long again.
		batch, l.queue = slices.Concat(batch, l.queue), nil
	}
	for _, key := range batch {
		if err == nil {
			p.remember(key)
		}
		callbacks = append(callbacks, p.waiting[key]...)
		delete(p.waiting, key)
	}
	p.mu.Unlock()
	for _, done := range callbacks {
		done(err)
	}
}
