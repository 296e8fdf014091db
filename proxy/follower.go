package proxy

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	monitor "github.com/picket-ha/picket/internal/client"
)

const (
	// lookupInterval makes up for events that were missed.
	lookupInterval = time.Second
	lookupTimeout  = 2 * time.Second
	redialInterval = 250 * time.Millisecond
)

// follower asks every monitor about the pool's groups: at each event that names one, and now and then.
// A pool of fixed servers has one with no monitors.
type follower struct {
	pool     *pool
	monitors []*watched
	stop     context.CancelFunc
}

// watched is one monitor.
type watched struct {
	*monitor.Client
	index int
	wake  chan struct{}

	mu sync.Mutex
	// groups maps each name to whether a lookup is due.
	groups map[string]bool
}

// follow starts anew with the pool's monitors as they now are.
func (p *pool) follow() {
	if p.follower != nil {
		p.follower.stop()
	}
	ctx, stop := context.WithCancel(p.ctx)
	f := &follower{pool: p, stop: stop}
	for i, addr := range p.cfg.Sentinels {
		m := &watched{
			Client: monitor.New(addr, p.cfg.SentinelAccess), index: i, wake: make(chan struct{}, 1), groups: map[string]bool{},
		}
		f.monitors = append(f.monitors, m)
		go f.listen(ctx, m)
		go f.lookUp(ctx, m)
	}
	p.follower = f
	for _, b := range p.started {
		if b != nil {
			b.views = nil
			f.add(b.name)
		}
	}
}

func (f *follower) add(group string) {
	for _, m := range f.monitors {
		m.mu.Lock()
		m.groups[group] = true
		m.mu.Unlock()
		m.request(group)
	}
}

func (f *follower) remove(group string) {
	for _, m := range f.monitors {
		m.mu.Lock()
		delete(m.groups, group)
		m.mu.Unlock()
	}
}

// request makes a lookup due, and reports whether the group is followed at all.
func (m *watched) request(group string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, followed := m.groups[group]; !followed {
		return false
	}
	m.groups[group] = true
	select {
	case m.wake <- struct{}{}:
	default:
	}
	return true
}

func (m *watched) requestAll() {
	m.mu.Lock()
	groups := slices.Collect(maps.Keys(m.groups))
	m.mu.Unlock()
	for _, group := range groups {
		m.request(group)
	}
}

func (m *watched) takeDue() (due []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for group, wanted := range m.groups {
		if wanted {
			due, m.groups[group] = append(due, group), false
		}
	}
	return due
}

func (f *follower) listen(ctx context.Context, m *watched) {
	for ; ctx.Err() == nil; time.Sleep(redialInterval) {
		// A lookup reports whatever is wrong.
		_ = m.Follow(ctx, m.requestAll, func(event monitor.Event) {
			if group := event.Group(); m.request(group) {
				f.post(group, (*backend).probeMaster)
			}
		})
	}
}

func (f *follower) lookUp(ctx context.Context, m *watched) {
	defer m.Close()
	ticker := time.NewTicker(lookupInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			m.requestAll()
		case <-m.wake:
		}
		for _, group := range m.takeDue() {
			v := view{askedAt: f.pool.now()}
			limited, cancel := context.WithTimeout(ctx, lookupTimeout)
			v.Lookup, v.err = m.LookUp(limited, group)
			cancel()
			f.post(group, func(b *backend) { b.hear(m.index, v) })
		}
	}
}

func (f *follower) post(group string, call func(*backend)) {
	p := f.pool
	p.loop.Post(func() {
		for _, b := range p.started {
			if b != nil && b.name == group && p.follower == f {
				call(b)
			}
		}
	})
}
