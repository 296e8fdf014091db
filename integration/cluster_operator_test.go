package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

func expectSteered(t *testing.T, m *harness.Monitor, input string, args ...string) {
	t.Helper()
	if output, err := steer(t, m, input, args...); err != nil {
		t.Fatalf("picket %v: %v\n%s", args, err, output)
	}
}

func expectSteeringRefused(t *testing.T, m *harness.Monitor, why string, args ...string) {
	t.Helper()
	if output, err := steer(t, m, "y\n", args...); err == nil || !strings.Contains(output, why) {
		t.Errorf("picket %v: want a failure with %q; got %v and:\n%s", args, why, err, output)
	}
}

func TestRecoverShowsItsPlanAsksAndRebuilds(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{MonitorPassword: "monitor-secret"}))
	id, survivor, lost := waitOneCluster(t, c.Monitors...), c.Monitors[0], c.Monitors[1:]
	expectSteeringRefused(t, survivor, "nothing to recover", "recover")
	crashMaster(t, c.Group)
	c.Seed = c.Master()
	for _, m := range lost {
		c.RemoveMonitor(m)
	}
	survivor.WaitProblem("no-majority")
	for range lost {
		waitTrouble(t, c.AddMonitor(harness.MonitorOptions{}), "picket recover")
	}

	plan, err := steer(t, survivor, "n\n", "recover")
	for _, text := range []string{lost[0].Addr().String(), lost[1].Addr().String(), "Go ahead?", "nothing was changed"} {
		if err == nil || !strings.Contains(plan, text) {
			t.Errorf("want a failure with %q; got %v and:\n%s", text, err, plan)
		}
	}
	if cluster := monitorStatus(t, survivor).Cluster; cluster.ID != id || cluster.Majority {
		t.Fatalf("though the answer was no, the cluster is %+v", cluster)
	}
	expectSteered(t, survivor, "y\n", "recover")
	expectAbleCluster(t, c, 1)
}

func TestMajorityThatReturnsAfterRecoverJoinsTheNewCluster(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{}))
	survivor, lost := c.Monitors[0], c.Monitors[1:]
	harness.Kill(lost...)
	survivor.WaitProblem("no-majority")
	expectSteered(t, survivor, "", "recover", "--yes")
	id := waitOneCluster(t, survivor)
	harness.Start(lost...)
	expectSameCluster(t, id, c.Monitors...)
	expectAbleCluster(t, c, 0)
}

func waitListing(t *testing.T, g *harness.Group, subcommand string, want int) {
	t.Helper()
	for _, m := range g.Watchers() {
		harness.Eventually(t, fmt.Sprintf("%s to list %d %s", m, want, subcommand), func() error {
			records, err := m.Records(subcommand, g)
			if err == nil && len(records) != want {
				return fmt.Errorf("it lists %v", records)
			}
			return err
		})
	}
}

func TestForgetDropsDeadMonitorsOnly(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{Monitors: 5, Quorum: 2}))
	asked, first, second := c.Monitors[0], c.Monitors[3], c.Monitors[4]
	id := first.ID()
	expectSteeringRefused(t, asked, "alive", "forget", id)
	waitOneCluster(t, c.Monitors...)

	c.RemoveMonitor(first)
	c.RemoveMonitor(second)
	for _, m := range c.Monitors {
		harness.Eventually(t, m.String()+" to miss two monitors", func() error {
			if reply, err := m.Do("SENTINEL", "CKQUORUM", c.Name).Text(); !strings.HasPrefix(reply, "OK 3 ") {
				return fmt.Errorf("CKQUORUM gives %q, %w", reply, err)
			}
			return nil
		})
	}
	expectSteered(t, asked, "", "forget", id)
	expectSteered(t, asked, "", "forget", second.Addr().String())
	waitListing(t, c.Group, "SENTINELS", 2)
	expectAbleCluster(t, c, 0)
}

func TestForgetDropsDeadNodesOnly(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{}))
	asked, replica := c.Monitors[0], c.Nodes[2]
	expectSteeringRefused(t, asked, "is the master", "forget", c.Master().Addr().String())
	expectSteeringRefused(t, asked, "alive", "forget", replica.Addr().String())
	replica.Kill()
	for _, m := range c.Monitors {
		m.WaitProblem("node-down")
	}
	expectSteered(t, asked, "", "forget", replica.Addr().String())
	waitListing(t, c.Group, "REPLICAS", 1)
	expectAbleCluster(t, c, 0)
}
