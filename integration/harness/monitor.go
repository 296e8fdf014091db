package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"slices"

	"github.com/picket-ha/picket/internal/sandbox"
	"github.com/picket-ha/picket/internal/status"
)

// Monitor is one Picket or Sentinel process.
type Monitor struct {
	*Process
	Kind Kind
	// Groups are those that the waits expect it to watch. A test that sends MONITOR or REMOVE updates them.
	Groups []*Group
}

// MonitorOptions describe a monitor that is added to a cluster.
type MonitorOptions struct {
	// Kind defaults to the cluster's.
	Kind Kind
	// Groups are those that its config names: all of them if nil, none if empty.
	Groups []*Group
	Config []string
	// Host defaults to the one with the monitor's index, counting removed monitors.
	Host *Host
}

// AddMonitor starts one more monitor.
func (c *Cluster) AddMonitor(options MonitorOptions) *Monitor {
	c.t.Helper()
	m := c.PrepareMonitor(options)
	m.Start()
	return m
}

// PrepareMonitor adds a monitor and does not start it. Its config names each group's first node,
// as a deployment's template would, until Group.Seed is changed.
func (c *Cluster) PrepareMonitor(options MonitorOptions) *Monitor {
	c.t.Helper()
	index := c.monitorsMade
	c.monitorsMade++
	m := &Monitor{Groups: options.Groups}
	if m.Groups == nil {
		m.Groups = slices.Clone(c.Groups)
	}
	var config []string
	if c.Options.MonitorPassword != "" {
		config = append(config, "requirepass "+c.Options.MonitorPassword)
	}
	for _, g := range m.Groups {
		config = append(config, g.MonitorConfig(g.Seed.Addr())...)
	}
	m.Process = c.newProcess(sandbox.Spec{
		Name:   fmt.Sprintf("monitor%d", index),
		Config: slices.Concat(config, c.Options.MonitorConfig.of(index), options.Config),
		// The race detector would otherwise hold up every exit for a second.
		Env: []string{"GORACE=atexit_sleep_ms=0"},
	}, c.hostFor(options.Host, index))
	m.Password = c.Options.MonitorPassword
	m.Become(cmp.Or(options.Kind, c.Options.Kind))

	c.mu.Lock()
	defer c.mu.Unlock()
	c.Monitors = append(c.Monitors, m)
	return m
}

// RemoveMonitor kills a monitor for good.
func (c *Cluster) RemoveMonitor(m *Monitor) {
	m.Kill()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Monitors = Except(c.Monitors, m)
}

// Become swaps the program of a monitor that is down. Its address and files stay.
func (m *Monitor) Become(kind Kind) {
	t := m.cluster.t
	t.Helper()
	m.Kind = kind
	switch kind {
	case Picket:
		m.Program, m.Args = Binary(t), nil
	case Sentinel:
		m.Program, m.Args = m.cluster.server, []string{"--sentinel"}
	default:
		t.Fatalf("unknown kind of monitor %q", kind)
	}
}

func ofKind(kind Kind, monitors []*Monitor) []*Monitor {
	return slices.DeleteFunc(slices.Clone(monitors), func(m *Monitor) bool { return m.Kind != kind })
}

// ID returns the monitor's myid.
func (m *Monitor) ID() string {
	m.cluster.t.Helper()
	id, err := m.Must("SENTINEL", "MYID").Text()
	Check(m.cluster.t, err)
	return id
}

// Lookup returns the node that the monitor names as the group's master.
func (m *Monitor) Lookup(g *Group) (*Node, error) {
	conn := m.connection(m.cluster.Dial, commandTimeout)
	defer conn.close()
	return g.lookUp(conn)
}

func (g *Group) lookUp(monitor *connection) (*Node, error) {
	reply, err := monitor.do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", g.Name).StringSlice()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", monitor.process, err)
	}
	if len(reply) == 2 {
		if n := g.NodeAt(net.JoinHostPort(reply[0], reply[1])); n != nil {
			return n, nil
		}
	}
	return nil, fmt.Errorf("%s names %v, which is no node of %s", monitor.process, reply, g.Name)
}

// Record is what a monitor says of one master, replica or peer, by Sentinel's field names.
type Record map[string]string

// Record returns the reply to SENTINEL MASTER.
func (m *Monitor) Record(g *Group) (Record, error) {
	fields, err := m.Do("SENTINEL", "MASTER", g.Name).Slice()
	return newRecord(fields), err
}

// Records returns the reply to SENTINEL REPLICAS or SENTINEL SENTINELS.
func (m *Monitor) Records(subcommand string, g *Group) ([]Record, error) {
	list, err := m.Do("SENTINEL", subcommand, g.Name).Slice()
	var records []Record
	for _, item := range list {
		fields, _ := item.([]any)
		records = append(records, newRecord(fields))
	}
	return records, err
}

func newRecord(fields []any) Record {
	record := make(Record)
	for i := 0; i+1 < len(fields); i += 2 {
		record[fmt.Sprint(fields[i])] = fmt.Sprint(fields[i+1])
	}
	return record
}

// Addr is the address in the record.
func (r Record) Addr() string { return net.JoinHostPort(r["ip"], r["port"]) }

// Status returns a Picket's reply to PICKET STATUS.
func (m *Monitor) Status() (status.Monitor, error) {
	var state status.Monitor
	text, err := m.Do("PICKET", "STATUS").Text()
	if err != nil {
		return state, fmt.Errorf("%s: %w", m, err)
	}
	err = json.Unmarshal([]byte(text), &state)
	return state, err
}

// GroupStatus returns one group from Status.
func (m *Monitor) GroupStatus(g *Group) (*status.Group, error) {
	state, err := m.Status()
	if err != nil {
		return nil, err
	}
	for _, group := range state.Groups {
		if group.Name == g.Name {
			return group, nil
		}
	}
	return nil, fmt.Errorf("%s does not watch %s", m, g.Name)
}

// WaitProblem waits until a Picket reports a problem with the code, of its own or of any group.
func (m *Monitor) WaitProblem(code string) status.Problem {
	m.cluster.t.Helper()
	var found status.Problem
	Eventually(m.cluster.t, fmt.Sprintf("%s to report %s", m, code), func() error {
		state, err := m.Status()
		if err != nil {
			return err
		}
		problems := state.Problems
		for _, group := range state.Groups {
			problems = append(problems, group.Problems...)
		}
		at := slices.IndexFunc(problems, func(p status.Problem) bool { return p.Code == code })
		if at < 0 {
			return fmt.Errorf("it reports %+v", problems)
		}
		found = problems[at]
		return nil
	})
	return found
}
