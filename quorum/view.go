package quorum

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/picket-ha/picket/quorum/link"
)

// View is what this monitor knows of its cluster and its peers.
type View struct {
	// Cluster is "" while this monitor has no seat.
	Cluster string
	// Leader is a monitor id, or "" if there is none.
	Leader string
	// Seats are monitor ids, sorted.
	Seats []string
	// Majority means live links to a majority of seats, this one included, and that
	// the cluster is not yielding to another. It stays true across an election.
	Majority bool
	// Current means that the Machine has caught up with a leader since the start,
	// and since the majority was last lost. It stays true across an election.
	Current bool
	// CutOff means no majority, and that silent seats may be acting without this one.
	CutOff bool
	// Peers are by monitor id, without this monitor.
	Peers map[string]Peer
	// Trouble holds plain sentences for an operator.
	Trouble []string
}

// Peer is another supervisor.
type Peer struct {
	Addr  string
	State PeerState
	Since time.Time
	// Cluster is where it last said that it has a seat.
	Cluster string
	// Sentinel means that it last answered as a real Sentinel.
	Sentinel bool
}

// PeerState is what the last contact with a peer showed.
type PeerState = link.State

// The states of a peer.
const (
	Unknown = link.Unknown // just introduced
	Alive   = link.Alive
	Silent  = link.Silent  // frozen, powered off or cut off
	Refused = link.Refused // no such monitor runs at its address
	Foreign = link.Foreign // a live real Sentinel
	Denied  = link.Denied  // wrong credentials, or no format in common
)

func (f *facts) view() View {
	v := View{Peers: make(map[string]Peer, len(f.peers)), Trouble: f.trouble()}
	for id, p := range f.peers {
		peer := Peer{Addr: p.Addr, State: p.State, Since: p.Since, Sentinel: p.Sentinel}
		if p.Status.Seated && !p.Sentinel {
			peer.Cluster = p.Status.Cluster
		}
		v.Peers[id] = peer
	}
	if !f.self.Seated {
		return v
	}
	v.Cluster, v.Majority, v.Current, v.CutOff = f.self.Cluster, f.self.Majority, f.self.Current, f.cutOff()
	if v.Majority && f.leaderAlive() {
		v.Leader = f.holders[f.raft.Leader].ID
	}
	for _, seat := range f.raft.Voters {
		v.Seats = append(v.Seats, f.holders[seat].ID)
	}
	slices.Sort(v.Seats)
	v.Seats = slices.Compact(v.Seats) // a monitor holds two while it takes over from its former self
	return v
}

// cutOff reports whether silence hides seats, and those that may be running make a majority without this one.
func (f *facts) cutOff() bool {
	silent, running := 0, 0
	for _, seat := range f.raft.Voters {
		if seat == f.self.Seat {
			continue
		}
		if f.present(seat) {
			running++
		} else if f.peers[f.holders[seat].ID].State == Silent {
			silent++
		}
	}
	return !f.self.Majority && silent > 0 && silent+running >= f.needed()
}

func (f *facts) trouble() []string {
	var trouble []string
	say := func(format string, args ...any) { trouble = append(trouble, fmt.Sprintf(format, args...)) }
	for _, sentence := range []string{f.storeTrouble, f.bookTrouble} {
		if sentence != "" {
			trouble = append(trouble, sentence)
		}
	}
	if f.now.Sub(f.damagedAt) < reportDamageFor {
		trouble = append(trouble, f.damage)
	}
	if f.self.Slow {
		say("The disk is slow: a write to the store took over half a second. This monitor leaves leading to the others.")
	}
	for _, id := range slices.Sorted(maps.Keys(f.peers)) {
		switch p := f.peers[id]; {
		case p.State == Denied:
			say("Monitor %s at %s cannot be linked: %s.", id, p.Addr, p.Problem)
		case p.State != Alive || !p.Status.Seated || p.Status.Cluster == f.self.Cluster:
		case !f.tuning.formats.Has(p.Status.Format):
			say("Monitor %s at %s is in a cluster of format %d, and this version of Picket supports %v.",
				id, p.Addr, p.Status.Format, f.tuning.formats)
		case f.self.Seated && !f.sharesSubject(id):
			say("Monitor %s at %s belongs to another cluster, %s. The two stay apart, as they watch no running master in common.",
				id, p.Addr, p.Status.Cluster)
		case f.self.Cluster == "" && !p.Status.Majority:
			say("Monitor %s at %s is in cluster %s, which has no majority and so cannot give this monitor a seat. "+
				"If its other monitors are gone for good, run picket recover.", id, p.Addr, p.Status.Cluster)
		}
	}
	return trouble
}

func (c *Cluster) deliverViews() {
	c.mu.Lock()
	views := c.views
	c.views = nil
	c.mu.Unlock()
	for _, view := range views {
		if c.opts.OnChange != nil {
			c.opts.OnChange(view)
		}
	}
}
