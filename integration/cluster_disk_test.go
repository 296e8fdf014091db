//go:build netns && linux

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// expectVotes shows that the monitor's vote counts, by leaving the cluster with no majority without it.
func expectVotes(t *testing.T, c *harness.Cluster, m *harness.Monitor) {
	t.Helper()
	waitOneCluster(t, c.Monitors...)
	harness.Except(c.Monitors, m)[0].Kill()
	crashMaster(t, c.Group)
}

func TestMonitorWithAFullDiskSaysSoAndRejoins(t *testing.T) {
	t.Parallel()
	for name, atStart := range map[string]bool{"full from the start": true, "filled while it runs": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Prepare(t, crashOnly(harness.Options{}))
			m, others := c.Monitors[0], c.Monitors[1:]
			m.AppendConfig("picket-rewrite-config no")
			disk, old := m.UseSmallDisk(), c.Nodes[0]
			if atStart {
				disk.Fill()
				harness.Start(c.Monitors...)
				waitOneCluster(t, others...)
				waitReadyAmong(t, c.Group, others)
			} else {
				harness.Start(c.Monitors...)
				c.WaitReady()
				disk.Fill()
			}
			old.Kill()
			master := c.WaitFailover(old, others...)
			waitTrouble(t, m, "no space left on device")
			c.WaitMaster(master)

			disk.Free()
			waitNoTrouble(t, m)
			// A driver whose disk fills after it has promoted leaves the next to do that again, unannounced.
			for _, other := range others {
				if switches := strings.Count(other.Log(), "+switch-master"); switches != 1 {
					t.Errorf("%s announced %d new masters, want 1", other, switches)
				}
			}
			expectVotes(t, c, m)
		})
	}
}

func TestLeaderWithASlowDiskSaysSoAndHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, crashOnly(harness.Options{Nodes: 4}))
	disks := map[*harness.Monitor]*harness.SlowDisk{}
	for _, m := range c.Monitors {
		disks[m] = m.StartOnSlowDisk()
	}
	c.WaitReady()
	slow, old := c.Leader(), c.Master()
	others := harness.Except(c.Monitors, slow)
	disks[slow].SetDelay(2 * time.Second)
	old.Kill()
	c.WaitFailover(old, others...)
	waitTrouble(t, slow, "The disk is slow")
	harness.Eventually(t, "another leader", func() error {
		if c.Leader() == slow {
			return fmt.Errorf("%s still leads", slow)
		}
		return nil
	})

	disks[slow].SetDelay(0)
	c.WaitReady()
	expectPromotions(t, c.Group, 1)
	expectVotes(t, c, slow)
}

func TestMonitorsOnSlowDisksFoundOneCluster(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, crashOnly(harness.Options{}))
	master := c.Nodes[0]
	master.Freeze()
	var disks []*harness.SlowDisk
	for _, m := range c.Monitors {
		disk := m.StartOnSlowDisk()
		disk.SetDelay(100 * time.Millisecond)
		disks = append(disks, disk)
	}
	master.Thaw()
	waitOneCluster(t, c.Monitors...)
	for _, disk := range disks {
		disk.SetDelay(0)
	}
	expectAbleCluster(t, c, 0)
}
