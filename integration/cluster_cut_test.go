//go:build netns

package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// waitReadyAmong waits until the monitors are able to fail over, whatever the others are.
func waitReadyAmong(t *testing.T, g *harness.Group, monitors []*harness.Monitor) {
	t.Helper()
	for _, m := range monitors {
		harness.Eventually(t, m.String()+" to be ready", func() error {
			group, err := m.GroupStatus(g)
			if err == nil && !group.Ready {
				return fmt.Errorf("its problems are %+v", group.Problems)
			}
			return err
		})
	}
}

func TestGroupFailsOverThoughTheLeaderCannotReachIt(t *testing.T) {
	t.Parallel()
	c := newFilled(t, crashOnly(harness.Options{Hosts: true}))
	leader, old := c.Leader(), c.Master()
	for _, n := range c.Nodes {
		c.Cut(leader, n)
	}
	old.Kill()
	expectReplaced(t, old, 1)
	c.Heal()
	expectAbleCluster(t, c, 1)
}

func TestMonitorCutOffDuringAFailoverNeverNamesTheOldMaster(t *testing.T) {
	t.Parallel()
	c := newFilled(t, crashOnly(harness.Options{Hosts: true}))
	absent, old := c.Leader(), c.Master()
	c.Isolate(absent)
	absent.WaitProblem("no-majority")
	old.Kill()
	master := c.WaitFailover(old, harness.Except(c.Monitors, absent)...)
	harness.Consistently(t, time.Second, "no outdated answer", func() error { return namesNoOther(absent, master) })

	c.Heal()
	waitCaughtUp(t, absent, master)
	c.WaitReady()
	expectNoReplay(t, absent.Log(), master)
	expectAbleCluster(t, c, 1)
}
