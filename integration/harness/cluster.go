package harness

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/picket-ha/picket/internal/sandbox"
)

// Cluster is groups of nodes and the monitors that watch them. All of it goes when the test ends.
type Cluster struct {
	// Group is the first group, so that a test with only one can say c.Master().
	*Group
	Groups []*Group
	// Monitors holds those that were added and not removed, running or not.
	Monitors []*Monitor
	// Hosts is empty unless Options.Hosts is set.
	Hosts   []*Host
	Options Options
	Sandbox *sandbox.Sandbox

	t            T
	server       string
	network      *network // nil on loopback
	monitorsMade int
	clientTLS    atomic.Pointer[tls.Config]

	// mu lets writers read Monitors and a group's Nodes while the test changes them.
	mu sync.Mutex
}

// New starts a cluster and waits until it is able to fail over.
func New(t T, options Options) *Cluster {
	t.Helper()
	c := Prepare(t, options)
	Start(c.Monitors...)
	c.WaitReady()
	return c
}

// Prepare starts the nodes and waits until they replicate. The monitors get their files, but do not start.
func Prepare(t T, options Options) *Cluster {
	t.Helper()
	server, err := sandbox.FindServer()
	Check(t, err)
	box, err := sandbox.New()
	Check(t, err)
	c := &Cluster{Options: options.withDefaults(), Sandbox: box, t: t, server: server}
	t.Cleanup(c.close)
	if options.TLS != nil {
		c.Present(options.TLS)
	}
	if options.Hosts {
		c.network, err = newNetwork()
		Check(t, err)
	}

	c.Group = c.AddGroup("mymaster")
	for i := 1; i < c.Options.Groups; i++ {
		c.AddGroup(fmt.Sprintf("group%d", i))
	}
	for _, g := range c.Groups {
		g.WaitReplicated(g.Nodes[0])
	}
	for i := range c.Options.Monitors {
		var kind Kind
		if options.Kinds != nil {
			kind = options.Kinds[i]
		}
		c.PrepareMonitor(MonitorOptions{Kind: kind})
	}
	return c
}

// Dial connects as an observer, whom no cut affects. It fits go-redis's Dialer option.
func (c *Cluster) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if c.network != nil {
		return c.network.hub.dial(ctx, network, addr)
	}
	if config := c.clientTLS.Load(); config != nil {
		return (&tls.Dialer{Config: config}).DialContext(ctx, network, addr)
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// WaitReady waits until every group is whole and able to fail over. See Group.Ready.
func (c *Cluster) WaitReady() {
	c.t.Helper()
	for _, g := range c.Groups {
		g.WaitReady()
	}
}

// Leader waits until the Pickets that are up agree on a Raft leader that is up, and returns it.
func (c *Cluster) Leader() *Monitor {
	c.t.Helper()
	var leader *Monitor
	Eventually(c.t, "a Raft leader", func() error {
		var named string
		leader = nil
		for _, m := range Up(ofKind(Picket, c.Monitors)) {
			state, err := m.Status()
			if err != nil {
				return err
			}
			if named = cmp.Or(named, state.Cluster.Leader); named != state.Cluster.Leader || named == "" {
				return fmt.Errorf("%s follows %q, not %q", m, state.Cluster.Leader, named)
			}
			if state.ID == named {
				leader = m
			}
		}
		if leader == nil {
			return fmt.Errorf("the leader %q is not up", named)
		}
		return nil
	})
	return leader
}

// MonitorAddrs returns the monitors' addresses, as a client's settings list them.
func (c *Cluster) MonitorAddrs() []string {
	var addrs []string
	for _, m := range c.monitors() {
		addrs = append(addrs, m.Addr().String())
	}
	return addrs
}

func (c *Cluster) monitors() []*Monitor {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.Monitors)
}

// crashReport matches the start of what the Go runtime prints for a race, a panic or a deadlock.
var crashReport = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )`)

func (c *Cluster) close() {
	processes := c.Sandbox.Processes()
	// Frozen first, or the monitors would log a failover of the nodes that die before them.
	for _, p := range processes {
		p.Freeze()
	}
	sandbox.Kill(processes...)
	for _, p := range processes {
		log := p.Log()
		if at := crashReport.FindStringIndex(log); at != nil {
			c.t.Errorf("%s raced or panicked:\n%.8000s", p.Name, log[at[0]:])
		}
	}
	if c.t.Failed() {
		for _, p := range processes {
			c.t.Logf("==== %s at %s\n%s", p.Name, p.Addr(), logTail(p.Log()))
		}
	}
	if err := c.Sandbox.Close(); err != nil {
		c.t.Errorf("%v", err)
	}
	if c.network != nil {
		c.network.close()
	}
}

// retryNoise matches what a server logs several times a second while it is parked or its master is dead.
var retryNoise = regexp.MustCompile(`Connecting to (MASTER|PRIMARY)|REPLICA sync started|Error condition on socket for SYNC`)

func logTail(log string) string {
	const limit = 150
	lines := slices.DeleteFunc(strings.Split(log, "\n"), retryNoise.MatchString)
	if extra := len(lines) - limit; extra > 0 {
		return fmt.Sprintf("(%d earlier lines)\n%s", extra, strings.Join(lines[extra:], "\n"))
	}
	return strings.Join(lines, "\n")
}
