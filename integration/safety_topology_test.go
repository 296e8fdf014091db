package integration

import (
	"fmt"
	"io"
	"net"
	"regexp"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/sandbox"
	"github.com/picket-ha/picket/internal/status"
)

func pointAt(n, master *harness.Node) { n.Must("REPLICAOF", master.Addr().Host, master.Addr().Port) }

func TestLoopEndsInOneMasterWithTheBestData(t *testing.T) {
	t.Parallel()
	for name, loop := range map[string]func(master, behind, fresh *harness.Node){
		"the master follows its replica": func(master, behind, _ *harness.Node) { pointAt(master, behind) },
		"the master follows itself":      func(master, _, _ *harness.Node) { pointAt(master, master) },
		"all three form a ring": func(master, behind, fresh *harness.Node) {
			pointAt(fresh, behind)
			pointAt(master, fresh)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{})
			master, behind := c.Nodes[0], c.Nodes[1]
			leaveBehind(master, behind)
			loop(master, behind, c.Nodes[2])
			behind.Must("CONFIG", "SET", "masteruser", harness.AdminUser)
			expectKeys(t, c, allKeys)
		})
	}
}

func TestChainThatLosesItsMiddleIsMended(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Nodes: 2})
	master, middle := c.Nodes[0], c.Nodes[1]
	end := c.AddNode(harness.NodeOptions{Follows: middle})
	harness.Start(c.Monitors...)
	waitListed(t, c, middle.Addr(), end.Addr())

	middle.Kill()
	master.Fill(allKeys)
	expectKeys(t, c, allKeys)
	harness.Check(t, c.Names(master))
}

func TestNodeWithTwoAddressesCountsOnce(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{NodeConfig: harness.Lines{1: {"replica-priority 1"}}})
	old := c.Nodes[0]
	old.Fill(someKeys)
	c.WaitReplicated(old)
	for _, n := range []*harness.Node{old, c.Nodes[2]} {
		alias := secondAddress(t, n, func([]byte) {})
		for _, m := range c.Monitors {
			m.AppendConfig(fmt.Sprintf("sentinel known-replica mymaster %s %d", alias.Host, alias.Port))
		}
	}
	harness.Start(c.Monitors...)
	waitListed(t, c, c.Nodes[1].Addr())
	for _, m := range c.Monitors {
		harness.Eventually(t, "each replica to be listed once", func() error {
			records, err := m.Records("REPLICAS", c.Group)
			if err == nil && len(records) != 2 {
				return fmt.Errorf("%s lists %v", m, records)
			}
			return err
		})
	}

	// If the master were taken for a replica that acts as a master, it would be told to follow itself.
	expectLeftAlone(t, c, c.Options.DownAfter)
	old.Kill()
	c.WaitMaster(c.Nodes[1])
	old.Start()
	expectKeys(t, c, someKeys)
}

var serverVersion = regexp.MustCompile(`(redis|valkey)_version:\d\.\d`)

// A server cannot load the snapshot of a newer one. One program plays both here: the monitors
// reach the upgraded replicas at an address where their replies name a later version.
func TestOldestOfEquallyFreshReplicasIsPromoted(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Nodes: 5})
	old, oldest := c.Nodes[0], c.Nodes[3]
	addrs := []status.Addr{oldest.Addr()}
	for _, n := range harness.Except(c.Nodes, old, oldest) {
		upgraded := secondAddress(t, n, func(reply []byte) {
			for _, at := range serverVersion.FindAllIndex(reply, -1) {
				copy(reply[at[1]-len("9.9"):], "9.9")
			}
		})
		addrs = append(addrs, upgraded)
		n.Kill()
		n.AppendConfig(fmt.Sprintf("replica-announce-port %d", upgraded.Port))
		n.Start()
	}
	old.Fill(someKeys)
	c.WaitReplicated(old)
	harness.Start(c.Monitors...)
	waitListed(t, c, addrs...)

	old.Kill()
	c.WaitMaster(oldest)
	expectKeys(t, c, someKeys)
}

// secondAddress forwards a new port to the node, as address translation would. Edit may change replies in place.
func secondAddress(t *testing.T, n *harness.Node, edit func(reply []byte)) status.Addr {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(sandbox.Loopback, "0"))
	harness.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forwardTo(n, client, edit)
		}
	}()
	return status.Addr{Host: sandbox.Loopback, Port: listener.Addr().(*net.TCPAddr).Port}
}

func forwardTo(n *harness.Node, client net.Conn, edit func([]byte)) {
	defer client.Close()
	server, err := net.Dial("tcp", n.Addr().String())
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // either side may hang up
	}()
	buffer := make([]byte, 64<<10)
	for err == nil {
		var size int
		if size, err = server.Read(buffer); err == nil {
			edit(buffer[:size])
			_, err = client.Write(buffer[:size])
		}
	}
}
