package sentinel

import (
	"context"
	"net"
	"os"
	"strings"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/sentinel/web"
)

// prepareWeb returns the worker that serves HTTP. It is called before Raft opens, so that it sees every record.
func (m *monitor) prepareWeb() func(context.Context) {
	if m.options.HTTP == nil {
		return func(context.Context) {}
	}
	c := m.config.Load()
	bound, _, _ := net.SplitHostPort(c.HTTP.Addr) // the config has checked it
	hostname, _ := os.Hostname()                  // left empty if the system cannot tell
	server := web.New(web.Options{
		Backend: backend{m}, API: m.server, Users: m.users, Log: m.log,
		Raft:          func() (term, lastIndex uint64) { return m.quorum.Position() },
		ProtectedMode: c.Network.ProtectedMode,
		Hosts:         append(strings.Fields(c.HTTP.Hosts), bound, hostname, c.AnnounceIP),
	})

	changed, restored := m.records.changed, m.records.restored
	m.records.changed = func(group string, record *failover.Record) {
		changed(group, record)
		server.Observe(group, record.History)
	}
	m.records.restored = func() {
		restored()
		for group, record := range m.records.all() {
			server.Observe(group, record.History)
		}
	}

	return func(ctx context.Context) {
		m.log.Info("Serving HTTP", zap.Stringer("addr", m.options.HTTP.Addr()))
		// Supervision goes on without it.
		if err := server.Serve(ctx, m.options.HTTP); err != nil {
			m.log.Error("No longer serving HTTP", zap.Error(err))
		}
	}
}
