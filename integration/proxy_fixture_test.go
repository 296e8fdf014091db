package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

// lone is one open server and no monitor.
var lone = harness.Options{Nodes: 1, Monitors: harness.None, Auth: harness.NoAuth}

// oneMonitor is enough to fail over, and costs a third as much.
var oneMonitor = harness.Options{Monitors: 1, Quorum: 1}

func withConfig(lines ...string) harness.ProxyOptions { return harness.ProxyOptions{Config: lines} }

func loneProxy(t *testing.T, lines ...string) (*harness.Node, *harness.Proxy) {
	t.Helper()
	c := harness.New(t, lone)
	return c.Nodes[0], c.StartProxy(withConfig(lines...))
}

// waitProxyInfo waits until INFO has the text. That works while the master is down.
func waitProxyInfo(t *testing.T, conn *harness.Plain, text string) {
	t.Helper()
	harness.Eventually(t, "the proxy's INFO", func() error {
		if info := conn.Ask("INFO proxy"); !strings.Contains(info, text) {
			return fmt.Errorf("no %q in %s", text, info)
		}
		return nil
	})
}

func waitAnswer(t *testing.T, conn *harness.Plain, command, prefix string) {
	t.Helper()
	harness.Eventually(t, command+" to give "+prefix, func() error {
		if reply := conn.Ask(command); !strings.HasPrefix(reply, prefix) {
			return fmt.Errorf("got %.200q", reply)
		}
		return nil
	})
}

func expectHangUp(t *testing.T, conn *harness.Plain) {
	t.Helper()
	if reply, err := conn.Next(); err == nil || strings.Contains(err.Error(), "timeout") {
		t.Fatalf("got %.100q, %v; want the connection closed", reply, err)
	}
}

// switchOverAndSettle returns the new master once the group could switch again.
func switchOverAndSettle(c *harness.Cluster) *harness.Node {
	old := c.Master()
	c.Monitors[0].Must("SENTINEL", "FAILOVER", c.Name)
	master := c.WaitFailover(old)
	c.WaitReady()
	return master
}

// expectFlawless fails unless every write was acknowledged, and is there once and in order.
func expectFlawless(t *testing.T, w *harness.PlainWriter, master *harness.Node) {
	t.Helper()
	if audit := w.Audit(master); len(audit.Errors)+len(audit.Lost)+len(audit.Wrong) > 0 {
		t.Errorf("of %d writes, %d are lost; errors: %.600s; wrong: %.600s",
			len(audit.Ledger), len(audit.Lost), fmt.Sprint(audit.Errors), fmt.Sprint(audit.Wrong))
	}
}

// countCalls returns how often a node has run a command.
func countCalls(t *testing.T, n *harness.Node, command string) (calls int) {
	t.Helper()
	if _, rest, found := strings.Cut(n.Must("INFO", "commandstats").String(), "cmdstat_"+command+":calls="); found {
		_, err := fmt.Sscanf(rest, "%d", &calls)
		harness.Check(t, err)
	}
	return calls
}
