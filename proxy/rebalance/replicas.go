package rebalance

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
)

// replicasOf decides how many replicas of each group must confirm a barrier.
func (m *Mover) replicasOf(ctx context.Context, move Plan) (map[string]int, error) {
	confirm := m.Pool.Confirm
	for _, proxy := range move.Proxies {
		confirm = max(confirm, proxy.Confirm)
	}
	replicas := map[string]int{}
	err := m.Monitors.ask(ctx, func(ctx context.Context, c *client.Client) error {
		view, err := c.Status(ctx)
		if err != nil {
			return err
		}
		for _, name := range move.Groups() {
			g := view.Group(name)
			if err := judge(g, name); err != nil {
				return unfit{fmt.Errorf("%s: %w", c.Addr(), err)}
			}
			if replicas[name] = max(confirm, safeFromFailover(g)); m.Replicas != nil {
				replicas[name] = *m.Replicas
			}
		}
		return nil
	})
	return replicas, err
}

// unfit is an error of a monitor that did answer.
type unfit struct{ error }

func (unfit) RedisError() {}

func judge(g *status.Group, name string) error {
	if g == nil {
		return fmt.Errorf("it does not watch the group %q; picket group add adds it", name)
	}
	if !g.Current || !g.Master.DownSince.IsZero() || !g.AgreedDownSince.IsZero() {
		return fmt.Errorf("it knows no working master of %s", name)
	}
	for _, peer := range g.Peers {
		if peer.Sentinel && peer.DownSince.IsZero() {
			return fmt.Errorf("%w, and %s is a real Sentinel", ErrSentinel, peer.Addr)
		}
	}
	return nil
}

// safeFromFailover is how many replicas must have a write for a failover to keep it. Unless
// picket-confirmed-replicas is set, any of them may be promoted alone, so it takes all that are up.
func safeFromFailover(g *status.Group) int {
	confirmed, up := g.Safety.ConfirmedReplicas, 0
	for _, peer := range g.Peers {
		if peer.Settings != nil {
			confirmed = max(confirmed, peer.Settings.ConfirmedReplicas)
		}
	}
	if confirmed > 0 {
		return confirmed
	}
	for _, replica := range g.Replicas {
		if replica.DownSince.IsZero() && (replica.Follows == g.Master.Addr || !replica.LinkUp) {
			up++
		}
	}
	return max(up, min(1, len(g.Replicas)))
}

// followReplicas lowers the plan's counts as the monitors find replicas gone, until ctx ends.
// It never lowers one to 0, which would let an ex-master pass a barrier.
func (m *Mover) followReplicas(ctx context.Context, plan Plan) {
	for m.Replicas == nil && pause(ctx, time.Second) {
		now, err := m.replicasOf(ctx, plan)
		if err != nil {
			continue
		}
		for group, count := range plan.Replicas {
			now[group] = min(count, max(1, now[group]))
		}
		if !maps.Equal(now, plan.Replicas) {
			// Carriers find out when they redial. If this fails, it is tried again.
			_, _ = m.step(ctx, func(p Plan) bool { return p.sameStep(plan) && maps.Equal(p.Replicas, plan.Replicas) }, func(p *Plan) {
				p.Replicas = now
				p.enter(Moving)
			})
		}
	}
}
