package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func confirmedBy(replicas int) harness.Options {
	return harness.Options{
		DownAfter:     2 * time.Second,
		MonitorConfig: harness.Lines{harness.All: {fmt.Sprintf("picket-confirmed-replicas mymaster %d", replicas)}},
	}
}

func TestFailoverWaitsForTheOnlyHolderOfConfirmedWrites(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ hide, show func(*harness.Node) }{
		"it is frozen": {
			hide: func(n *harness.Node) { n.Freeze() },
			show: func(n *harness.Node) { n.Thaw() },
		},
		// Nothing shows that its snapshot is complete, so the master has to be read as well.
		"it restarts from a snapshot, and the master empty": {
			hide: func(n *harness.Node) { n.Must("SAVE"); n.Kill() },
			show: func(n *harness.Node) {
				master := n.Group.Nodes[0]
				master.Wipe()
				master.AppendConfig(lazySync...)
				harness.Start(n, master)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, confirmedBy(1))
			old, behind, holder := c.Nodes[0], c.Nodes[1], c.Nodes[2]
			breakLink(old, behind)
			w := c.StartWriter(harness.WriterOptions{Confirm: 1})
			w.WaitWrites(50)
			if len(w.Stop().Confirmed()) == 0 {
				t.Fatal("WAIT confirmed no write")
			}
			tc.hide(holder)
			old.Kill()

			waitReport(t, "failover-blocked", "confirmed writes", c.Monitors...)
			expectNoPromotion(t, c.Options.DownAfter+time.Second, behind)
			tc.show(holder)
			expectNothingLost(t, w, c.WaitFailover(old))
			behind.Must("CONFIG", "SET", "masteruser", harness.AdminUser)
			c.WaitConverged()
		})
	}
}

func TestForceGivesUpConfirmedWrites(t *testing.T) {
	t.Parallel()
	c := newFilled(t, confirmedBy(1))
	old, survivor := c.Nodes[0], c.Nodes[1]
	harness.Kill(c.Nodes[2], old)
	waitReport(t, "failover-blocked", "confirmed writes", c.Monitors...)
	c.Monitors[0].Must("SENTINEL", "FAILOVER", c.Name, "FORCE")
	c.WaitMaster(survivor)
	expectKeys(t, c, someKeys)
}

func TestFailoverDoesNotWaitForAReplicaThatItCanDoWithout(t *testing.T) {
	t.Parallel()
	for name, replicas := range map[string]int{"no write counts as confirmed": 0, "both replicas hold each confirmed write": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Only under 1 does being ready mean that every replica is on record as level.
			c := newFilled(t, confirmedBy(1))
			for _, m := range c.Monitors {
				m.Stop()
				m.AppendConfig(fmt.Sprintf("picket-confirmed-replicas %s %d", c.Name, replicas))
			}
			harness.Start(c.Monitors...)
			c.WaitReady()
			c.Nodes[2].Freeze()
			c.Nodes[0].Kill()
			c.WaitMaster(c.Nodes[1])
			expectKeys(t, c, someKeys)
		})
	}
}
