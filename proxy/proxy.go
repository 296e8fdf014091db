// Package proxy gives clients one address that outlasts failovers. It reaches monitors only through their public API.
//
// Each pool runs on one goroutine. A client's request is parsed, given to the router, and put on the client's track
// for a backend. The track keeps the order and chooses a link to one of the backend's nodes. When the link has a
// reply, or breaks, fate.go decides whether the request is answered, held for the replicas, or sent again.
package proxy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/proxy/config"
)

// Proxy is the pools of one file.
type Proxy struct {
	log     *zap.Logger
	running sync.WaitGroup
	failed  chan error

	mu    sync.Mutex
	pools map[string]*pool
}

// New returns a proxy with no pools.
func New(log *zap.Logger) *Proxy {
	return &Proxy{log: log, pools: map[string]*pool{}, failed: make(chan error, 1)}
}

// Apply starts, changes and drains pools to match the configs. A pool keeps its clients unless its listen, placement or
// redis_db changes, or it gains or loses its sentinels. If a pool cannot start, the others are still applied.
func (x *Proxy) Apply(configs []*config.Pool) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	for name, p := range x.pools {
		old := p.admitting.Load()
		if !slices.ContainsFunc(configs, func(cfg *config.Pool) bool {
			return cfg.Name == name && cfg.Listen == old.Listen && cfg.RedisDB == old.RedisDB && cfg.Supervised() == old.Supervised() &&
				cfg.PlacementName == old.PlacementName
		}) {
			p.drain()
			delete(x.pools, name)
		}
	}
	var errs []error
	for _, cfg := range configs {
		if p := x.pools[cfg.Name]; p != nil {
			p.admitting.Store(cfg)
			p.loop.Post(func() { p.configure(cfg) })
		} else if err := x.start(cfg); err != nil {
			errs = append(errs, fmt.Errorf("pool %s: %w", cfg.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (x *Proxy) start(cfg *config.Pool) error {
	p, err := newPool(cfg, x.log)
	if err != nil {
		return err
	}
	x.pools[cfg.Name] = p
	x.running.Go(func() {
		if err := p.run(); err != nil {
			select {
			case x.failed <- fmt.Errorf("pool %s: %w", cfg.Name, err):
			default:
			}
		}
	})
	return nil
}

// Failed yields an error if a pool has stopped by itself.
func (x *Proxy) Failed() <-chan error { return x.failed }

// Drain stops taking clients, and returns when those that are connected have their replies.
func (x *Proxy) Drain() {
	_ = x.Apply(nil)
	x.running.Wait()
}

// reports asks each pool's loop for its figures.
func (x *Proxy) reports() (reports []report) {
	x.mu.Lock()
	pools := slices.Collect(maps.Values(x.pools))
	x.mu.Unlock()
	for _, p := range pools {
		result := make(chan report, 1)
		if p.loop.Post(func() { result <- p.report() }) {
			reports = append(reports, <-result)
		}
	}
	return reports
}
