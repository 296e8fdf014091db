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

// The safety tests fill the master with someKeys, and later with allKeys, which a node that is behind lacks.
const (
	someKeys = 100
	allKeys  = 400
)

// lazySync makes a master wait before it starts a full sync, as it does by default from Redis 7.0.
var lazySync = []string{"repl-diskless-sync yes", "repl-diskless-sync-delay 5"}

// newFilled starts a cluster whose nodes all hold someKeys. Setup may change the nodes before any monitor runs.
func newFilled(t *testing.T, options harness.Options, setup ...func(*harness.Cluster)) *harness.Cluster {
	t.Helper()
	c := harness.Prepare(t, options)
	c.Nodes[0].Fill(someKeys)
	c.WaitReplicated(c.Nodes[0])
	for _, f := range setup {
		f(c)
	}
	harness.Start(c.Monitors...)
	c.WaitReady()
	return c
}

// breakLink cuts a replica off from its master alone, by giving it an account that only the other nodes know.
func breakLink(master, replica *harness.Node) {
	for _, n := range harness.Up(harness.Except(master.Group.Nodes, master)) {
		n.Must("ACL", "SETUSER", "detour", "on", ">"+harness.AdminPassword, "+@all")
	}
	replica.Must("CONFIG", "SET", "masteruser", "detour")
	replica.Must("CLIENT", "KILL", "TYPE", "master")
}

// leaveBehind gives allKeys to every node but one replica.
func leaveBehind(master, replica *harness.Node) {
	breakLink(master, replica)
	master.Fill(allKeys)
	master.Group.WaitReplicated(master, harness.Up(harness.Except(master.Group.Nodes, master, replica))...)
}

// expectKeys waits for the group to converge, and checks that every node that is up has the keys.
func expectKeys(t *testing.T, c *harness.Cluster, count int) *harness.Node {
	t.Helper()
	master := c.WaitConverged()
	c.WaitReplicated(master)
	for _, n := range harness.Up(c.Nodes) {
		if missing := n.Missing(count); missing > 0 {
			t.Errorf("with %s as the master, %s lacks %d of %d keys", master, n, missing, count)
		}
	}
	return master
}

func expectNothingLost(t *testing.T, w *harness.Writer, master *harness.Node) {
	t.Helper()
	if lost := w.Lost(master); len(lost) > 0 {
		t.Errorf("%s lacks %d of %d acknowledged writes, from %+v on", master, len(lost), len(w.Ledger()), lost[0])
	}
}

func countFullSyncs(nodes []*harness.Node) (count int64) {
	for _, n := range nodes {
		count += n.Counter("sync_full")
	}
	return count
}

// expectNoPromotion fails if any of the nodes is a master at any time in the period.
func expectNoPromotion(t *testing.T, period time.Duration, nodes ...*harness.Node) {
	t.Helper()
	harness.Consistently(t, period, "no promotion", func() error {
		for _, n := range nodes {
			if n.IsMaster() == nil {
				return fmt.Errorf("%s is a master", n)
			}
		}
		return nil
	})
}

// expectNoOperation fails if any monitor knows of a failover, even one that was begun and undone.
func expectNoOperation(t *testing.T, c *harness.Cluster) {
	t.Helper()
	for _, m := range c.Monitors {
		group, err := m.GroupStatus(c.Group)
		harness.Check(t, err)
		if len(group.History) > 0 {
			t.Errorf("%s has the history %+v", m, group.History)
		}
	}
}

// waitOutcome waits until the latest operation in a monitor's history has ended with the outcome.
func waitOutcome(t *testing.T, m *harness.Monitor, outcome string) (op status.Operation) {
	t.Helper()
	harness.Eventually(t, "an operation that ends as "+outcome, func() error {
		group, err := m.GroupStatus(m.Groups[0])
		if err != nil {
			return err
		}
		if len(group.History) > 0 {
			op = group.History[len(group.History)-1]
		}
		if op.Outcome != outcome || op.Ended.IsZero() {
			return fmt.Errorf("the history of %s is %+v", m, group.History)
		}
		return nil
	})
	return op
}

// waitReport waits until one of the monitors reports a problem with the code, whose node or detail has the text.
func waitReport(t *testing.T, code, text string, monitors ...*harness.Monitor) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("a report of %s with %q", code, text), func() error {
		var problems []status.Problem
		for _, m := range monitors {
			group, err := m.GroupStatus(m.Groups[0])
			if err != nil {
				return err
			}
			problems = append(problems, group.Problems...)
		}
		if !slices.ContainsFunc(problems, func(p status.Problem) bool {
			return p.Code == code && strings.Contains(p.Node.String()+" "+p.Detail, text)
		}) {
			return fmt.Errorf("the problems are %+v", problems)
		}
		return nil
	})
}

// waitListed waits until every monitor lists the addresses among the replicas.
func waitListed(t *testing.T, c *harness.Cluster, addrs ...status.Addr) {
	t.Helper()
	for _, m := range c.Monitors {
		harness.Eventually(t, m.String()+" to be ready and know every replica", func() error {
			group, err := m.GroupStatus(c.Group)
			if err != nil {
				return err
			}
			for _, addr := range addrs {
				if !slices.ContainsFunc(group.Replicas, func(n status.Node) bool { return n.Addr == addr && n.RunID != "" }) {
					return fmt.Errorf("it has not read %s", addr)
				}
			}
			if !group.Ready {
				return fmt.Errorf("its problems are %+v", group.Problems)
			}
			return nil
		})
	}
}

func waitInfo(t *testing.T, n *harness.Node, field, want string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s:%s on %s", field, want, n), func() error {
		info, err := n.Info()
		if err == nil && info[field] != want {
			return fmt.Errorf("it is %q", info[field])
		}
		return err
	})
}

func expectFailoverRefused(t *testing.T, m *harness.Monitor, why string) {
	t.Helper()
	err := m.Do("SENTINEL", "FAILOVER", "mymaster").Err()
	if err == nil || !strings.HasPrefix(err.Error(), "NOGOODSLAVE") || !strings.Contains(err.Error()+m.Log(), why) {
		t.Fatalf("SENTINEL FAILOVER: %v, want NOGOODSLAVE, and %q in the reply or the log", err, why)
	}
}

func atLeastInInfo(n *harness.Node, field string, want int64) error {
	if got := n.Counter(field); got < want {
		return fmt.Errorf("%s has %s:%d, not yet %d", n, field, got, want)
	}
	return nil
}
