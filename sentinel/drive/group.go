// Package drive runs one group's supervisor: it feeds it inputs, and carries out its actions.
// A group has a lock and a timer, but no goroutine of its own, and nothing blocks under that lock.
package drive

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/node"
)

// Monitor is what a group needs of the process that it runs in. Only Propose may block.
type Monitor interface {
	// Cluster returns the same pointer until something changes.
	Cluster() *failover.Cluster
	Record(group string) *failover.Record
	// Propose returns once the change has been applied to this monitor's record. One that
	// timed out may still be.
	Propose(change failover.Change) error
	// Lost is the total time for which this process has not run, and has been behind with its work.
	Lost() (stalled, lagged time.Duration)
	// Announced is the address for hellos. Its host may be empty.
	Announced() failover.Addr

	Gossip(group string, report failover.Report)
	Introduce(id string, addr failover.Addr)
	// Stake gives the group's other supervisors, and the master's process, whenever they may have changed.
	Stake(group string, settings Settings, supervisors []string, subject string)
	Publish(settings Settings, event failover.Publish)
	Switched(group string, settings Settings, change failover.Switch)
	Explain(text string)
	// Remember says that the group's memory should be saved soon.
	Remember()
}

// Settings are all that can be set on a group.
type Settings struct {
	failover.Settings
	Access               node.Access
	NotificationScript   string
	ClientReconfigScript string
}

// Options describe a group.
type Options struct {
	ID, Name string
	Settings Settings
	Seed     failover.Seed
	Dialer   node.Dialer
	Monitor  Monitor
	// Load is shared by the monitor's groups.
	Load *Load
}

// Group is one supervised group. It is safe for concurrent use.
type Group struct {
	id, name string
	dialer   node.Dialer
	monitor  Monitor
	load     *Load
	lookup   atomic.Pointer[lookup]
	snapshot atomic.Pointer[status.Group]

	mu         sync.Mutex
	supervisor *failover.Supervisor
	settings   Settings
	links      map[failover.Addr]*node.Link
	timer      *time.Timer
	cluster    *failover.Cluster
	stalled    time.Duration
	lagged     time.Duration
	subject    string
	restake    bool
	// replies receives the answer to the request in flight.
	replies chan error
	share   share
	// asking counts the probes and orders in flight. introduced is closed when there are first none.
	asking          int
	introduced      chan struct{}
	started, closed bool
}

// New returns a group that takes inputs, and does nothing until it is started or asked for its master.
func New(o Options) *Group {
	g := &Group{
		id: o.ID, name: o.Name, dialer: o.Dialer, monitor: o.Monitor, load: o.Load, settings: o.Settings,
		supervisor: failover.New(o.ID, o.Name, o.Settings.Settings, o.Seed, time.Now()),
		links:      map[failover.Addr]*node.Link{}, restake: true,
	}
	g.stalled, g.lagged = o.Monitor.Lost()
	g.lookup.Store(&lookup{outdated: make(chan struct{})})
	wake := func() { g.Update(func(*failover.Supervisor) {}) }
	g.timer = time.AfterFunc(time.Hour, func() { spawn(wake) })
	return g
}

// Name is the group's name.
func (g *Group) Name() string { return g.name }

// Start sets the group to work. It returns once its nodes have answered, or after that long.
func (g *Group) Start(patience time.Duration) {
	var introduced chan struct{}
	g.Update(func(*failover.Supervisor) {
		if !g.started {
			introduced = make(chan struct{})
			g.started, g.introduced = true, introduced
		}
	})
	if introduced != nil {
		select {
		case <-introduced:
		case <-time.After(patience):
		}
	}
}

// Poke must follow every change to the cluster or to the group's record.
func (g *Group) Poke() { g.Update(g.readRecord) }

func (g *Group) readRecord(s *failover.Supervisor) {
	if g.cluster.Current {
		s.SetRecord(g.monitor.Record(g.name))
	}
}

// Update gives the supervisor an input, and carries out what it then decides.
// It does nothing once the group is closed.
func (g *Group) Update(input func(*failover.Supervisor)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	s := g.supervisor
	s.Advance(time.Now())
	stalled, lagged := g.monitor.Lost()
	if stalled != g.stalled {
		s.Stalled(stalled - g.stalled)
	}
	if lagged != g.lagged {
		s.Lagged(lagged - g.lagged)
	}
	g.stalled, g.lagged = stalled, lagged
	if cluster := g.monitor.Cluster(); cluster != g.cluster {
		s.SetCluster(*cluster)
		g.cluster = cluster
		g.readRecord(s)
	}
	if input(s); !g.started {
		return
	}
	s.SetLoad(g.load.on(g))
	actions, wake := s.Step()
	g.load.set(g, s.Demand())

	// A client that reacts to an event must find the answers changed already.
	g.snapshot.Store(nil)
	g.setLookup(s.Lookup())
	for _, action := range actions {
		g.perform(action)
	}
	g.refreshStake()
	if g.asking == 0 && g.introduced != nil {
		close(g.introduced)
		g.introduced = nil
	}
	g.timer.Reset(time.Until(wake))
}

func (g *Group) refreshStake() {
	subject := g.supervisor.Subject()
	if !g.restake && subject == g.subject {
		return
	}
	g.subject, g.restake = subject, false
	g.monitor.Stake(g.name, g.settings, g.supervisor.Peers(), subject)
}

// Configure replaces the settings, and publishes a +set event for each of the changes.
func (g *Group) Configure(settings Settings, changes ...string) {
	g.Update(func(s *failover.Supervisor) {
		g.settings, g.restake = settings, true
		for _, link := range g.links {
			link.SetAccess(settings.Access)
		}
		s.Configure(settings.Settings)
		for _, change := range changes {
			s.PublishMaster("+set", " "+change)
		}
	})
}

// Request asks for a failover, and returns once it has begun.
func (g *Group) Request(ctx context.Context, to failover.Addr, force bool) error {
	g.Start(0)
	replies, err := make(chan error, 1), failover.ErrNoMajority
	g.Update(func(s *failover.Supervisor) {
		if err = s.Request(to, force); err == nil {
			g.replies = replies
		}
	})
	if err != nil {
		return err
	}
	select {
	case err = <-replies:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Status returns a snapshot.
func (g *Group) Status() *status.Group {
	if snapshot := g.snapshot.Load(); snapshot != nil {
		return snapshot
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	snapshot := g.supervisor.Status()
	snapshot.NotificationScript, snapshot.ClientReconfigScript = g.settings.NotificationScript, g.settings.ClientReconfigScript
	g.snapshot.Store(snapshot)
	return snapshot
}

// Memory returns what should survive a restart.
func (g *Group) Memory() failover.Seed {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.supervisor.Memory()
}

// Close stops the group. An operation that it drives is left to the other monitors.
func (g *Group) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	g.load.set(g, failover.Demand{})
	g.timer.Stop()
	g.setLookup(failover.Addr{}, false)
	for _, link := range g.links {
		link.Close()
	}
	g.reply(failover.ErrNoMajority)
}

// LocalIP is this monitor's address on its link to the master; empty if it has never had one.
func (g *Group) LocalIP() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if link, ok := g.links[g.supervisor.Memory().Master]; ok {
		return link.LocalIP()
	}
	return ""
}
