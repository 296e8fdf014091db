package rebalance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/proxy/config"
)

const (
	valuePrefix = "placement:"
	// monitorTimeout is how long one monitor may take before the next is asked.
	monitorTimeout = 2 * time.Second
	watchPatience  = 5 * time.Second
	watchRetry     = 250 * time.Millisecond
	// sentinelRetry is how often a real Sentinel is asked again, in case a Picket has replaced it.
	sentinelRetry = 5 * time.Second
)

// ErrSentinel means that a pool's monitors include a real Sentinel, which stores no placement.
var ErrSentinel = errors.New("only Picket monitors can keep a placement")

var errMixed = errors.New("and those that are Pickets could not")

// Monitors reaches a pool's plan through any of its monitors.
type Monitors struct {
	value   string
	clients []*client.Client
	// preferred is the one that answered last.
	preferred atomic.Int32

	mu sync.Mutex
	// epochs holds the latest that was seen of each group.
	epochs map[string]uint64
}

// NewMonitors connects at the first call.
func NewMonitors(pool *config.Pool) *Monitors {
	m := &Monitors{value: valuePrefix + pool.PlacementName, epochs: map[string]uint64{}}
	for _, addr := range pool.Sentinels {
		m.clients = append(m.clients, client.New(addr, pool.SentinelAccess))
	}
	return m
}

// Close ends the connections.
func (m *Monitors) Close() {
	for _, c := range m.clients {
		c.Close()
	}
}

func fromSentinel(err error) bool { return redis.HasErrorPrefix(err, "unknown command") }

// ask calls f for one monitor after another, until one does not fail.
func (m *Monitors) ask(ctx context.Context, f func(context.Context, *client.Client) error) error {
	var failures []error
	var sentinel, picket bool
	for first, i := int(m.preferred.Load()), 0; i < len(m.clients); i++ {
		next := (first + i) % len(m.clients)
		attempt, cancel := context.WithTimeout(ctx, monitorTimeout)
		err := f(attempt, m.clients[next])
		cancel()
		if err == nil {
			m.preferred.Store(int32(next))
			return nil
		}
		_, answered := errors.AsType[redis.Error](err)
		sentinel, picket = sentinel || fromSentinel(err), picket || answered && !fromSentinel(err)
		failures = append(failures, err)
	}
	switch {
	case sentinel && picket:
		return fmt.Errorf("%w, %w: %w", ErrSentinel, errMixed, errors.Join(failures...))
	case sentinel:
		return fmt.Errorf("%w: %w", ErrSentinel, errors.Join(failures...))
	case picket:
		return errors.Join(failures...)
	}
	return fmt.Errorf("%w: %w", client.ErrNoMonitor, errors.Join(failures...))
}

func (m *Monitors) read(ctx context.Context, name string) (value status.Value, err error) {
	err = m.ask(ctx, func(ctx context.Context, c *client.Client) (err error) {
		value, err = c.Value(ctx, name)
		return err
	})
	return value, err
}

// Plan returns the plan as a majority of monitors has it.
func (m *Monitors) Plan(ctx context.Context) (Plan, error) {
	return m.update(ctx, func(*Plan) error { return nil })
}

// update stores what change makes of the plan. Change may be called again, also after it took effect.
func (m *Monitors) update(ctx context.Context, change func(*Plan) error) (Plan, error) {
	value, err := m.read(ctx, m.value)
	if err != nil {
		return Plan{}, err
	}
	return m.updateFrom(ctx, &value, change)
}

// updateFrom is update for a caller who has a recent value, which it keeps up to date.
func (m *Monitors) updateFrom(ctx context.Context, value *status.Value, change func(*Plan) error) (Plan, error) {
	for {
		plan, err := decodePlan(*value)
		if err == nil {
			err = change(&plan)
		}
		if err != nil || plan.Round == 0 {
			return plan, err
		}
		data, err := json.Marshal(plan)
		if err != nil || bytes.Equal(data, value.Data) {
			return plan, err
		}
		var swapped bool
		err = m.ask(ctx, func(ctx context.Context, c *client.Client) error {
			now, done, err := c.SwapValue(ctx, m.value, status.Value{Version: value.Version, Rank: plan.Round, Data: data})
			if err == nil {
				*value, swapped = now, done || bytes.Equal(now.Data, data)
			}
			return err
		})
		if swapped || err != nil {
			return plan, err
		}
	}
}

// A hint is one monitor's own copy of the plan, which was committed once but may be behind.
type hint struct {
	status.Value
	// doubt is set if the monitor is newly reached or went back in time, so the cluster may have lost something.
	doubt bool
}

// watch sends each change that any monitor sees, until stop is called.
func (m *Monitors) watch(ctx context.Context) (hints <-chan hint, stop context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	out := make(chan hint)
	for _, c := range m.clients {
		go m.watchOne(ctx, c, out)
	}
	return out, cancel
}

func (m *Monitors) watchOne(ctx context.Context, c *client.Client, hints chan<- hint) {
	var last uint64
	var patience time.Duration // zero until the monitor has been reached
	for ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(ctx, patience+monitorTimeout)
		value, err := c.AwaitValue(attempt, m.value, last, patience)
		cancel()
		switch {
		case fromSentinel(err):
			pause(ctx, sentinelRetry)
		case err != nil:
			patience = 0
			pause(ctx, watchRetry)
		case patience == 0 || value.Version != last:
			select {
			case hints <- hint{value, patience == 0 || value.Version < last}:
			case <-ctx.Done():
			}
			last, patience = value.Version, watchPatience
		}
	}
}

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// Master returns the address of a group's master, and never that of an older epoch than it has.
func (m *Monitors) Master(ctx context.Context, group string) (addr string, err error) {
	err = m.ask(ctx, func(ctx context.Context, c *client.Client) error {
		found, err := c.LookUp(ctx, group)
		if addr = found.Master; err != nil {
			return fmt.Errorf("look up %s at %w", group, err)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if found.Epoch < m.epochs[group] {
			return unfit{fmt.Errorf("%s is behind on the master of %s", c.Addr(), group)}
		}
		m.epochs[group] = found.Epoch
		return nil
	})
	return addr, err
}
