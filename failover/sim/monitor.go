package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/picket-ha/picket/failover"
)

const group = "g"

// monitor is a seat, with the files that outlive a process.
type monitor struct {
	place
	w      *world
	memory failover.Seed
	// clock is its time when the world began. No two monitors agree on it.
	clock time.Time
	// blind is set while it has the wrong password.
	blind bool
	// announced is the highest epoch that it has given a client.
	announced         uint64
	steppedAt, wakeAt time.Duration
	// incarnation is nil while it is dead.
	*incarnation
}

// incarnation is one process of a monitor.
type incarnation struct {
	supervisor *failover.Supervisor
	routes     [maxServers]route
	membership
	// held is what came due while it was frozen.
	held []func()
	// burst counts its steps since burstAt.
	burst   int
	burstAt time.Duration
}

func (w *world) newMonitor(i int) *monitor {
	m := &monitor{place: place{name: fmt.Sprint("m", i+1), index: i}, w: w}
	m.clock = time.Unix(1e9, 0).Add(w.between(0, time.Hour))
	m.memory = failover.Seed{Master: w.servers[0].addr, Peers: map[string]failover.Addr{}}
	for j := range w.monitors {
		name := fmt.Sprint("m", j+1)
		m.memory.Peers[name] = monitorAddr(name)
	}
	return m
}

func monitorAddr(name string) failover.Addr { return failover.Addr{Host: name, Port: 26379} }

func (m *monitor) running() bool { return m.incarnation != nil && !m.frozen }

func (m *monitor) start() {
	w := m.w
	m.incarnation = &incarnation{supervisor: failover.New(m.name, group, w.settings, m.memory, m.clock.Add(w.now))}
	for i, s := range w.servers {
		m.routes[i] = route{up: w.pipe(&m.place, &s.place), down: w.pipe(&s.place, &m.place)}
	}
	m.tellCluster()
}

// input hands the supervisor one input, and carries out what it decides.
func (m *monitor) input(give func(*failover.Supervisor)) {
	s := m.supervisor
	s.Advance(m.clock.Add(m.w.now))
	give(s)
	actions, wake := s.Step()
	m.steppedAt, m.wakeAt = m.w.now, wake.Sub(m.clock)
	m.w.steps++
	m.w.checkPace(m)
	m.carryOut(actions)
}

// do runs something in the current process: now, or when it thaws.
func (m *monitor) do(process *incarnation, run func()) {
	switch {
	case m.incarnation != process || process == nil:
	case m.frozen:
		m.held = append(m.held, run)
	default:
		run()
	}
}

func (m *monitor) later(d time.Duration, run func()) {
	process := m.incarnation
	m.w.after(d, func() { m.do(process, run) })
}

// carryOut can be stopped by a fault before any order or commit.
func (m *monitor) carryOut(actions []failover.Action) {
	process := m.incarnation
	for _, action := range actions {
		if gossip, ok := action.(failover.Gossip); ok {
			m.report = &gossip.Report
		}
	}
	if slices.Contains(actions, failover.Action(failover.Save{})) {
		m.memory = m.supervisor.Memory()
	}
	m.w.checkLookup(m)
	for i, action := range actions {
		switch action.(type) {
		case failover.Order, failover.Commit:
			if m.w.tripwire != nil {
				m.w.tripwire(m, action)
			}
		}
		if !m.running() {
			rest := slices.Clone(actions[i:])
			m.do(process, func() { m.carryOut(rest) })
			return
		}
		m.perform(action)
	}
}

func (m *monitor) perform(action failover.Action) {
	w := m.w
	switch a := action.(type) {
	case failover.Probe:
		m.probe(a)
	case failover.Order:
		m.order(a)
	case failover.Commit:
		m.propose(a.Change)
	case failover.Gossip:
		if w.verbose {
			w.say(m.name, "reports %+v", a.Report)
		}
		for _, peer := range w.watchers {
			m.gossip(peer)
		}
	case failover.Greet:
		m.greet(a)
	case failover.Release:
		m.route(a.Node).control = nil
	case failover.Explain:
		w.detail(m.name, "%s", a.Text)
	case failover.Switch:
		w.detail(m.name, "announces %s", a.To.Host)
	case failover.Reply:
		m.replied(a.Err)
	}
}

func (m *monitor) setStorm(storm bool) {
	m.w.detail(m.name, "is in a storm: %v", storm)
	m.do(m.incarnation, func() { m.input(func(s *failover.Supervisor) { s.SetLoad(failover.Load{Storm: storm}) }) })
}

func (m *monitor) replied(err error) {
	if err != nil {
		m.w.say(m.name, "refuses the request: %v", err)
	}
}

func (m *monitor) thaw() {
	process, held, gap := m.incarnation, m.held, m.w.now-m.frozenAt
	m.frozen, m.held = false, nil
	m.supervisor.Advance(m.clock.Add(m.w.now))
	m.supervisor.Stalled(gap)
	m.wakeAt = m.w.now
	for _, run := range held {
		m.do(process, run)
	}
}

// lookup asks for the master as a client does.
func (m *monitor) lookup() *server {
	if !m.running() {
		return nil
	}
	if addr, current := m.supervisor.Lookup(); current {
		return m.w.serverAt(addr)
	}
	return nil
}
