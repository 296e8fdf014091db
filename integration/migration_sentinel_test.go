package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// A moveStage is how far a move has come when the master dies.
type moveStage struct {
	replaced int
	// between means that the next monitor has stopped, and its replacement has yet to start.
	between bool
}

var moveStages = []moveStage{{1, false}, {1, true}, {2, false}, {2, true}, {3, false}}

func (s moveStage) String() string {
	if s.between {
		return fmt.Sprintf("%d replaced and one stopped", s.replaced)
	}
	return fmt.Sprintf("%d replaced", s.replaced)
}

// movable has timers that real Sentinel can work with, and a password, for which it writes a user line.
func movable(kind harness.Kind) harness.Options {
	return harness.Options{
		Kind: kind, DownAfter: 2 * time.Second, MonitorPassword: "monitor-secret",
		MonitorConfig: harness.Lines{harness.All: {"sentinel failover-timeout mymaster 6000"}},
	}
}

// swapPrograms restarts the monitors one at a time as the other kind, from the files that they leave.
func swapPrograms(t *testing.T, c *harness.Cluster, kind harness.Kind, monitors []*harness.Monitor) {
	t.Helper()
	for _, m := range monitors {
		m.Stop()
		m.Become(kind)
		m.Start()
		c.WaitReady()
	}
}

// moveWithCrash replaces every monitor, and kills the master at the stage.
func moveWithCrash(t *testing.T, c *harness.Cluster, kind harness.Kind, stage moveStage) {
	t.Helper()
	old, promotions, id := c.Master(), countPromotions(c.Group)+1, c.Monitors[0].ID()
	swapPrograms(t, c, kind, c.Monitors[:stage.replaced])
	if now := c.Monitors[0].ID(); now != id {
		t.Errorf("the first monitor's id changed from %s to %s", id, now)
	}
	if stage.between {
		c.Monitors[stage.replaced].Stop()
	}
	old.Kill()
	expectReplaced(t, old, promotions)

	master := c.Master()
	swapPrograms(t, c, kind, c.Monitors[stage.replaced:])
	c.WaitMaster(master)
	expectPromotions(t, c.Group, promotions)
}

// expectMoved ends a move to Picket that saw one failover.
func expectMoved(t *testing.T, c *harness.Cluster) {
	t.Helper()
	for _, m := range c.Monitors {
		m.Must("SENTINEL", "SET", c.Name, "down-after-milliseconds", endless.Milliseconds())
	}
	expectAbleCluster(t, c, 1)
}

func TestMovingFromSentinelLeavesNoGap(t *testing.T) {
	t.Parallel()
	for _, stage := range moveStages {
		t.Run(stage.String(), func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, movable(harness.Sentinel))
			moveWithCrash(t, c, harness.Picket, stage)
			expectMoved(t, c)
		})
	}
}

func TestGoingBackToSentinelLeavesNoGap(t *testing.T) {
	t.Parallel()
	for _, stage := range moveStages {
		t.Run(stage.String(), func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, movable(harness.Picket))
			crashMaster(t, c.Group).Start()
			c.WaitReady()
			moveWithCrash(t, c, harness.Sentinel, stage)
		})
	}
}

// Both kinds judge a frozen master down at the same moment, so each could act.
func TestSilentMasterAmongBothKindsIsReplacedOnce(t *testing.T) {
	t.Parallel()
	for replaced := 1; replaced <= 2; replaced++ {
		t.Run(moveStage{replaced: replaced}.String(), func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, movable(harness.Sentinel))
			swapPrograms(t, c, harness.Picket, c.Monitors[:replaced])
			old := c.Master()
			old.Freeze()
			expectReplaced(t, old, 1)
			old.Kill()
			swapPrograms(t, c, harness.Picket, c.Monitors[replaced:])
			expectMoved(t, c)
		})
	}
}

// The state directories are from before Sentinel's failover, and must not outrank it.
func TestMovingAgainAfterGoingBack(t *testing.T) {
	t.Parallel()
	c := newFilled(t, movable(harness.Picket))
	moveWithCrash(t, c, harness.Sentinel, moveStage{replaced: 3})
	master := c.Master()
	swapPrograms(t, c, harness.Picket, c.Monitors)
	c.WaitMaster(master)
	expectMoved(t, c)
}
