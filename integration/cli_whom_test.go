package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

const parkingArguments = "--replicaof 127.0.0.1 0\n"

func TestCLIWhomBootsAGroupAndRestartsItWhole(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Kind: harness.Picket, NodeConfig: harness.Lines{harness.All: {"appendonly yes", "appendfsync always"}}})
	picket := newCLI(t, c)
	boot := func(n *harness.Node) string {
		t.Helper()
		result := picket.run("whom mymaster " + n.Addr().String())
		if result.code != 0 {
			t.Fatalf("whom failed: %+v", result)
		}
		n.Args = strings.Fields(result.stdout)
		n.Start()
		return result.stdout
	}
	bootParked := func(nodes ...*harness.Node) {
		t.Helper()
		for _, n := range nodes {
			if arguments := boot(n); arguments != parkingArguments {
				t.Fatalf("%s should park, and got %s", n, arguments)
			}
		}
	}

	harness.Kill(c.Nodes...)
	for _, n := range c.Nodes {
		n.Wipe()
	}
	for _, m := range c.Monitors {
		for _, n := range c.Nodes[1:] {
			m.AppendConfig(fmt.Sprintf("sentinel known-replica mymaster %s %d", n.Addr().Host, n.Addr().Port))
		}
	}
	bootParked(c.Nodes...)
	harness.Start(c.Monitors...)
	c.WaitReady()

	old := c.Master()
	old.Kill()
	master := c.WaitFailover(old)
	follow := fmt.Sprintf("--replicaof 127.0.0.1 %d", master.Addr().Port)
	picket.await("whom mymaster "+old.Addr().String(), 0, follow)
	boot(old)
	c.WaitReady()
	master.Fill(100)
	c.WaitReplicated(master)

	harness.Kill(c.Monitors...)
	harness.Kill(c.Nodes...)
	harness.Start(c.Monitors...)
	bootParked(append(harness.Except(c.Nodes, master), master)...)
	c.WaitReady()
	for _, n := range c.Nodes {
		if missing := n.Missing(100); missing > 0 {
			t.Errorf("%s lacks %d keys", n, missing)
		}
	}
}
