package status

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Inspection is how a monitor is set up.
type Inspection struct {
	// At is the monitor's clock when the snapshot was taken.
	At      time.Time `json:"at"`
	Started time.Time `json:"started"`
	Version string    `json:"version"`
	// Addr is the address that peers are told.
	Addr Addr `json:"addr,omitzero"`
	// Listens holds the TCP addresses that are bound.
	Listens []Addr `json:"listens,omitempty"`
	// NoPassword is set if a client that gives none is let in. ProtectedMode then admits only local ones.
	NoPassword    bool          `json:"no_password"`
	ProtectedMode bool          `json:"protected_mode"`
	Certificates  []Certificate `json:"certificates,omitempty"`
}

// Certificate is one that a monitor presents, or the authority that issued it, as its file has it now.
type Certificate struct {
	File      string    `json:"file"`
	Subject   string    `json:"subject,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	NotAfter  time.Time `json:"not_after,omitzero"`
	// Unreadable is why the file gave no certificate.
	Unreadable string `json:"unreadable,omitempty"`
}

// Server is what a node's INFO says of how it is set up.
type Server struct {
	// Version is the product and its number: "Redis 7.0.15", "Valkey 9.1.0".
	Version string `json:"version"`
	// Backlog is repl-backlog-size in bytes.
	Backlog int64 `json:"backlog"`
	// MinReplicas is set while min-replicas-to-write is in force.
	MinReplicas bool `json:"min_replicas,omitempty"`
	// Syncing is set while a replica receives or loads a full copy.
	Syncing bool `json:"syncing,omitempty"`
	// Feeding counts the replicas that are attached to it, linked or still syncing.
	Feeding int `json:"feeding,omitempty"`
	// AuthErrors counts the NOAUTH and WRONGPASS replies that it has sent.
	AuthErrors int64 `json:"auth_errors,omitempty"`
}

// Name is what an operator knows a monitor by: its address, or its id while it has none.
func (m *Monitor) Name() string {
	if m.Inspection.Addr.Host == "" {
		return m.ID
	}
	return m.Inspection.Addr.String()
}

// Nodes returns the master and then the replicas.
func (g *Group) Nodes() []Node { return append([]Node{g.Master}, g.Replicas...) }

// Up reports whether it answers.
func (l Link) Up() bool { return l.Connected && l.DownSince.IsZero() }

// Parked reports whether the node was last seen pointing at nothing.
func (n Node) Parked() bool { return n.Role != "master" && n.Follows.Host != "" && n.Follows.Port == 0 }

// Sighting is one monitor's view of a group.
type Sighting struct {
	Monitor *Monitor
	Group   *Group
}

// Sightings collects the views of each group, in order of name. Each group's best informed view comes first.
func Sightings(views []Monitor) [][]Sighting {
	byName := map[string][]Sighting{}
	for i := range views {
		for _, g := range views[i].Groups {
			byName[g.Name] = append(byName[g.Name], Sighting{&views[i], g})
		}
	}
	all := make([][]Sighting, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		slices.SortStableFunc(byName[name], func(a, b Sighting) int {
			return cmp.Or(cmp.Compare(b.Group.Epoch, a.Group.Epoch), cmp.Compare(b.standing(), a.standing()))
		})
		all = append(all, byName[name])
	}
	return all
}

// standing ranks views of the same epoch. The leader is the first to know of a commit.
func (s Sighting) standing() (rank int) {
	cluster := s.Monitor.Cluster
	for _, merit := range []bool{cluster.Majority, s.Group.Current, s.Group.Ready, s.Group.Master.Up(), cluster.Leader == s.Monitor.ID} {
		if rank *= 2; merit {
			rank++
		}
	}
	return rank
}

// Group finds a group by name; nil if the monitor does not watch it.
func (m *Monitor) Group(name string) *Group {
	if i := slices.IndexFunc(m.Groups, func(g *Group) bool { return g.Name == name }); i >= 0 {
		return m.Groups[i]
	}
	return nil
}

// LastOperation is the latest, running or not; zero if there has been none.
func (g *Group) LastOperation() Operation {
	if len(g.History) == 0 {
		return Operation{}
	}
	return g.History[len(g.History)-1]
}

// Deciding reports whether an operation has begun and has no outcome yet.
func (g *Group) Deciding() bool { return len(g.History) > 0 && g.LastOperation().Outcome == "" }
