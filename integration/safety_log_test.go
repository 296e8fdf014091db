package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/status"
)

var withAOF = harness.Lines{harness.All: {"appendonly yes", "appendfsync no"}}

// waitMasterRead waits until every monitor has seen all that the master has written.
func waitMasterRead(t *testing.T, c *harness.Cluster) {
	t.Helper()
	offset := c.Master().Counter("master_repl_offset")
	for _, m := range c.Monitors {
		harness.Eventually(t, "the master to be read", func() error {
			group, err := m.GroupStatus(c.Group)
			if err == nil && group.Master.Offset < offset {
				err = fmt.Errorf("%s has it at %d of %d", m, group.Master.Offset, offset)
			}
			return err
		})
	}
}

// expectMasterKept lets the replica link again only once the monitors have decided.
func expectMasterKept(t *testing.T, c *harness.Cluster) {
	t.Helper()
	harness.Eventually(t, "a decision", func() error {
		group, err := c.Monitors[0].GroupStatus(c.Group)
		if err == nil && !slices.ContainsFunc(group.History, func(op status.Operation) bool { return !op.Promoted.IsZero() }) {
			err = fmt.Errorf("the history is %+v", group.History)
		}
		return err
	})
	c.Nodes[1].Must("CONFIG", "SET", "masteruser", harness.AdminUser)
	expectKeys(t, c, allKeys)
}

func TestMasterThatReplaysItsLogOutranksAReplicaThatIsShort(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{Nodes: 2, DownAfter: time.Hour, NodeConfig: withAOF})
	master, replica := c.Nodes[0], c.Nodes[1]
	breakLink(master, replica)
	master.Fill(allKeys)
	waitMasterRead(t, c)
	master.Kill()
	master.Start()
	expectMasterKept(t, c)
}

func TestMasterWhoseKeysWereDeletedIsNotTakenForEmpty(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{Nodes: 2, DownAfter: time.Hour, NodeConfig: withAOF})
	master, replica := c.Nodes[0], c.Nodes[1]
	set, del := []any{"MSET"}, []any{"DEL"}
	for i := range 5000 {
		set, del = append(set, i, i), append(del, i)
	}
	master.Must(set...)
	c.WaitReplicated(master)
	replica.Stop()
	master.Must(del...)
	master.Fill(allKeys)
	// Away from the monitors, and from its master, the replica comes back as it was.
	for _, m := range c.Monitors {
		m.Stop()
	}
	master.Stop()
	replica.AppendConfig("masteruser nobody")
	replica.Start()
	master.Start()
	for _, n := range c.Nodes {
		harness.Eventually(t, "the AOF to be loaded", func() error { return n.Do("DBSIZE").Err() })
	}
	harness.Start(c.Monitors...)
	expectMasterKept(t, c)
}

func TestMasterThatRestartsEmptyDuringAPauseWipesNoReplica(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{Nodes: 2, DownAfter: time.Hour})
	master, replica := c.Nodes[0], c.Nodes[1]
	c.Monitors[0].Must("PICKET", "PAUSE", c.Name, 0)
	// This keeps Redis from winning the race, however busy the machine is.
	breakLink(master, replica)
	master.Kill()
	master.Start()
	harness.Eventually(t, "the replica to be parked", func() error {
		info, err := replica.Info()
		if err == nil && info["master_port"] != "0" {
			err = fmt.Errorf("it follows port %s", info["master_port"])
		}
		return err
	})
	c.Monitors[0].Must("PICKET", "RESUME", c.Name)
	if got := expectKeys(t, c, someKeys); got != replica {
		t.Errorf("the master is %s", got)
	}
}
