//go:build netns

package harness_test

import (
	"context"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func TestCutsSeparateOnlyWhatTheyName(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Hosts: true, Monitors: harness.None})
	// expect takes one letter for each host's clients dialing each node: y if they connect.
	expect := func(step string, want ...string) {
		t.Helper()
		for h, host := range c.Hosts {
			for n, node := range c.Nodes {
				connects, limit := want[h][n] == 'y', 100*time.Millisecond
				if connects {
					limit = harness.Patience
				}
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				conn, err := host.Dial(ctx, "tcp", node.Addr().String())
				cancel()
				if err == nil {
					conn.Close()
				}
				if connects != (err == nil) {
					t.Errorf("%s: host %d dialing node %d: %v", step, h, n, err)
				}
				node.Must("PING") // the observer always gets through
			}
		}
		c.Heal()
	}
	c.Isolate(c.Hosts[0])
	expect("isolated host", "y--", "-yy", "-yy")
	c.Isolate(c.Nodes[1])
	expect("isolated process", "y-y", "y-y", "y-y")
	c.CutDials(c.Hosts[0], c.Hosts[2])
	expect("dials one way", "yy-", "yyy", "yyy")
	c.CutOneWay(c.Hosts[0], c.Hosts[2])
	expect("packets one way", "yy-", "yyy", "-yy")
	expect("healed", "yyy", "yyy", "yyy")
}
