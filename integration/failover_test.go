package integration

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func TestFiveFailoversInARow(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{})
	for round := 1; round <= 5; round++ {
		old := c.Master()
		old.Must("INCR", "rounds")
		c.WaitReplicated(old)
		old.Kill()
		master := c.WaitFailover(old)

		old.Start()
		c.WaitReady()
		harness.Check(t, c.Names(master))
		c.WaitReplicated(master)
		for _, n := range c.Nodes {
			if got, _ := n.Must("GET", "rounds").Int(); got != round {
				t.Fatalf("after failover %d, %s counts %d", round, n, got)
			}
		}
	}
}

func TestCrashDoesNotWaitForDownAfter(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{DownAfter: time.Hour})
	old := c.Master()
	old.Kill()
	c.WaitFailover(old)
	c.WaitConverged()
}

func TestFiveMonitorsFailOverWithTwoDead(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Monitors: 5})
	harness.Kill(c.Monitors[:2]...)
	old := c.Master()
	old.Kill()
	c.WaitFailover(old)
	c.WaitConverged()
}

func TestMinorityPromotesNothing(t *testing.T) {
	t.Parallel()
	// The survivor alone meets this quorum, so only the want of a majority holds it back.
	c := harness.New(t, harness.Options{Quorum: 1, DownAfter: time.Second})
	old, survivor := c.Master(), c.Leader()
	events := survivor.Subscribe()
	others := harness.Except(c.Monitors, survivor)
	harness.Kill(others...)
	old.Kill()

	events.Wait("+sdown master mymaster")
	harness.Consistently(t, 3*c.Options.DownAfter, "no promotion", func() error {
		for _, n := range harness.Except(c.Nodes, old) {
			if n.IsMaster() == nil {
				return errors.New(n.String() + " is a master")
			}
		}
		return nil
	})
	if switches := events.Matching("+switch-master"); len(switches) > 0 {
		t.Fatalf("the minority announced %v", switches)
	}

	others[0].Start()
	c.WaitFailover(old)
}

func TestRestartedMonitorsNameTheNewMaster(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*harness.Monitor){
		"files as they were left":      func(*harness.Monitor) {},
		"configs name the dead master": func(m *harness.Monitor) { m.ResetConfig() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t, harness.Options{})
			old := c.Master()
			old.Kill()
			master := c.WaitFailover(old)
			c.WaitConverged()

			harness.Kill(c.Monitors...)
			for _, m := range c.Monitors {
				prepare(m)
			}
			for _, m := range c.Monitors {
				m.Start()
				if named, err := m.Lookup(c.Group); err == nil && named != master {
					t.Errorf("%s names %s just after its start, not %s", m, named, master)
				}
			}
			c.WaitMaster(master)
			c.WaitReady()
			master.Kill()
			c.WaitFailover(master)
		})
	}
}

func TestLeaderDiesWithTheMaster(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{})
	old, leader := c.Master(), c.Leader()
	harness.Kill(leader.Process, old.Process)
	master := c.WaitFailover(old)

	leader.Start()
	c.WaitMaster(master)
	c.WaitReady()
}

func TestFrozenMasterIsReplacedAndDemoted(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{DownAfter: 2 * time.Second})
	old := c.Master()
	// A probe that is in flight when the freeze begins is older than the freeze, by little.
	if took := c.Writable(nil, old, old.Freeze); took < c.Options.DownAfter*9/10 {
		t.Errorf("replaced after %v, before down-after had passed", took)
	}
	master := c.WaitFailover(old)
	old.Thaw()
	if got := c.WaitConverged(); got != master {
		t.Errorf("after the thaw the master is %s, not %s", got, master)
	}
}

func TestGroupsFailOverIndependently(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Groups: 4, Nodes: 2})
	events := c.Monitors[0].Subscribe()
	failing, healthy := c.Groups[:3], c.Groups[3]
	for _, g := range failing {
		g.Nodes[0].Kill()
	}
	for _, g := range failing {
		g.WaitMaster(g.Nodes[1])
	}
	harness.Check(t, healthy.Names(healthy.Nodes[0]))
	if switches := events.Matching("+switch-master " + healthy.Name); len(switches) > 0 {
		t.Errorf("the healthy group was failed over too: %v", switches)
	}
}

func TestStormOfCrashesLeavesEveryGroupWhole(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{Groups: 18, Nodes: 2}))
	// So that the monitors learn of all the crashes at once.
	for _, m := range c.Monitors {
		m.Freeze()
	}
	for _, g := range c.Groups {
		g.Nodes[0].Kill()
	}
	for _, m := range c.Monitors {
		m.Thaw()
	}
	for _, g := range c.Groups {
		g.WaitMaster(g.Nodes[1])
		g.Nodes[0].Start()
	}
	for _, g := range c.Groups {
		if master := g.WaitConverged(); master != g.Nodes[1] {
			t.Errorf("%s ended on %s", g.Name, master)
		}
	}
}

func TestPasswordsOnNodesAndMonitors(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Auth: harness.RequirePass, MonitorPassword: "monitor-secret"})
	old := c.Master()
	old.Kill()
	c.WaitFailover(old)
	c.WaitConverged()

	for _, m := range c.Monitors {
		for _, secret := range []string{m.Password, harness.NodePassword} {
			if strings.Contains(m.Log(), secret) {
				t.Errorf("%s logged %q", m, secret)
			}
		}
	}
	m := c.Monitors[0]
	for password, want := range map[string]string{"": "NOAUTH", "mistyped": "WRONGPASS"} {
		m.Password = password
		if _, err := m.Lookup(c.Group); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a lookup with the password %q: %v, want %s", password, err, want)
		}
	}
}
