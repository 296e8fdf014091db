package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/status"
)

func TestPreferredReplicaCatchesUpBeforeItIsPromoted(t *testing.T) {
	t.Parallel()
	for name, priority := range map[string]string{"the freshest comes second": "100", "the freshest has priority 0": "0"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{
				NodeConfig: harness.Lines{1: {"replica-priority 10"}, 2: {"replica-priority " + priority}},
			})
			old, preferred := c.Nodes[0], c.Nodes[1]
			events := c.Monitors[0].Subscribe()
			leaveBehind(old, preferred)
			old.Kill()

			c.WaitMaster(preferred)
			expectKeys(t, c, allKeys)
			events.Wait("+switch-master")
			if switches := events.Matching("+switch-master"); len(switches) != 1 {
				t.Errorf("clients were told %v", switches)
			}
		})
	}
}

func TestReplicaThatNeverSyncedIsFlaggedAndPassedOver(t *testing.T) {
	t.Parallel()
	const best = "replica-priority 1"
	for name, add := range map[string]func(*harness.Cluster) *harness.Node{
		"a new one": func(c *harness.Cluster) *harness.Node {
			return c.AddNode(harness.NodeOptions{Follows: c.Nodes[0], Config: []string{best}})
		},
		"one that restarted empty": func(c *harness.Cluster) *harness.Node {
			n := c.Nodes[2]
			n.Kill()
			n.Wipe()
			n.AppendConfig(best)
			n.Start()
			return n
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{})
			old := c.Master()
			old.Must("CONFIG", "SET", "repl-diskless-sync", "yes")
			old.Must("CONFIG", "SET", "repl-diskless-sync-delay", 3600)
			empty := add(c)
			for _, m := range c.Monitors {
				waitReport(t, "unfit", empty.Addr().String(), m)
				waitFlaggedDown(t, m, empty, true)
			}

			old.Kill()
			if master := c.WaitFailover(old); master == empty {
				t.Errorf("%s was promoted", empty)
			}
			expectKeys(t, c, someKeys)
			waitFlaggedDown(t, c.Monitors[0], empty, false)
		})
	}
}

// waitFlaggedDown waits for the flag by which clients know not to read from a replica to come or go.
func waitFlaggedDown(t *testing.T, m *harness.Monitor, n *harness.Node, want bool) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("s_down on %s to be %v", n, want), func() error {
		records, err := m.Records("REPLICAS", n.Group)
		if err == nil && !slices.ContainsFunc(records, func(r harness.Record) bool {
			return r.Addr() == n.Addr().String() && strings.Contains(r["flags"], "s_down") == want
		}) {
			return fmt.Errorf("%s lists %v", m, records)
		}
		return err
	})
}

func TestReplicaIsPromotedAsSoonAsItBecomesFit(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ spoil, mend func(*harness.Node) }{
		"its priority is raised from 0": {
			spoil: func(n *harness.Node) { n.Must("CONFIG", "SET", "replica-priority", 0) },
			mend:  func(n *harness.Node) { n.Must("CONFIG", "SET", "replica-priority", 100) },
		},
		"it thaws": {
			spoil: func(n *harness.Node) { n.Freeze() },
			mend:  func(n *harness.Node) { n.Thaw() },
		},
		"it restarts from its snapshot": {
			spoil: func(n *harness.Node) { n.Must("SAVE"); n.Kill() },
			mend:  func(n *harness.Node) { n.Start() },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{
				Nodes: 2, DownAfter: 2 * time.Second,
				MonitorConfig: harness.Lines{harness.All: {"sentinel failover-timeout mymaster 3600000"}},
			})
			old, replica := c.Nodes[0], c.Nodes[1]
			tc.spoil(replica)
			old.Kill()
			waitOutcome(t, c.Monitors[0], "refused")
			waitReport(t, "failover-blocked", replica.Addr().String(), c.Monitors[0])

			tc.mend(replica)
			c.WaitMaster(replica)
			expectKeys(t, c, someKeys)
		})
	}
}

func TestMissingOptionalRightsAreReportedAndStopNoFailover(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		config, rule, missing string
	}{
		"CONFIG is renamed": {config: "rename-command CONFIG hidden", missing: "CONFIG REWRITE"},
		"CLIENT is renamed": {config: "rename-command CLIENT hidden", missing: "CLIENT KILL"},
		"CONFIG is denied":  {rule: "-config", missing: "CONFIG REWRITE"},
		"CLIENT is denied":  {rule: "-client", missing: "CLIENT KILL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{NodeConfig: harness.Lines{harness.All: {tc.config}}}, func(c *harness.Cluster) {
				if tc.rule != "" {
					c.ChangeRights(tc.rule)
				}
			})
			for _, m := range c.Monitors {
				waitReport(t, "missing-right", tc.missing, m)
			}
			old := c.Master()
			old.Kill()
			master := c.WaitFailover(old)
			old.Start()
			expectKeys(t, c, someKeys)
			harness.Check(t, c.Names(master))
		})
	}
}

func TestEveryMonitorKeepsTheEvidenceOfAFailover(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{Nodes: 4, NodeConfig: harness.Lines{3: {"replica-priority 0"}}})
	old, behind, chosen, barred := c.Nodes[0], c.Nodes[1], c.Nodes[2], c.Nodes[3]
	var ids []string
	for _, m := range c.Monitors {
		ids = append(ids, m.ID())
	}
	behind.Must("CONFIG", "SET", "replica-priority", 200)
	leaveBehind(old, behind)
	old.Kill()
	c.WaitMaster(chosen)

	check := func(m *harness.Monitor) {
		t.Helper()
		op := waitOutcome(t, m, "promoted")
		if op.Kind != "failover" || op.From != old.Addr() || op.To != chosen.Addr() || !slices.Contains(ids, op.Driver) ||
			len(op.Votes) < c.Options.Quorum || op.Promoted.Before(op.Agreed) {
			t.Errorf("%s recorded %+v", m, op)
		}
		for _, vote := range op.Votes {
			if !slices.Contains(ids, vote.Monitor) || vote.Verdict == "" {
				t.Errorf("%s recorded the vote %+v", m, vote)
			}
			m.WaitLog(vote.Monitor + " says " + vote.Verdict)
		}
		candidates := map[status.Addr]status.Candidate{}
		for _, candidate := range op.Candidates {
			candidates[candidate.Node] = candidate
			m.WaitLog(candidate.Reason)
		}
		for n, why := range map[*harness.Node]string{old: "cannot be reached", behind: "behind", chosen: "chosen", barred: "priority is 0"} {
			if got := candidates[n.Addr()]; !strings.Contains(got.Reason, why) || got.ReplID == "" {
				t.Errorf("%s recorded %+v for %s, want its position and %q", m, got, n, why)
			}
		}
		if candidates[behind.Addr()].Offset >= candidates[chosen.Addr()].Offset {
			t.Errorf("%s recorded the positions %+v", m, op.Candidates)
		}
	}
	for _, m := range c.Monitors {
		check(m)
	}
	harness.Kill(c.Monitors...)
	harness.Start(c.Monitors...)
	check(c.Monitors[0])
}
