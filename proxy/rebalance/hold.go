package rebalance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

// cutOver waits for every proxy, and takes them through a hold to moving. A hold that fails is tried again.
func (m *Mover) cutOver(ctx context.Context, plan, move Plan) (Plan, error) {
	for before := plan; ; pause(ctx, time.Second) {
		err := m.awaitProxies(ctx, plan)
		if err == nil && !plan.Underway() {
			err = m.copyFunctions(ctx, move)
		}
		if err == nil {
			plan, err = m.step(ctx, before.sameStep, func(p *Plan) { p.enter(Hold) })
		}
		if err != nil {
			return plan, err
		}
		held, failure := plan, m.drain(ctx, plan)
		// Clients are waiting, so the hold must end even if the mover was interrupted.
		ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), monitorTimeout*2)
		plan, err = m.step(ending, func(p Plan) bool { return p.Round == held.Round || p.sameStep(before) }, func(p *Plan) {
			switch {
			case p.Round != held.Round: // a proxy has given it up
			case failure != nil || len(p.Behind()) > 0:
				p.giveUpHold()
			default:
				if !m.Reversal {
					p.Origin = move.From
				}
				p.From, p.To, p.Unmoved = move.From, move.To, false
				p.enter(Moving)
			}
		})
		cancel()
		if err != nil || plan.sameStep(move) {
			return plan, err
		}
		if hopeless(failure) {
			return plan, failure
		}
	}
}

// drain waits for the proxies to take up a hold, and then kills the connections that carry keys.
func (m *Mover) drain(ctx context.Context, held Plan) error {
	ctx, cancel := context.WithTimeout(ctx, holdLimit)
	defer cancel()
	if err := m.awaitProxies(ctx, held); err != nil {
		return err
	}
	return eachGroup(ctx, held.Groups(), func(ctx context.Context, _ int, group string) error {
		return m.dialer(held).with(ctx, group, func(c *conn) error { return fence(c, carrierName(m.Pool)) })
	})
}

func fence(c *conn, name string) error {
	list, err := c.do("CLIENT", "LIST", "TYPE", "normal")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(resp.Text(list))) {
		if fields := strings.Fields(line); slices.Contains(fields, "name="+name) {
			c.queue("CLIENT", "KILL", "ID", strings.TrimPrefix(fields[0], "id="))
		}
	}
	_, err = c.barrier()
	return err
}

// awaitProxies returns once every proxy has taken up the plan's round, or the plan has left its step.
func (m *Mover) awaitProxies(ctx context.Context, plan Plan) error {
	hints, stop := m.Monitors.watch(ctx)
	defer stop()
	for start, version := plan, uint64(0); plan.sameStep(start) && len(plan.Behind()) > 0; {
		m.show(plan.Phase, plan.Behind())
		select {
		case h := <-hints:
			if seen, err := decodePlan(h.Value); err == nil && seen.Round >= start.Round && h.Version > version {
				plan, version = seen, h.Version
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	m.show(plan.Phase, nil)
	return nil
}

// Forget takes proxies off the plan, and returns their names. It calls a new round first, and refuses a proxy
// that takes that up. With no names, it forgets all that do not.
func (m *Mover) Forget(ctx context.Context, names ...string) (forgotten []string, err error) {
	called, err := m.Monitors.update(ctx, func(p *Plan) error {
		for _, name := range names {
			if _, listed := p.Proxies[name]; !listed {
				return fmt.Errorf("no proxy is registered as %q; picket shard report lists them", name)
			}
		}
		if len(p.Proxies) > 0 && p.Phase != Hold {
			p.Round++
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	m.awaitBriefly(ctx, called)
	_, err = m.Monitors.update(ctx, func(p *Plan) error {
		forgotten = nil
		for _, name := range slices.Sorted(maps.Keys(p.Proxies)) {
			switch silent, named := p.Proxies[name].Round < called.Round, slices.Contains(names, name); {
			case named && !silent:
				return fmt.Errorf("the proxy %s is alive: stop it first", name)
			case named || silent && len(names) == 0:
				forgotten = append(forgotten, name)
				delete(p.Proxies, name)
			}
		}
		return nil
	})
	return forgotten, err
}
