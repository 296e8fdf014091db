package quorum

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/quorum/link"
	"github.com/picket-ha/picket/quorum/seat"
	"github.com/picket-ha/picket/quorum/store"
)

// Forget drops a dead peer and its seat. It refuses a live one, and needs a leader if there is a seat.
func (c *Cluster) Forget(ctx context.Context, id string) error {
	view := c.View()
	if err := c.checkDead(view, id); err != nil {
		return err
	}
	var err error
	switch {
	case !slices.Contains(view.Seats, id):
	case view.Leader == "":
		err = errors.New("the cluster has no leader; if a majority is gone for good, run picket recover")
	case view.Leader == c.opts.ID:
		err = c.unseat(ctx, id)
	default:
		if _, err = c.mesh.Call(ctx, view.Leader, link.KindForget, []byte(id)); err == nil {
			if running := c.running.Load(); running != nil {
				err = running.Sync(ctx)
			}
		}
	}
	if err != nil {
		return fmt.Errorf("cannot drop the seat of monitor %s: %w", id, err)
	}
	c.mesh.Drop(id)
	c.refresh()
	return nil
}

func (c *Cluster) checkDead(view View, id string) error {
	if state := view.Peers[id].State; id == c.opts.ID || state == Alive || state == Foreign && !slices.Contains(view.Seats, id) {
		return fmt.Errorf("monitor %s is alive: stop it first", id)
	}
	return nil
}

// unseat is the leader's part of Forget.
func (c *Cluster) unseat(ctx context.Context, id string) error {
	c.stepping.Lock()
	defer c.stepping.Unlock()
	removal := reseating("an operator asked")
	c.mu.Lock()
	f := c.observe()
	for held, h := range f.holders {
		if h.ID == id {
			removal.changes = append(removal.changes, change{seat.Remove, held})
		}
	}
	c.mu.Unlock()
	if !f.leads() {
		return errors.New("the leader changed; try again")
	}
	if err := c.checkDead(c.View(), id); err != nil {
		return err
	}
	return c.lead(ctx, removal)
}

// Recover describes how this survivor would found the cluster again, and does it if
// confirmed. Live peers that have no leader follow. It refuses while there is a leader.
func (c *Cluster) Recover(ctx context.Context, confirmed bool) (plan string, err error) {
	if plan, err = c.refound(confirmed); err != nil || !confirmed {
		return plan, err
	}
	running := c.running.Load()
	if running == nil {
		return plan, ErrNoSeat
	}
	err = running.Sync(ctx)
	c.refresh()
	return plan, err
}

func (c *Cluster) refound(confirmed bool) (plan string, err error) {
	c.stepping.Lock()
	defer c.stepping.Unlock()
	if c.ctx.Err() != nil {
		return "", errors.New("this monitor is shutting down")
	}
	c.mu.Lock()
	plan, err = c.observe().recoveryPlan()
	c.mu.Unlock()
	if err != nil || !confirmed {
		return plan, err
	}
	defer c.wake.Ring()
	old := c.cluster
	c.leave("an operator asked to recover")
	if old != "" {
		// Being older, what is left of it would otherwise win a merge.
		c.update(func() { c.yield(old) })
	}
	identity := store.Identity{Format: c.tuning.formats.Min, Cluster: newClusterID(), Seat: c.newSeatID()}
	return plan, c.sit(identity, []string{identity.Seat})
}

func (f *facts) recoveryPlan() (string, error) {
	if f.self.Majority && f.leaderAlive() {
		return "", fmt.Errorf("nothing to recover: monitor %s leads the cluster", f.holders[f.raft.Leader].ID)
	}
	var following, dropped []string
	for id, s := range f.live {
		ours := f.fellow(s) || !f.self.Seated
		if ours && s.Seated && s.Majority && (s.Role == raft.Leader || !s.Orphan) {
			return "", fmt.Errorf("nothing to recover: monitor %s at %s has a leader", id, f.peers[id].Addr)
		}
		if ours || !s.Seated {
			following = append(following, fmt.Sprintf("  %s at %s\n", id, f.peers[id].Addr))
		}
	}
	for _, seat := range f.raft.Voters {
		h := f.holders[seat]
		if _, alive := f.live[h.ID]; !alive && h.ID != f.id {
			dropped = append(dropped, fmt.Sprintf("  %s at %s (%v)\n", h.ID, h.Addr, f.peers[h.ID].State))
		}
	}
	plan := fmt.Sprintf("Monitor %s founds a new cluster.\n", f.id)
	if len(following) > 0 {
		plan += "These monitors join it:\n" + strings.Join(slices.Sorted(slices.Values(following)), "")
	}
	if len(dropped) > 0 {
		plan += "These monitors lose their seats:\n" + strings.Join(dropped, "") +
			"Make sure that they are stopped. If they are only cut off, both sides act until they meet again.\n"
	}
	return plan, nil
}
