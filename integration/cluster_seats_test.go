package integration

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func TestRollingRestartsDisturbNothing(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{}))
	id, master := waitOneCluster(t, c.Monitors...), c.Master()
	w := c.StartWriter(harness.WriterOptions{LookUpAlways: true, Interval: 10 * time.Millisecond})
	for range 3 {
		for _, m := range c.Monitors {
			m.Stop()
			w.WaitWrites(1)
			m.Start()
		}
	}
	expectSameCluster(t, id, c.Monitors...)
	expectNoOperation(t, c)
	expectNothingLost(t, w, master)
	expectAbleCluster(t, c, 0)
}

// A switchover takes four commits, and begins the moment that the leader has stopped.
func TestClusterCommitsThroughRollingRestarts(t *testing.T) {
	t.Parallel()
	c := newFilled(t, crashOnly(harness.Options{}), grantPauseBeforeRedis7)
	const restarts = 4
	for range restarts {
		old, leader := c.Master(), c.Leader()
		leader.Stop()
		stopped := time.Now()
		harness.Up(c.Monitors)[0].Must("SENTINEL", "FAILOVER", c.Name)
		t.Logf("from the leader's exit to the next commit: %v", time.Since(stopped))
		c.WaitFailover(old)
		waitOutcome(t, harness.Up(c.Monitors)[0], "promoted")
		leader.Start()
		c.WaitReady()
	}
	expectAbleCluster(t, c, restarts)
}

func TestMonitorsThatLoseTheirDirectoriesAreSeatedAgain(t *testing.T) {
	t.Parallel()
	for name, rebuild := range map[string]func(m *harness.Monitor, id string){
		"same address": func(m *harness.Monitor, _ string) { m.ResetConfig() },
		"same myid":    func(m *harness.Monitor, id string) { m.Move(); m.ResetConfig("sentinel myid " + id) },
		"same file":    func(*harness.Monitor, string) {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t, crashOnly(harness.Options{}))
			for count := 1; count <= 3; count++ {
				leader := c.Leader()
				losers := append([]*harness.Monitor{leader}, harness.Except(c.Monitors, leader)...)[:count]
				ids := map[*harness.Monitor]string{}
				for _, m := range losers {
					ids[m] = m.ID()
				}
				harness.Kill(losers...)
				for _, m := range losers {
					m.Wipe()
					rebuild(m, ids[m])
				}
				harness.Start(losers...)

				waitOneCluster(t, c.Monitors...)
				expectPromotions(t, c.Group, count-1)
				crashMaster(t, c.Group).Start()
				c.WaitReady()
			}
		})
	}
}

func TestSeatsFollowTheirDirectoriesToNewAddresses(t *testing.T) {
	t.Parallel()
	for name, readdress := range map[string]func([]*harness.Monitor) []*harness.Monitor{
		"all new": func(monitors []*harness.Monitor) []*harness.Monitor {
			for _, m := range monitors {
				m.Move()
			}
			return monitors
		},
		"swapped": func(monitors []*harness.Monitor) []*harness.Monitor {
			for _, m := range monitors {
				m.ResetConfig()
			}
			return []*harness.Monitor{monitors[1], monitors[2], monitors[0]}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t, crashOnly(harness.Options{}))
			id := waitOneCluster(t, c.Monitors...)
			harness.Kill(c.Monitors...)
			aside := func(i int) string { return fmt.Sprintf("%s/volume%d", c.Sandbox.Dir, i) }
			for i, m := range c.Monitors {
				harness.Check(t, os.Rename(stateDirOf(m), aside(i)))
			}
			for i, m := range readdress(c.Monitors) {
				harness.Check(t, os.Rename(aside(i), stateDirOf(m)))
			}
			harness.Start(c.Monitors...)
			expectSameCluster(t, id, c.Monitors...)
			expectAbleCluster(t, c, 0)
		})
	}
}

func TestReplacingEveryMonitorTenTimesKeepsThreeSeats(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{}))
	id := waitOneCluster(t, c.Monitors...)
	for range 10 * len(c.Monitors) {
		c.RemoveMonitor(c.Monitors[0])
		c.AddMonitor(harness.MonitorOptions{})
		expectSameCluster(t, id, c.Monitors...)
	}
	for _, m := range c.Monitors {
		harness.Eventually(t, m.String()+" to list only its two live peers", func() error {
			peers, err := m.Records("SENTINELS", c.Group)
			if err == nil && len(peers) != 2 {
				return fmt.Errorf("it lists %v", peers)
			}
			return err
		})
	}
	expectAbleCluster(t, c, 0)
}

func TestStartingEachReplacementFirstEndsWithThreeSeats(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{}))
	id := waitOneCluster(t, c.Monitors...)
	for range len(c.Monitors) {
		c.AddMonitor(harness.MonitorOptions{})
		expectSameCluster(t, id, c.Monitors...)
		c.RemoveMonitor(c.Monitors[0])
	}
	expectAbleCluster(t, c, 0)
}
