package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// expectLeftAlone checks that the first node takes writes throughout the period, and that no failover was begun.
func expectLeftAlone(t *testing.T, c *harness.Cluster, period time.Duration) {
	t.Helper()
	harness.Consistently(t, period, "the master to take writes", func() error { return c.Nodes[0].Do("INCR", "writes").Err() })
	expectNoOperation(t, c)
}

// stallMonitors freezes every monitor for longer than it takes to put Sentinel into TILT.
func stallMonitors(t *testing.T, c *harness.Cluster, meanwhile func()) {
	t.Helper()
	for _, m := range c.Monitors {
		m.Freeze()
	}
	meanwhile()
	expectNoPromotion(t, 3*time.Second, c.Nodes[1:]...)
	for _, m := range c.Monitors {
		m.Thaw()
	}
}

func TestStalledMonitorsFailOverWithoutWaiting(t *testing.T) {
	t.Parallel()
	for name, diesMeanwhile := range map[string]bool{"the master dies afterwards": false, "the master dies meanwhile": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{DownAfter: time.Hour})
			old := c.Master()
			stallMonitors(t, c, func() {
				if diesMeanwhile {
					old.Kill()
				}
			})
			// Half of Sentinel's TILT period: this tells a wait from none, and measures no speed.
			if _, ok := c.WritableWithin(15*time.Second, nil, old, old.Kill); !ok {
				t.Fatal("the stall held up the failover")
			}
			expectKeys(t, c, someKeys)
		})
	}
}

func TestStalledMonitorsDoNotBlameTheMaster(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{DownAfter: 2 * time.Second})
	stallMonitors(t, c, func() {})
	expectLeftAlone(t, c, c.Options.DownAfter)
	c.WaitReady()
}

func TestMasterThatStallsForLessThanDownAfterStays(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{DownAfter: 4 * time.Second})
	master := c.Master()
	w := c.StartWriter(harness.WriterOptions{Interval: 5 * time.Millisecond})
	// Together the stalls last longer than down-after.
	for range 2 {
		master.Freeze()
		expectNoPromotion(t, 2200*time.Millisecond, c.Nodes[1:]...)
		master.Thaw()
		expectLeftAlone(t, c, 500*time.Millisecond)
	}
	expectNothingLost(t, w, master)
}

func TestWrongPasswordIsReportedAndCausesNoFailover(t *testing.T) {
	t.Parallel()
	for name, changed := range map[string]int{"on the master": 1, "on every node": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{DownAfter: 2 * time.Second})
			setPassword := func(password string) {
				for _, n := range c.Nodes[:changed] {
					n.Must("ACL", "SETUSER", harness.MonitorUser, "resetpass", ">"+password)
					n.Must("CLIENT", "KILL", "USER", harness.MonitorUser)
				}
			}
			setPassword("rotated")
			for _, m := range c.Monitors {
				waitReport(t, "blind", c.Nodes[0].Addr().String(), m)
			}
			expectLeftAlone(t, c, c.Options.DownAfter+time.Second)

			setPassword(harness.NodePassword)
			c.WaitReady()
			expectNoOperation(t, c)
		})
	}
}

func TestLoneNodeThatRestartsStaysTheMaster(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{Nodes: 1})
	node, m := c.Nodes[0], c.Leader()
	events := m.Subscribe()
	node.Must("SAVE")
	node.Kill()
	waitReport(t, "master-down", node.Addr().String(), m)
	node.Start()

	waitOutcome(t, m, "kept")
	expectKeys(t, c, someKeys)
	if switches := events.Matching("+switch-master"); len(switches) > 0 {
		t.Errorf("clients were told %v", switches)
	}
	if strings.Contains(node.Log(), "Connecting to") {
		t.Errorf("%s was parked", node)
	}
}

func TestReplicaThatRestartsDisturbsNothing(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{})
	replica := c.Nodes[1]
	replica.Kill()
	waitReport(t, "node-down", replica.Addr().String(), c.Monitors[0])
	replica.Wipe()
	replica.Start()
	c.WaitReady()
	expectKeys(t, c, someKeys)
	expectNoOperation(t, c)
}
