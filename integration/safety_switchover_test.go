package integration

import (
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

var writableReplicas = harness.Lines{harness.All: {"replica-read-only no"}}

func grantPauseBeforeRedis7(c *harness.Cluster) {
	if c.Nodes[0].BeforeRedis7() {
		c.GrantPause()
	}
}

func switchOverTo(n *harness.Node) []any {
	return []any{"SENTINEL", "FAILOVER", n.Group.Name, "TO", n.Addr().Host, n.Addr().Port}
}

func TestSwitchoverLosesNothingAndNeedsNoFullSync(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{}, grantPauseBeforeRedis7)
	writers := []*harness.Writer{c.StartWriter(harness.WriterOptions{}), c.StartWriter(harness.WriterOptions{LookUpAlways: true})}
	syncs := countFullSyncs(c.Nodes)

	master := c.Master()
	// Each monitor is asked once, so the Raft leader is, and so are its followers.
	for i, form := range []string{"plain", "COORDINATED", "TO"} {
		old, request := master, []any{"SENTINEL", "FAILOVER", c.Name}
		target := harness.Except(c.Nodes, old)[1]
		switch form {
		case "COORDINATED":
			request = append(request, form)
		case "TO":
			target.Must("CONFIG", "SET", "replica-priority", 200)
			request = switchOverTo(target)
		}
		c.Monitors[i].Must(request...)
		if master = c.WaitFailover(old); form == "TO" && master != target {
			t.Errorf("asked for %s, and got %s", target, master)
		}
		for _, w := range writers {
			w.WaitWritesOn(master)
		}
		for _, m := range c.Monitors {
			if op := waitOutcome(t, m, "promoted"); op.Kind != "switchover" {
				t.Errorf("the %s form is recorded as %+v", form, op)
			}
		}
		c.WaitReady()
	}
	for _, w := range writers {
		expectNothingLost(t, w, master)
	}
	if extra := countFullSyncs(c.Nodes) - syncs; extra > 0 {
		t.Errorf("the switchovers caused %d full syncs", extra)
	}
}

func TestSwitchoverIsUndoneIfItsTargetFails(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*harness.Node){
		"falls behind": func(*harness.Node) {},
		"freezes":      func(n *harness.Node) { n.Freeze() },
		"dies":         func(n *harness.Node) { n.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{}, grantPauseBeforeRedis7)
			master, target, m := c.Nodes[0], c.Nodes[1], c.Monitors[0]
			events, syncs := m.Subscribe(), master.Counter("sync_full")
			w := c.StartWriter(harness.WriterOptions{Interval: 5 * time.Millisecond})

			// A paused replica answers and stays linked, but applies nothing.
			target.Must("CLIENT", "PAUSE", time.Hour.Milliseconds(), "WRITE")
			w.WaitWrites(5)
			m.Must(switchOverTo(target)...)
			fail(target)
			if op := waitOutcome(t, m, "undone"); op.Reason == "" {
				t.Errorf("no reason is recorded: %+v", op)
			}
			w.WaitWritesOn(master)

			if target.Thaw(); target.Up() {
				target.Must("CLIENT", "UNPAUSE")
			}
			c.WaitReady()
			harness.Check(t, c.Names(master))
			expectNothingLost(t, w, master)
			if extra := master.Counter("sync_full") - syncs; extra > 0 {
				t.Errorf("undoing it caused %d full syncs", extra)
			}
			if switches := events.Matching("+switch-master"); len(switches) > 0 {
				t.Errorf("clients were told %v", switches)
			}
		})
	}
}

func TestSwitchoverCompletesWhileWritesArePaused(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{}, grantPauseBeforeRedis7)
	old, syncs := c.Master(), countFullSyncs(c.Nodes)
	w := c.StartWriter(harness.WriterOptions{})
	old.Must("CLIENT", "PAUSE", time.Hour.Milliseconds(), "WRITE")
	// The writer and each monitor's hello are stuck behind the pause.
	harness.Eventually(t, "blocked clients", func() error {
		return atLeastInInfo(old, "blocked_clients", int64(1+len(c.Monitors)))
	})

	c.Monitors[0].Must("SENTINEL", "FAILOVER", c.Name)
	master := c.WaitFailover(old)
	w.WaitWritesOn(master)
	old.Must("CLIENT", "UNPAUSE")
	c.WaitConverged()
	expectNothingLost(t, w, master)
	if extra := countFullSyncs(c.Nodes) - syncs; extra > 0 {
		t.Errorf("the switchover caused %d full syncs", extra)
	}
}

func TestSwitchoverWithWritableReplicasLosesNothing(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{NodeConfig: writableReplicas}, (*harness.Cluster).GrantPause)
	old, syncs := c.Master(), countFullSyncs(c.Nodes)
	w := c.StartWriter(harness.WriterOptions{})
	c.Monitors[0].Must("SENTINEL", "FAILOVER", c.Name)
	master := c.WaitFailover(old)
	w.WaitWritesOn(master)
	c.WaitConverged()
	expectNothingLost(t, w, master)
	if extra := countFullSyncs(c.Nodes) - syncs; extra > 0 {
		t.Errorf("the switchover caused %d full syncs", extra)
	}
}

func TestSwitchoverIsRefusedIfItNeedsAPauseThatIsDenied(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{}, func(c *harness.Cluster) {
		// An older server needs the pause in any case.
		for _, n := range c.Nodes {
			if !n.BeforeRedis7() {
				n.Must("CONFIG", "SET", "replica-read-only", "no")
			}
		}
	})
	master, m := c.Master(), c.Monitors[0]
	waitReport(t, "missing-right", "CLIENT PAUSE", m)
	expectFailoverRefused(t, m, "CLIENT PAUSE")
	master.Must("SET", "still", "writable")
	expectNoOperation(t, c)
}
