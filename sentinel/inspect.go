package sentinel

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/config"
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
		inspection.Certificates = inspectCertificates(c.TLS)
	}
	return inspection
}

// inspectGroups returns copies, as the snapshots are shared.
func inspectGroups(groups []*status.Group) []*status.Group {
	inspected := make([]*status.Group, len(groups))
	for i, shared := range groups {
		g := *shared
		g.Master.Server, g.Replicas = inspectServer(g.Master.InfoText), slices.Clone(g.Replicas)
		for j := range g.Replicas {
			g.Replicas[j].Server = inspectServer(g.Replicas[j].InfoText)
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
		case "errorstat_NOAUTH", "errorstat_WRONGPASS":
			count, _ := strconv.ParseInt(strings.TrimPrefix(value, "count="), 10, 64)
			server.AuthErrors += count
		}
	}
	return server
}

// inspectCertificates leaves out the authorities that issued none of ours: a bundle often holds expired ones.
func inspectCertificates(files config.TLS) (all []status.Certificate) {
	add := func(file string, cert *x509.Certificate) {
		entry := status.Certificate{File: file, Subject: cert.Subject.String(), NotBefore: cert.NotBefore, NotAfter: cert.NotAfter}
		if !slices.Contains(all, entry) {
			all = append(all, entry)
		}
	}
	read := func(file string) []*x509.Certificate {
		if file == "" {
			return nil
		}
		certs, err := readCertificates(file)
		if err != nil {
			all = append(all, status.Certificate{File: file, Unreadable: err.Error()})
		}
		return certs
	}
	authorities := read(files.CAFile)
	// During a rotation the bundle holds the same authority twice, and the later one counts.
	slices.SortFunc(authorities, func(a, b *x509.Certificate) int { return b.NotAfter.Compare(a.NotAfter) })
	for _, file := range []string{files.CertFile, files.ClientCertFile} {
		for _, cert := range read(file) {
			add(file, cert)
			issued := func(ca *x509.Certificate) bool { return bytes.Equal(ca.RawSubject, cert.RawIssuer) && !ca.Equal(cert) }
			if i := slices.IndexFunc(authorities, issued); i >= 0 {
				add(files.CAFile, authorities[i])
			}
		}
	}
	return all
}

func readCertificates(file string) (certs []*x509.Certificate, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		// The file may hold the key too.
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			certs = append(certs, cert)
		}
	}
	if len(certs) == 0 {
		return nil, errors.New("it holds no certificate")
	}
	return certs, nil
}
