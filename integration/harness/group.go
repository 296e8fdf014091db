package harness

import (
	"errors"
	"fmt"
	"slices"

	"github.com/picket-ha/picket/internal/status"
)

// Group is a master and its replicas. Its waits concern only the processes that are up,
// and see through cuts: during one, name the monitors that should know.
type Group struct {
	Name  string
	Nodes []*Node
	// Seed is the node that the config of a new monitor names. At first it is Nodes[0].
	Seed *Node

	cluster *Cluster
}

// AddGroup starts the nodes of one more group. Only monitors that are added later watch it.
func (c *Cluster) AddGroup(name string) *Group {
	c.t.Helper()
	g := &Group{Name: name, cluster: c}
	g.Seed = g.AddNode(NodeOptions{})
	for range c.Options.Nodes - 1 {
		g.AddNode(NodeOptions{Follows: g.Seed})
	}
	c.Groups = append(c.Groups, g)
	return g
}

// MonitorConfig returns the lines that make a monitor watch the group, starting from the address.
func (g *Group) MonitorConfig(master status.Addr) []string {
	options := g.cluster.Options
	return append([]string{
		fmt.Sprintf("sentinel monitor %s %s %d %d", g.Name, master.Host, master.Port, options.Quorum),
		fmt.Sprintf("sentinel down-after-milliseconds %s %d", g.Name, options.DownAfter.Milliseconds()),
	}, options.Auth.monitorConfig(g.Name)...)
}

// NodeAt returns the node at host:port, or nil.
func (g *Group) NodeAt(addr string) *Node {
	g.cluster.mu.Lock()
	defer g.cluster.mu.Unlock()
	for _, n := range g.Nodes {
		if n.Addr().String() == addr {
			return n
		}
	}
	return nil
}

// Watchers returns the group's monitors, running or not.
func (g *Group) Watchers() []*Monitor {
	return slices.DeleteFunc(g.cluster.monitors(), func(m *Monitor) bool { return !slices.Contains(m.Groups, g) })
}

// Agreed returns the node that all the monitors name, if it is up and says that it is a master.
// Without arguments it asks every watcher that is up, as do the methods built on it.
func (g *Group) Agreed(monitors ...*Monitor) (*Node, error) {
	if len(monitors) == 0 {
		monitors = Up(g.Watchers())
	}
	var master *Node
	for _, m := range monitors {
		named, err := m.Lookup(g)
		if err != nil {
			return nil, err
		}
		if master != nil && named != master {
			return nil, fmt.Errorf("%s names %s, but %s names %s", monitors[0], master, m, named)
		}
		master = named
	}
	if master == nil {
		return nil, errors.New("no monitor is up")
	}
	if !master.Up() {
		return nil, fmt.Errorf("the monitors name %s, which is not up", master)
	}
	return master, master.IsMaster()
}

// Master waits until the monitors agree on a working master, and returns it.
func (g *Group) Master(monitors ...*Monitor) *Node {
	g.cluster.t.Helper()
	return g.WaitFailover(nil, monitors...)
}

// WaitFailover waits until the monitors agree on a working master other than old, and returns it.
func (g *Group) WaitFailover(old *Node, monitors ...*Monitor) *Node {
	g.cluster.t.Helper()
	var master *Node
	Eventually(g.cluster.t, "a master of "+g.Name, func() (err error) {
		if master, err = g.Agreed(monitors...); err == nil && master == old {
			return fmt.Errorf("the master is still %s", old)
		}
		return err
	})
	return master
}

// Names returns nil if the monitors agree that want is the master, and it works.
func (g *Group) Names(want *Node, monitors ...*Monitor) error {
	master, err := g.Agreed(monitors...)
	if err == nil && master != want {
		return fmt.Errorf("the master is %s, not %s", master, want)
	}
	return err
}

// WaitMaster waits until the monitors agree that want is the master.
func (g *Group) WaitMaster(want *Node, monitors ...*Monitor) {
	g.cluster.t.Helper()
	Eventually(g.cluster.t, "the master of "+g.Name, func() error { return g.Names(want, monitors...) })
}

// Converged returns the agreed master, if every other node that is up follows it.
func (g *Group) Converged() (*Node, error) {
	master, err := g.Agreed()
	if err != nil {
		return nil, err
	}
	for _, n := range Up(Except(g.Nodes, master)) {
		if err := n.Follows(master); err != nil {
			return nil, err
		}
	}
	return master, nil
}

// WaitConverged waits for Converged, and returns the master.
func (g *Group) WaitConverged() *Node {
	g.cluster.t.Helper()
	var master *Node
	Eventually(g.cluster.t, g.Name+" to converge", func() (err error) {
		master, err = g.Converged()
		return err
	})
	return master
}

// WaitReplicated waits until the replicas have all that master holds now.
// Without replicas it waits for every other node that is up.
func (g *Group) WaitReplicated(master *Node, replicas ...*Node) {
	t := g.cluster.t
	t.Helper()
	if len(replicas) == 0 {
		replicas = Up(Except(g.Nodes, master))
	}
	for _, n := range replicas {
		Eventually(t, "a replication link", func() error { return n.Follows(master) })
	}
	// A link is up before the stream flows. A message proves that it does, and leaves no key.
	master.Must("PUBLISH", "harness", "replicated?")
	want := master.Counter("master_repl_offset")
	for _, n := range replicas {
		Eventually(t, "replication", func() error {
			if offset := n.Counter("slave_repl_offset"); offset < want {
				return fmt.Errorf("%s is at offset %d of %d", n, offset, want)
			}
			return nil
		})
	}
}
