package sentinel

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/certs"
)

// This file gathers what only a doctor needs. It runs when the status is asked for, never on a probe.

func (m *monitor) inspect() status.Inspection {
	c := m.config.Load()
	inspection := status.Inspection{
		At: time.Now(), Started: m.started, Version: m.options.Version, Addr: m.ownAddr(),
		NoPassword: m.users.Default().Open(), ProtectedMode: c.Network.ProtectedMode,
	}
	for _, listener := range m.options.Listeners {
		// A Unix socket has no such address.
		if addr, err := status.ParseAddr(listener.Addr().String()); err == nil {
			inspection.Listens = append(inspection.Listens, addr)
		}
	}
	if c.Network.TLSPort != 0 || c.TLS.Replication {
		inspection.Certificates = certs.Inspect(c.TLS)
	}
	return inspection
}

// inspectGroups returns copies, as the snapshots are shared.
func inspectGroups(groups []*status.Group) []*status.Group {
	inspected := make([]*status.Group, len(groups))
	for i, shared := range groups {
		g := *shared
		g.Master.Server, g.Replicas = inspectServer(g.Master.InfoText.String()), slices.Clone(g.Replicas)
		for j := range g.Replicas {
			g.Replicas[j].Server = inspectServer(g.Replicas[j].InfoText.String())
		}
		inspected[i] = &g
	}
	return inspected
}

func inspectServer(info string) (server status.Server) {
	for line := range strings.Lines(info) {
		switch key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), ":"); key {
		case "redis_version":
			server.Version = "Redis " + value
		case "valkey_version": // follows the Redis version that Valkey claims
			server.Version = "Valkey " + value
		case "repl_backlog_size":
			server.Backlog, _ = strconv.ParseInt(value, 10, 64)
		case "min_slaves_good_slaves":
			server.MinReplicas = true
		case "master_sync_in_progress", "loading":
			server.Syncing = server.Syncing || value == "1"
		case "connected_slaves":
			server.Feeding, _ = strconv.Atoi(value)
		case "errorstat_NOAUTH", "errorstat_WRONGPASS":
			count, _ := strconv.ParseInt(strings.TrimPrefix(value, "count="), 10, 64)
			server.AuthErrors += count
		}
	}
	return server
}
