package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// foundApart stops a cluster's monitors, and has three others found a cluster that knows nothing of them.
func foundApart(t *testing.T, c *harness.Cluster) (older []*harness.Monitor) {
	t.Helper()
	id, older := waitOneCluster(t, c.Monitors...), c.Monitors
	harness.Kill(older...)
	c.Monitors = nil
	for range older {
		c.PrepareMonitor(harness.MonitorOptions{})
	}
	harness.Start(c.Monitors...)
	if waitOneCluster(t, c.Monitors...) == id {
		t.Fatal("the new monitors are in the old cluster")
	}
	c.WaitReady()
	return older
}

func TestClustersOnOneMasterMerge(t *testing.T) {
	t.Parallel()
	for name, failovers := range map[string]int{"in the same epoch": 0, "after the younger failed over": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t, crashOnly(harness.Options{}))
			older := foundApart(t, c)
			for range failovers {
				crashMaster(t, c.Group).Start()
			}
			master := c.WaitConverged()
			harness.Start(older...)
			c.Monitors = append(c.Monitors, older...)
			waitOneCluster(t, c.Monitors...)
			c.WaitMaster(master)
			expectAbleCluster(t, c, failovers)
		})
	}
}

func TestDeploymentsWithOneNameAndAReusedAddressStayApart(t *testing.T) {
	t.Parallel()
	for name, reuse := range map[string]func(c *harness.Cluster, ours, theirs *harness.Group){
		"a monitor's": func(c *harness.Cluster, ours, theirs *harness.Group) {
			m := ours.Watchers()[0]
			m.Kill()
			m.Wipe()
			m.Groups, m.Config = []*harness.Group{theirs}, theirs.MonitorConfig(theirs.Seed.Addr())
			m.ResetConfig()
			m.Start()
			c.AddMonitor(harness.MonitorOptions{Groups: []*harness.Group{ours}})
		},
		"a replica's": func(_ *harness.Cluster, ours, theirs *harness.Group) {
			n := ours.Nodes[2]
			n.Kill()
			n.Wipe()
			n.ResetConfig(fmt.Sprintf("replicaof %s %d", theirs.Seed.Addr().Host, theirs.Seed.Addr().Port))
			n.Start()
			n.Group, ours.Nodes, theirs.Nodes = theirs, ours.Nodes[:2], append(theirs.Nodes, n)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t, crashOnly(harness.Options{}))
			ours, theirs := c.Group, c.AddGroup("namesake")
			theirs.Name = ours.Name
			for range 3 {
				c.AddMonitor(harness.MonitorOptions{Groups: []*harness.Group{theirs}})
			}
			ourID, theirID := waitOneCluster(t, ours.Watchers()...), waitOneCluster(t, theirs.Watchers()...)

			reuse(c, ours, theirs)
			c.WaitReady()
			harness.Consistently(t, 3*time.Second, "each deployment to keep its master for over a hello period", func() error {
				if err := ours.Names(ours.Seed); err != nil {
					return err
				}
				return theirs.Names(theirs.Seed)
			})
			crashMaster(t, theirs)
			harness.Check(t, ours.Names(ours.Seed))
			crashMaster(t, ours)
			expectSameCluster(t, ourID, ours.Watchers()...)
			expectSameCluster(t, theirID, theirs.Watchers()...)
		})
	}
}
