package rebalance

import (
	"context"
	"fmt"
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
				p.From, p.To = move.From, move.To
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

// awaitProxies returns once every proxy has taken up the plan's round, or a later one has begun.
func (m *Mover) awaitProxies(ctx context.Context, plan Plan) error {
	hints, stop := m.Monitors.watch(ctx)
	defer stop()
	for round, version := plan.Round, uint64(0); plan.Round == round && len(plan.Behind()) > 0; {
		m.show(plan.Phase, plan.Behind())
		select {
		case h := <-hints:
			if seen, err := decodePlan(h.Value); err == nil && seen.Round >= round && h.Version > version {
				plan, version = seen, h.Version
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	m.show(plan.Phase, nil)
	return nil
}

// Forget takes a proxy off the plan. It calls a new round first, and refuses a proxy that takes that up.
func (m *Mover) Forget(ctx context.Context, name string) error {
	plan, err := m.Monitors.update(ctx, func(p *Plan) error {
		if _, listed := p.Proxies[name]; !listed {
			return fmt.Errorf("no proxy is registered as %q; picket shard report lists them", name)
		}
		if !slices.Contains(p.Behind(), name) {
			p.Round++
		}
		return nil
	})
	if err != nil {
		return err
	}
	brief, cancel := context.WithTimeout(ctx, holdLimit)
	defer cancel()
	_ = m.awaitProxies(brief, plan) // the plan tells below
	_, err = m.Monitors.update(ctx, func(p *Plan) error {
		if proxy, listed := p.Proxies[name]; listed && proxy.Round >= plan.Round {
			return fmt.Errorf("the proxy %s is alive: stop it first", name)
		}
		delete(p.Proxies, name)
		return nil
	})
	return err
}
