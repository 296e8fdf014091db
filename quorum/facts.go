package quorum

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/quorum/link"
	"github.com/picket-ha/picket/quorum/seat"
)

// status is what a monitor tells its peers about itself. It changes with
// membership and elections, never with commits. It is part of the peer protocol.
type status struct {
	Formats link.Range
	Format  int // the cluster's

	// Cluster and Seat are set from the moment a monitor applies for a seat.
	Cluster  string
	Seat     string
	Founding bool // it is gathering applicants for a new cluster
	Running  bool // its Raft is up
	Stuck    bool // its store cannot be used at present, and may still hold a seat
	Seated   bool // it has a vote
	Majority bool
	Current  bool
	Slow     bool // its disk is

	Role      raft.RaftState
	Term      uint64
	Orphan    bool   // it has no usable leader
	LastIndex uint64 // only while Orphan

	Seats   map[string]holder
	Peers   map[string]string // the addresses of the live peers that it vouches for
	Yielded []string          // clusters that it left because they lost a merge or were recovered from
}

// A holder is the monitor last seen in a seat.
type holder struct {
	ID   string `json:"id"`
	Addr string `json:"addr,omitempty"`
}

// memory is what the loop carries from one pass to the next.
type memory struct {
	stakes     map[string]Stake
	renewed    map[string]bool
	firstStake time.Time

	cluster, seat string
	founding      time.Time // when this monitor began to gather applicants; zero if it does not
	current       bool
	yielded       []string

	unsettled   bool      // a peer is unknown, or this monitor has a cluster
	unsettledAt time.Time // when that was last so
	majorityAt  time.Time // when it last had a majority, or started
	refreshedAt time.Time

	stuck        bool
	retryAt      time.Time // no step is taken before
	storeTrouble string
	bookTrouble  string
	damage       string
	damagedAt    time.Time
}

// facts are all the inputs of one pass. Decisions read nothing else.
type facts struct {
	*memory
	id      string
	now     time.Time
	tuning  *tuning
	self    status
	raft    seat.State
	failure error // the store's
	peers   map[string]link.Peer[status]
	live    map[string]status // the peers that are Alive
	holders map[string]holder // of every seat in raft

	peerStake func(id, name string) (Stake, bool)
	member    func(id string) bool

	// next is the earliest moment at which the passing of time alone changes a decision.
	next time.Time
}

// reached reports whether moment has come, and otherwise asks for a pass then.
func (f *facts) reached(moment time.Time) bool {
	if !f.now.Before(moment) {
		return true
	}
	if moment.Before(f.next) {
		f.next = moment
	}
	return false
}

// needed is a majority of the seats.
func (f *facts) needed() int { return len(f.raft.Voters)/2 + 1 }

// fellow reports whether a peer holds or has applied for a seat in this monitor's cluster.
func (f *facts) fellow(s status) bool { return s.Cluster != "" && s.Cluster == f.self.Cluster }

// occupant returns the status of the live monitor in a seat, which may be this one.
func (f *facts) occupant(seat string) (status, bool) {
	if seat == f.self.Seat {
		return f.self, true
	}
	s, alive := f.live[f.holders[seat].ID]
	return s, alive && f.fellow(s) && s.Seat == seat
}

// present reports whether a seat can vote now.
func (f *facts) present(seat string) bool {
	s, occupied := f.occupant(seat)
	return occupied && s.Running
}

// heirOf returns the live monitor that has a seat's id or address but not its log,
// which proves that the seat will never vote again.
func (f *facts) heirOf(seat string) string {
	if _, occupied := f.occupant(seat); occupied {
		return ""
	}
	was := f.holders[seat]
	if was.ID == f.id {
		return f.id
	}
	for id, s := range f.live {
		if s.Stuck {
			continue
		}
		// An address proves less than an id: when all monitors move, they may swap addresses.
		if id == was.ID || f.peers[id].Addr == was.Addr && !slices.Contains(f.raft.Voters, s.Seat) {
			return id
		}
	}
	return ""
}

func count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

func (f *facts) anyLive(match func(id string, s status) bool) bool {
	for id, s := range f.live {
		if match(id, s) {
			return true
		}
	}
	return false
}

// anyUnknown reports whether some peer has yet to answer or fail to.
func (f *facts) anyUnknown() bool {
	for _, p := range f.peers {
		if p.State == Unknown {
			return true
		}
	}
	return false
}

// leaderAlive reports whether the leader that Raft names still leads, as far as the links tell.
func (f *facts) leaderAlive() bool {
	if f.raft.Leader == "" || !f.present(f.raft.Leader) {
		return false
	}
	leader, _ := f.occupant(f.raft.Leader)
	return leader.Role != raft.Follower || leader.Term < f.raft.Term
}

// orphaned reports whether this seat wants another leader: it has none, or one whose disk holds it up.
func (f *facts) orphaned() bool {
	leader, _ := f.occupant(f.raft.Leader)
	return !f.leaderAlive() || leader.Slow && !f.self.Slow
}

// sharesSubject reports whether a peer watches one of this monitor's groups, on the same master process.
func (f *facts) sharesSubject(id string) bool {
	for name, own := range f.stakes {
		if theirs, _ := f.peerStake(id, name); own.Subject != "" && own.Subject == theirs.Subject {
			return true
		}
	}
	return false
}

// findHolders works out who holds each seat: whoever says so now, or else was last known to.
func (f *facts) findHolders(known map[string]holder) {
	f.holders = map[string]holder{}
	for _, seat := range slices.Concat(f.raft.Voters, f.raft.Learners) {
		h := known[seat]
		for id, s := range f.live {
			if f.fellow(s) && s.Seat == seat {
				h = holder{id, f.peers[id].Addr}
				break
			}
			if told := s.Seats[seat]; h.Addr == "" && told.Addr != "" {
				h = told
			}
		}
		if seat == f.self.Seat {
			h = holder{ID: f.id}
		} else if h.ID == "" {
			h.ID = firstHolder(seat)
		}
		f.holders[seat] = h
	}
}

// A seat's id is its first holder's id, a slash and a random part.
func firstHolder(seat string) string { return seat[:max(strings.LastIndexByte(seat, '/'), 0)] }
