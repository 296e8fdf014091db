package harness

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/picket-ha/picket/internal/sandbox"
	"github.com/picket-ha/picket/internal/status"
)

// Node is one server of a group.
type Node struct {
	*Process
	Group *Group
}

// NodeOptions describe a node that is added to a group.
type NodeOptions struct {
	// Follows is its master. With none it starts as a master.
	Follows *Node
	Config  []string
	// Server is the path of its program; the default is the cluster's.
	Server string
	// Host defaults to the one with the node's index.
	Host *Host
}

// AddNode starts one more node.
func (g *Group) AddNode(options NodeOptions) *Node {
	c, index := g.cluster, len(g.Nodes)
	c.t.Helper()
	var master status.Addr
	if options.Follows != nil {
		master = options.Follows.Addr()
	}
	spec := sandbox.Spec{
		Name:    fmt.Sprintf("%s-node%d", g.Name, index),
		Program: cmp.Or(options.Server, c.server),
		Config: slices.Concat(sandbox.NodeConfig(master), c.Options.Auth.nodeConfig(),
			c.Options.NodeConfig.of(index), options.Config),
	}
	n := &Node{Process: c.newProcess(spec, c.hostFor(options.Host, index)), Group: g}
	n.User, n.Password = c.Options.Auth.Admin()
	n.Start()
	c.mu.Lock()
	defer c.mu.Unlock()
	g.Nodes = append(g.Nodes, n)
	return n
}

// IsMaster returns nil if the node says that it is a master.
func (n *Node) IsMaster() error {
	info, err := n.Info()
	if err == nil && info["role"] != "master" {
		return fmt.Errorf("%s is a replica of %s", n, masterIn(info))
	}
	return err
}

// Follows returns nil if the node is a replica of master and its link is up.
func (n *Node) Follows(master *Node) error {
	info, err := n.Info()
	switch {
	case err != nil:
		return err
	case info["role"] == "master":
		return fmt.Errorf("%s is a master", n)
	case masterIn(info) != master.Addr().String():
		return fmt.Errorf("%s follows %s, not %s", n, masterIn(info), master)
	case info["master_link_status"] != "up":
		return fmt.Errorf("%s has no link to %s", n, master)
	}
	return nil
}

func masterIn(info map[string]string) string {
	return net.JoinHostPort(info["master_host"], info["master_port"])
}

// Counter returns a number from INFO, such as sync_full or master_repl_offset.
func (n *Node) Counter(field string) int64 {
	n.cluster.t.Helper()
	var value int64
	Eventually(n.cluster.t, field+" in INFO", func() error {
		info, err := n.Info()
		if err == nil {
			value, err = strconv.ParseInt(info[field], 10, 64)
		}
		return err
	})
	return value
}

// Fill sets the keys key:0 to key:count-1.
func (n *Node) Fill(count int) {
	n.cluster.t.Helper()
	args := []any{"MSET"}
	for i := range count {
		args = append(args, "key:"+strconv.Itoa(i), i)
	}
	n.Must(args...)
}

// Missing returns how many of the keys from Fill(count) the node lacks.
func (n *Node) Missing(count int) int {
	n.cluster.t.Helper()
	args := []any{"EXISTS"}
	for i := range count {
		args = append(args, "key:"+strconv.Itoa(i))
	}
	present, err := n.Must(args...).Int()
	Check(n.cluster.t, err)
	return count - present
}
