// Package sentinel is one monitor. It ties together the groups that it watches, its cluster,
// its API and its configuration.
package sentinel

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/quorum"
	"github.com/picket-ha/picket/quorum/link"
	"github.com/picket-ha/picket/sentinel/acl"
	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/config"
	"github.com/picket-ha/picket/sentinel/drive"
	"github.com/picket-ha/picket/sentinel/node"
	"github.com/picket-ha/picket/sentinel/script"
)

type monitor struct {
	options Options
	id      string
	log     *zap.Logger
	dialer  node.Dialer
	started time.Time
	stop    context.CancelFunc

	users   *acl.Users
	server  *api.Server
	scripts *script.Queue
	quorum  *quorum.Cluster
	records records
	stalls  stallMeter
	load    drive.Load
	saver   saver

	serveWeb func(context.Context)

	// editing serialises the commands that change the config or the set of groups.
	editing sync.Mutex
	config  atomic.Pointer[config.Config]
	groups  atomic.Pointer[groupSet]
	renewal renewal

	view    atomic.Pointer[failover.Cluster]
	reports reports
	// unwatched is rung when a record may list this monitor for a group that it has dropped.
	unwatched link.Bell
	// crashOn holds the events at which SENTINEL SIMULATE-FAILURE has asked to exit.
	crashOn atomic.Pointer[[]string]
}

// Run runs a monitor until ctx ends or a client sends SHUTDOWN.
func Run(ctx context.Context, o Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	m, err := newMonitor(o, stop)
	if err != nil {
		return err
	}
	defer m.scripts.Close()
	remembered, err := m.saver.recall(o.StateDir, m.log)
	if err != nil {
		return err
	}
	m.recallValues()
	m.serveWeb = m.prepareWeb()
	m.quorum, err = quorum.Open(quorum.Options{
		ID: m.id, Dir: o.StateDir, Log: m.log, Dial: m.dialPeer,
		Machine: &m.records, OnChange: m.viewChanged, OnGossip: m.gossipHeard,
	})
	if err != nil {
		return err
	}
	for _, g := range o.Config.Config.Groups {
		seed := m.seed(g)
		seed.Remembered = remembered[g.Name]
		m.addGroup(g, seed)
	}
	// A full disk is no reason not to supervise.
	_ = m.save()
	return m.serve(ctx)
}

func newMonitor(o Options, stop context.CancelFunc) (*monitor, error) {
	c := o.Config.Config
	m := &monitor{
		options: o, id: c.MyID, log: o.Log, started: time.Now(), stop: stop, unwatched: link.NewBell(),
		dialer: node.Dialer{TLS: o.ClientTLS, Source: net.ParseIP(c.Network.BindSourceAddr)},
	}
	m.config.Store(&c)
	m.groups.Store(&groupSet{})
	m.view.Store(&failover.Cluster{})
	m.reports.byGroup = map[string]map[string]*failover.Report{}
	m.stalls.start, m.saver.due = m.started, link.NewBell()
	m.records.changed, m.records.restored = m.recordChanged, m.pokeAll

	var err error
	if m.users, err = c.NewUsers(api.Commands()); err != nil {
		return nil, err
	}
	m.server, err = api.New(api.Options{
		Backend: backend{m}, Users: m.users, UsersChanged: m.save, Logger: m.log,
		MaxClients: c.Network.MaxClients, IdleTimeout: c.Network.IdleTimeout, ProtectedMode: c.Network.ProtectedMode,
		Renamed: c.Access.Renamed, PicketVersion: o.Version, Port: c.Network.Port, ConfigFile: c.Path,
	})
	if err != nil {
		return nil, err
	}
	m.scripts = script.NewQueue(scriptTimers(&c), func(channel, payload string) { m.announce(zap.WarnLevel, channel, payload) })
	return m, nil
}

func (m *monitor) serve(ctx context.Context) error {
	var workers sync.WaitGroup
	failures := make([]error, len(m.options.Listeners))
	for i, listener := range m.options.Listeners {
		workers.Go(func() {
			if err := m.server.Serve(listener); ctx.Err() == nil {
				failures[i] = err
				m.stop()
			}
		})
	}
	workers.Go(func() { m.stalls.run(ctx) })
	workers.Go(m.startGroups)
	workers.Go(func() { m.keepSaving(ctx) })
	workers.Go(func() { m.keepUnwatching(ctx) })
	workers.Go(func() { m.keepValues(ctx) })
	workers.Go(func() { m.serveWeb(ctx) })
	m.log.Info("Ready to accept connections", zap.String("myid", m.id))
	m.options.Ready()

	<-ctx.Done()
	for _, g := range m.groups.Load().sorted {
		g.Close()
	}
	err := m.quorum.Close()
	m.server.Close()
	workers.Wait()
	// Its failure is in the log, and the exit is no less clean for it.
	_ = m.save()
	return errors.Join(append(failures, err)...)
}

func scriptTimers(c *config.Config) script.Timers {
	return script.Timers{MaxRuntime: c.Timers.ScriptMaxRuntime, RetryDelay: c.Timers.ScriptRetryDelay}
}

// await waits for the bell and then a little longer, and reports whether to go on.
func await(ctx context.Context, bell link.Bell, delay time.Duration) bool {
	select {
	case <-bell:
	case <-ctx.Done():
	}
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}
