package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

// waitShares waits until twelve reads are spread over the nodes as wanted.
func waitShares(t *testing.T, c *harness.Cluster, conn *harness.Plain, command, key string, want ...int) {
	t.Helper()
	harness.Eventually(t, "reads to be spread", func() error {
		got := make([]int, len(c.Nodes))
		tally := func(sign int) {
			for i, n := range c.Nodes {
				if n.Up() {
					got[i] += sign * countCalls(t, n, command)
				}
			}
		}
		tally(-1)
		for range 12 {
			if reply := conn.Ask(command + " " + key); reply[0] == '-' {
				t.Fatalf("a read got %s", reply)
			}
		}
		if tally(1); !slices.Equal(got, want) {
			return fmt.Errorf("%s %s went to %v, want %v", command, key, got, want)
		}
		return nil
	})
}

func TestProxyBalancesReads(t *testing.T) {
	t.Parallel()
	c := harness.New(t, oneMonitor)
	p, second, third := c.StartProxy(harness.ProxyOptions{}), c.Nodes[1].Addr(), c.Nodes[2].Addr()
	conn := p.LogIn()
	waitShares(t, c, conn, "get", "k", 12, 0, 0)

	p.Reload(withConfig("reads: weighted", fmt.Sprintf("weights: {master: 1, %q: 3, %q: 2}", second, third)))
	waitShares(t, c, conn, "get", "k", 2, 6, 4)

	p.Reload(withConfig("reads: least-load", "classes:", "- {name: urgent, prefixes: ['pay:'], reads: master}",
		fmt.Sprintf("- {name: bulk, commands: [HGETALL], nodes: [%q]}", third)))
	waitShares(t, c, conn, "get", "pay:1", 12, 0, 0)
	waitShares(t, c, conn, "hgetall", "h", 0, 0, 12)
	waitShares(t, c, conn, "get", "k", 0, 12, 0)

	p.Reload(withConfig("reads: round-robin", "max-lag: 500"))
	waitShares(t, c, conn, "get", "k", 0, 6, 6)
	waitShares(t, c, conn, "hscan", "h 0", 12, 0, 0)

	// A replica that applies nothing still answers, with old data.
	c.Nodes[1].Must("CLIENT", "PAUSE", 120_000, "WRITE")
	for i := range 20 {
		conn.Expect(fmt.Sprint("SET k ", 10+i), "+OK")
		conn.Expect("GET k", fmt.Sprint("$2 ", 10+i))
	}
	other := p.LogIn()
	waitShares(t, c, other, "get", "k", 0, 0, 12)
	waitShares(t, c, conn, "get", "k", 0, 0, 12)

	c.Nodes[2].Freeze()
	other.Expect("GET k", "$2 29")
	waitShares(t, c, other, "get", "k", 12, 0, 0)
}
