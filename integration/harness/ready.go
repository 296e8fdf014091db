package harness

import (
	"fmt"
	"slices"

	"github.com/picket-ha/picket/internal/status"
)

// WaitReady waits for Ready. It returns at once for a group that nothing watches.
func (g *Group) WaitReady() {
	g.cluster.t.Helper()
	if len(g.Watchers()) > 0 {
		Eventually(g.cluster.t, g.Name+" to be able to fail over", g.Ready)
	}
}

// Ready returns nil if, among the processes that are up, the nodes have converged and every monitor
// sees every replica and peer as healthy. Where Pickets are the majority, each must also have a seat
// and, if there is a replica, say that it is able to fail over.
func (g *Group) Ready() error {
	master, err := g.Converged()
	if err != nil {
		return err
	}
	replicas, monitors := Up(Except(g.Nodes, master)), Up(g.Watchers())
	for _, m := range monitors {
		if err := sees(m, g, "REPLICAS", replicas); err != nil {
			return err
		}
		if err := sees(m, g, "SENTINELS", Except(monitors, m)); err != nil {
			return err
		}
	}
	if 2*len(ofKind(Picket, g.Watchers())) <= len(g.Watchers()) {
		return nil
	}
	for _, m := range ofKind(Picket, monitors) {
		if err := seated(m, ofKind(Picket, monitors)); err != nil {
			return err
		}
		group, err := m.GroupStatus(g)
		if err != nil {
			return err
		}
		if !group.Ready && len(replicas) > 0 {
			return fmt.Errorf("%s is not ready; its problems: %+v", m, group.Problems)
		}
	}
	return nil
}

// sees returns nil if the monitor lists all the members as healthy.
func sees[M Member](m *Monitor, g *Group, subcommand string, members []M) error {
	records, err := m.Records(subcommand, g)
	if err != nil {
		return fmt.Errorf("%s: %w", m, err)
	}
	for _, member := range members {
		p := member.process()
		at := slices.IndexFunc(records, func(r Record) bool { return r.Addr() == p.Addr().String() })
		if at < 0 {
			return fmt.Errorf("%s does not list %s", m, p)
		}
		flags, link := records[at]["flags"], records[at]["master-link-status"]
		// After a failover, Valkey's Sentinel goes on showing a peer's verdict on the old master.
		if flags != "sentinel" && flags != "sentinel,master_down" && (flags != "slave" || link != "ok") {
			return fmt.Errorf("%s lists %s with flags %q and link %q", m, p, flags, link)
		}
	}
	return nil
}

// seated returns nil if the monitor has a leader and knows a live seat for each of the Pickets.
func seated(m *Monitor, pickets []*Monitor) error {
	state, err := m.Status()
	if err != nil {
		return err
	}
	if state.Cluster.Leader == "" {
		return fmt.Errorf("%s has no leader; its problems: %+v", m, state.Problems)
	}
	for _, other := range pickets {
		if !slices.ContainsFunc(state.Cluster.Seats, func(s status.Seat) bool { return s.Alive && s.Addr == other.Addr() }) {
			return fmt.Errorf("%s knows no live seat for %s: %+v", m, other, state.Cluster.Seats)
		}
	}
	return nil
}
