package sentinel

import (
	"net"
	"time"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/quorum"
	"github.com/picket-ha/picket/sentinel/api"
)

const (
	// A lookup waits this long for a monitor that is behind, before its client is sent to another.
	// One that has a majority, or has just started, is about to catch up and gets longer:
	// scripts ask one monitor, and take no for an answer.
	lookupPatience  = 100 * time.Millisecond
	catchUpPatience = 3 * time.Second
)

// backend is the monitor as its API sees it. This file has the calls that only read.
type backend struct{ *monitor }

func (b backend) MyID() string                    { return b.id }
func (b backend) PendingScripts() []status.Script { return b.scripts.Pending() }
func (b backend) ServePeer(conn net.Conn)         { b.quorum.Accept(conn) }

func (b backend) Group(name string) (*status.Group, bool) {
	if g, watched := b.group(name); watched {
		return g.Status(), true
	}
	return nil, false
}

func (b backend) Groups() []*status.Group {
	groups := b.groups.Load().sorted
	snapshots := make([]*status.Group, len(groups))
	for i, g := range groups {
		snapshots[i] = g.Status()
	}
	return snapshots
}

func (b backend) MasterAddr(name string) (status.Addr, error) {
	g, watched := b.group(name)
	if !watched {
		return status.Addr{}, api.ErrNoSuchGroup
	}
	master, current := g.Master()
	if !current {
		master, current = g.AwaitMaster(b.patience())
	}
	if !current {
		return status.Addr{}, api.ErrStale
	}
	return master, nil
}

func (b backend) patience() time.Duration {
	if b.view.Load().Majority {
		return catchUpPatience
	}
	return max(lookupPatience, catchUpPatience-time.Since(b.started))
}

func (b backend) Current(name string) error {
	_, err := b.MasterAddr(name)
	return err
}

func (b backend) IsCurrent(name string) bool {
	g, watched := b.group(name)
	if !watched {
		return false
	}
	_, current := g.Master()
	return current
}

func (b backend) CheckQuorum(name string) (check api.QuorumCheck, err error) {
	g, watched := b.group(name)
	if !watched {
		return check, api.ErrNoSuchGroup
	}
	g.Update(func(s *failover.Supervisor) { check.Usable, check.Quorum, check.Majority = s.Usable() })
	return check, nil
}

func (b backend) Status() status.Monitor {
	snapshot := status.Monitor{ID: b.id, Cluster: b.Cluster(), Groups: inspectGroups(b.Groups()), Inspection: b.inspect()}
	view := b.quorum.View()
	snapshot.Contacts = make(map[string]status.Addr, len(view.Peers))
	for id, peer := range view.Peers {
		snapshot.Contacts[id], _ = status.ParseAddr(peer.Addr) // it may have none yet
	}
	for _, trouble := range view.Trouble {
		snapshot.Problems = append(snapshot.Problems, status.Problem{Code: "cluster", Detail: trouble})
	}
	if failure := b.saver.failure.Load(); failure != nil {
		snapshot.Problems = append(snapshot.Problems, status.Problem{
			Code: "not-saved", Detail: "changes would not survive a restart: " + *failure,
			Remedy: "free space in the directory, or repair its permissions",
		})
	}
	return snapshot
}

func (b backend) Cluster() status.Cluster {
	view := b.quorum.View()
	cluster := status.Cluster{ID: view.Cluster, Leader: view.Leader, Majority: view.Majority}
	for _, id := range view.Seats {
		seat := status.Seat{Monitor: id, Alive: id == b.id || view.Peers[id].State == quorum.Alive}
		// A seat that has not been heard of since the start has no address yet.
		seat.Addr, _ = status.ParseAddr(view.Peers[id].Addr)
		if id == b.id {
			seat.Addr = b.ownAddr()
		}
		cluster.Seats = append(cluster.Seats, seat)
	}
	return cluster
}

// ownAddr is the address that peers were last told.
func (m *monitor) ownAddr() status.Addr {
	addr := host{m}.Announced()
	for _, g := range m.groups.Load().sorted {
		if addr.Host != "" {
			break
		}
		addr.Host = g.LocalIP()
	}
	return addr
}
