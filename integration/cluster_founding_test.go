package integration

import (
	"fmt"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

func TestMonitorsThatStartAtOnceFoundOneCluster(t *testing.T) {
	t.Parallel()
	for _, count := range []int{3, 5, 7} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			t.Parallel()
			expectAbleCluster(t, harness.New(t, crashOnly(harness.Options{Monitors: count})), 0)
		})
	}
}

func TestMonitorsThatStartOneByOneFoundOneCluster(t *testing.T) {
	t.Parallel()
	for _, count := range []int{3, 5, 7} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			t.Parallel()
			c := harness.Prepare(t, crashOnly(harness.Options{Monitors: count}))
			c.Monitors[0].Start()
			c.WaitMaster(c.Nodes[0])
			c.Monitors[1].Start()
			first := waitOneCluster(t, c.Monitors[:2]...)
			for _, m := range c.Monitors[2:] {
				m.Start()
				expectSameCluster(t, first, harness.Up(c.Monitors)...)
			}
			expectAbleCluster(t, c, 0)
		})
	}
}

func TestMonitorsMayStartBeforeTheNodes(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, crashOnly(harness.Options{}))
	harness.Kill(c.Nodes...)
	harness.Start(c.Monitors...)
	for _, m := range c.Monitors {
		m.WaitProblem("master-down")
	}
	harness.Start(c.Nodes...)
	expectAbleCluster(t, c, 0)
}

func TestOneMonitorWithQuorumOneWorksAlone(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{Monitors: 1}))
	id := waitOneCluster(t, c.Monitors...)
	crashMaster(t, c.Group)
	c.Monitors[0].Restart()
	expectSameCluster(t, id, c.Monitors...)
	expectAbleCluster(t, c, 1)
}

func TestMonitorsWithOverlappingGroupsFormOneCluster(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, crashOnly(harness.Options{Groups: 2, Nodes: 2, Monitors: harness.None}))
	for _, groups := range [][]*harness.Group{c.Groups[:1], c.Groups[:1], c.Groups, c.Groups[1:], c.Groups[1:]} {
		c.PrepareMonitor(harness.MonitorOptions{Groups: groups})
	}
	harness.Start(c.Monitors...)
	expectAbleCluster(t, c, 0)
}

func TestMonitorOfTwoGroupsLinksTheirClusters(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, crashOnly(harness.Options{Groups: 2, Nodes: 2, Monitors: harness.None}))
	for i := range c.Groups {
		options := harness.MonitorOptions{Groups: c.Groups[i : i+1]}
		waitOneCluster(t, c.AddMonitor(options), c.AddMonitor(options))
	}
	c.AddMonitor(harness.MonitorOptions{})
	expectAbleCluster(t, c, 0)
}

func TestGroupFailsOverThoughTheLeaderDoesNotWatchIt(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{}))
	leader := c.Leader()
	sendRemove(leader, c.Group)
	expectAbleCluster(t, c, 0)
	if driver := waitOutcome(t, c.Watchers()[0], "promoted").Driver; driver == leader.ID() {
		t.Errorf("%s drove the failover of a group that it had removed", leader)
	}
}
