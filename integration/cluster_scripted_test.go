package integration

import (
	"testing"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/status"
)

func TestOperatorScriptsEachMonitorOverAndOver(t *testing.T) {
	t.Parallel()
	for name, firstLines := range map[string]func(*testing.T, *harness.Cluster) []string{
		"no line": func(*testing.T, *harness.Cluster) []string { return nil },
		"a placeholder": func(t *testing.T, c *harness.Cluster) []string {
			port, err := c.Sandbox.FreePort()
			harness.Check(t, err)
			return c.MonitorConfig(status.Addr{Host: c.Seed.Addr().Host, Port: port})
		},
		"a replica": func(_ *testing.T, c *harness.Cluster) []string { return c.MonitorConfig(c.Nodes[1].Addr()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Prepare(t, crashOnly(harness.Options{}))
			master, lines := c.Nodes[0], firstLines(t, c)
			for _, m := range c.Monitors {
				harness.Check(t, m.Configure(lines...))
			}
			harness.Start(c.Monitors...)
			for round := range 4 {
				for _, m := range c.Monitors {
					if round > 0 || lines != nil {
						sendRemove(m, c.Group)
					}
					sendMonitor(m, c.Group, master, 2)
					m.Must("SENTINEL", "RESET", "*")
					harness.Check(t, c.Names(master, m))
				}
				// Some rounds meet a cluster that has settled, and some one that is still at it.
				if round == 1 {
					c.WaitReady()
				}
			}
			expectAbleCluster(t, c, 0)
		})
	}
}

func TestMonitorToAnotherMasterMovesTheGroup(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{Nodes: 2}))
	before, after := c.Group, c.AddGroup("successor")
	after.Name = before.Name
	for _, m := range c.Monitors {
		sendRemove(m, before)
		sendMonitor(m, after, after.Seed, 2)
	}
	waitOneCluster(t, c.Monitors...)
	crashMaster(t, after)
	harness.Check(t, before.Nodes[0].IsMaster())
	harness.Check(t, before.Nodes[1].Follows(before.Nodes[0]))
}

func TestStaleLineLeadsToTheMaster(t *testing.T) {
	t.Parallel()
	for name, wipe := range map[string]bool{"by the record": false, "by the nodes": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t, crashOnly(harness.Options{}))
			old := crashMaster(t, c.Group)
			if wipe {
				old.Start()
			}
			master := c.WaitConverged()
			harness.Kill(c.Monitors...)
			for _, m := range c.Monitors {
				if wipe {
					m.Wipe()
				}
				m.ResetConfig()
			}
			harness.Start(c.Monitors...)
			c.WaitMaster(master)
			expectAbleCluster(t, c, 1)
		})
	}
}

func TestResetJustBeforeTheCrashLosesNothing(t *testing.T) {
	t.Parallel()
	c := newFilled(t, crashOnly(harness.Options{}))
	old := c.Master()
	for _, m := range c.Monitors {
		m.Must("SENTINEL", "RESET", "*")
	}
	old.Kill()
	expectReplaced(t, old, 1)
	expectAbleCluster(t, c, 1)
}

func TestRemoveAndMonitorRenewAClusterWithNoMajority(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{}))
	master, survivor := c.Master(), c.Monitors[0]
	for _, m := range c.Monitors[1:] {
		c.RemoveMonitor(m)
	}
	survivor.WaitProblem("no-majority")
	for range 2 {
		c.AddMonitor(harness.MonitorOptions{})
	}
	for _, m := range c.Monitors {
		sendRemove(m, c.Group)
		sendMonitor(m, c.Group, master, 2)
	}
	expectAbleCluster(t, c, 0)
}
