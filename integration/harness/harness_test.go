package harness_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestLedgerFindsExactlyTheMissingWrites(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Monitors: harness.None, Nodes: 2})
	master := c.Nodes[0]
	w := c.StartWriter(harness.WriterOptions{Node: master, Confirm: 1})
	w.WaitWrites(20)
	gone := w.Stop()[7]
	master.Must("SREM", w.Key, gone.Value)
	if lost := w.Lost(master).Confirmed(); len(lost) != 1 || lost[0] != gone {
		t.Errorf("lost %v, want only %v", lost, gone)
	}
}

func TestMonitorsGetOnlySentinelsUsualRights(t *testing.T) {
	t.Parallel()
	n := harness.New(t, harness.Options{Monitors: harness.None, Nodes: 1}).Nodes[0]
	n.Must("CONFIG", "REWRITE")
	n.Restart()
	n.User, n.Password = harness.MonitorUser, harness.NodePassword
	n.Must("SLAVEOF", "NO", "ONE")
	if err := n.Do("REPLICAOF", "NO", "ONE").Err(); err == nil || !strings.HasPrefix(err.Error(), "NOPERM") {
		t.Errorf("REPLICAOF as the monitors' user: %v", err)
	}
	n.User, n.Password = "", ""
	if err := n.Do("PING").Err(); err == nil || !strings.HasPrefix(err.Error(), "NOAUTH") {
		t.Errorf("PING with no password: %v", err)
	}
}

func TestWritableIsNotHeldUpByFrozenProcesses(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{
		Kind: harness.Sentinel, Quorum: 2, DownAfter: time.Second,
		// Two Sentinels can split their votes, and try again only after twice this.
		MonitorConfig: harness.Lines{harness.All: {"sentinel failover-timeout mymaster 3000"}},
	})
	old, events := c.Master(), c.Monitors[1].Subscribe()
	c.Writable(nil, old, func() {
		c.Monitors[0].Freeze()
		old.Freeze()
	})
	events.Wait("+sdown master", "+switch-master mymaster")
	if c.WaitFailover(old).Do("GET", "writable").Val() != "yes" {
		t.Error("the new master lacks the measuring client's write")
	}
}

func TestRaceReportFailsTheRunAndShowsTheLogs(t *testing.T) {
	t.Parallel()
	err := harness.Run(func(t harness.T) {
		c := harness.Prepare(t, harness.Options{Kind: harness.Sentinel, Nodes: 1, Monitors: 1})
		harness.Check(t, os.WriteFile(c.Monitors[0].LogPath, []byte("WARNING: DATA RACE\n"), 0o600))
	})
	if err == nil || !strings.Contains(err.Error(), "monitor0 raced") || !strings.Contains(err.Error(), "==== mymaster-node0") {
		t.Errorf("got %v", err)
	}
}
