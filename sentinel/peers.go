package sentinel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/words"
	"github.com/picket-ha/picket/quorum"
	"github.com/picket-ha/picket/sentinel/node"
)

// maxReplyLine bounds a peer's reply to the upgrade.
const maxReplyLine = 2048

// dialPeer connects to another supervisor's client port, and upgrades the connection.
func (m *monitor) dialPeer(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := m.dialer.Dial(ctx, func() string { return addr })
	if err == nil {
		stop := context.AfterFunc(ctx, func() { conn.Close() })
		if err = m.upgrade(conn); stop() && err == nil {
			return conn, nil
		}
		conn.Close()
	}
	if node.Rejected(err) {
		err = fmt.Errorf("%w: %w", quorum.ErrDenied, err)
	}
	return nil, cmp.Or(err, ctx.Err())
}

func (m *monitor) upgrade(conn net.Conn) error {
	c := m.config.Load()
	var requests []string
	switch password := cmp.Or(c.SentinelPass, c.Access.RequirePass); {
	case c.SentinelUser != "" && c.SentinelPass != "":
		requests = append(requests, "AUTH "+words.Quote(c.SentinelUser)+" "+words.Quote(c.SentinelPass)+"\r\n")
	case password != "":
		requests = append(requests, "AUTH "+words.Quote(password)+"\r\n")
	}
	requests = append(requests, "PICKET PEER\r\n")
	if _, err := io.WriteString(conn, strings.Join(requests, "")); err != nil {
		return err
	}
	// A peer that has no password yet refuses AUTH, and takes the upgrade all the same.
	var first, reply string
	for range requests {
		var err error
		if reply, err = readLine(conn); err != nil {
			return err
		}
		// One in protected mode says so once, and hangs up.
		if first = cmp.Or(first, reply); strings.HasPrefix(reply, "-DENIED") {
			break
		}
	}
	switch code, _, _ := strings.Cut(reply, " "); {
	case reply == "+OK":
		return nil
	case strings.HasPrefix(reply, "-ERR unknown command"):
		return quorum.ErrForeign
	case code == "-NOAUTH" && strings.HasPrefix(first, "-WRONGPASS"):
		return fmt.Errorf("%w: %s", quorum.ErrDenied, first[1:])
	case code == "-NOAUTH", code == "-NOPERM", code == "-DENIED":
		return fmt.Errorf("%w: %s", quorum.ErrDenied, reply[1:])
	}
	return fmt.Errorf("unexpected reply %q", reply)
}

// readLine takes no byte past the line, since what follows belongs to the peer protocol.
func readLine(conn net.Conn) (string, error) {
	var line []byte
	for next := make([]byte, 1); len(line) < maxReplyLine; line = append(line, next[0]) {
		if _, err := io.ReadFull(conn, next); err != nil {
			return "", err
		}
		if next[0] == '\n' {
			return strings.TrimSuffix(string(line), "\r"), nil
		}
	}
	return "", errors.New("the reply is too long")
}

func (m *monitor) viewChanged(view quorum.View) {
	cluster := &failover.Cluster{
		Leader: view.Leader, Seats: view.Seats, Majority: view.Majority, Current: view.Current, CutOff: view.CutOff,
		Peers: make(map[string]failover.Peer, len(view.Peers)),
	}
	for id, peer := range view.Peers {
		cluster.Peers[id] = failover.Peer{
			Alive: peer.State == quorum.Alive || peer.State == quorum.Foreign, Sentinel: peer.Sentinel, Since: peer.Since,
		}
	}
	m.view.Store(cluster)
	if view.Leader != "" {
		m.renewal.clear()
	}
	m.pokeAll()
	m.unwatched.Ring()
}

// reports keeps the peers' reports, also on groups that this monitor may only watch later.
type reports struct {
	mu      sync.Mutex
	byGroup map[string]map[string]*failover.Report
}

func (m *monitor) gossipHeard(from, name string, value []byte) {
	if name == valuesGossip {
		m.valuesHeard(from, value)
		return
	}
	report := new(failover.Report)
	if json.Unmarshal(value, report) != nil {
		report = nil
	}
	r := &m.reports
	r.mu.Lock()
	defer r.mu.Unlock()
	if report == nil {
		if delete(r.byGroup[name], from); len(r.byGroup[name]) == 0 {
			delete(r.byGroup, name)
		}
	} else {
		if r.byGroup[name] == nil {
			r.byGroup[name] = map[string]*failover.Report{}
		}
		r.byGroup[name][from] = report
	}
	if g, watched := m.group(name); watched {
		g.Update(func(s *failover.Supervisor) { s.SetReport(from, report) })
	}
}

// renewal tracks the groups that were removed, and then monitored again, while there was no leader.
// That is how scripts written for Sentinel start afresh.
type renewal struct {
	removed, renewed sync.Map
}

func (r *renewal) clear() {
	r.removed.Clear()
	r.renewed.Clear()
}
