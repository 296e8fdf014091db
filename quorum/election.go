package quorum

import (
	"time"

	"github.com/hashicorp/raft"
)

const (
	// stagger separates the turns of would-be leaders, on top of an election's disk time.
	stagger          = 100 * time.Millisecond
	writesInElection = 8
	maxDoublings     = 5
)

// election decides when this seat calls one, ahead of Raft's own timeouts.
//
// It needs a majority of seats to say that they lack a leader, so one monitor's bad
// link disturbs nobody. The seats then take turns, the best placed first and at once,
// and each round that fails makes the turns longer.
type election struct {
	term     uint64
	movedAt  time.Time // when the term last rose, or this seat last called, with no leader since
	wantedAt time.Time // since when a majority has lacked a leader
	rounds   int
}

func (e *election) due(f *facts, diskTime time.Duration) bool {
	if f.raft.Term != e.term {
		if e.term != 0 {
			e.movedAt = f.now
			e.rounds++
		}
		e.term = f.raft.Term
	}
	if !f.self.Orphan || !f.self.Majority {
		*e = election{term: e.term}
		return false
	}
	if !f.self.Seated || !f.majorityOrphaned() {
		e.wantedAt = time.Time{}
		return false
	}
	if e.wantedAt.IsZero() {
		e.wantedAt = f.now
	}
	turn := (stagger + diskTime) << min(max(e.rounds-1, 0), maxDoublings)
	wait := time.Duration(count(f.raft.Voters, f.goesFirst)) * turn
	if !f.reached(e.wantedAt.Add(wait)) || !f.reached(e.movedAt.Add(wait+turn)) {
		return false
	}
	e.movedAt = f.now
	return true
}

func (f *facts) majorityOrphaned() bool {
	orphans := 0
	for _, seat := range f.raft.Voters {
		s, _ := f.occupant(seat)
		switch {
		case !f.present(seat):
		case s.Role == raft.Leader && s.Term >= f.raft.Term && s.Majority && !s.Slow:
			return false // its first heartbeat is on the way
		case s.Orphan:
			orphans++
		}
	}
	return orphans >= f.needed()
}

// goesFirst reports whether another seat is better placed to lead than this one.
func (f *facts) goesFirst(seat string) bool {
	s, _ := f.occupant(seat)
	switch {
	case seat == f.self.Seat || !f.present(seat) || !s.Seated:
		return false
	case s.Slow != f.self.Slow:
		return f.self.Slow
	case s.Orphan && s.LastIndex != f.self.LastIndex:
		return s.LastIndex > f.self.LastIndex
	}
	return seat < f.self.Seat
}
