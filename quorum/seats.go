package quorum

import (
	"maps"
	"slices"
	"time"

	"github.com/picket-ha/picket/quorum/seat"
)

// minSeats is the size below which a cluster never shrinks by itself.
const minSeats = 3

// decideAsLeader keeps the seats in line with the monitors that exist.
//
// A newcomer learns the log without a vote, so one that never catches up costs nothing.
// Once current, it takes over a dead seat if there is one. That is harmless even if
// the seat was only briefly away: its monitor is admitted again when it returns.
func (f *facts) decideAsLeader() step {
	for _, learner := range f.raft.Learners {
		s, occupied := f.occupant(learner)
		if !occupied {
			return reseating("it left before it had a vote", change{seat.Remove, learner})
		}
		if !s.Current {
			continue
		}
		promote := change{seat.Promote, learner}
		if dead := f.seatFor(f.holders[learner].ID); dead != "" {
			return reseating("a newcomer takes over a dead seat", promote, change{seat.Remove, dead})
		}
		return reseating("a newcomer has caught up", promote)
	}
	for _, id := range slices.Sorted(maps.Keys(f.live)) {
		s := f.live[id]
		if _, admitted := f.holders[s.Seat]; f.fellow(s) && s.Running && !admitted && s.Formats.Has(f.self.Format) {
			return reseating("a newcomer applied", change{seat.Admit, s.Seat})
		}
	}
	if surplus := f.surplusSeat(); surplus != "" {
		return reseating("the seat is dead and the cluster is safer without it", change{seat.Remove, surplus})
	}
	if format := f.commonFormat(); format > f.self.Format {
		return step{action: advance, format: format}
	}
	return step{}
}

func reseating(reason string, changes ...change) step {
	return step{action: reseat, reason: reason, changes: changes}
}

// seatFor returns the seat that a newcomer takes over: the one that had its id or
// address, or else the longest dead.
func (f *facts) seatFor(id string) string {
	if len(f.raft.Voters) < minSeats {
		return ""
	}
	for _, seat := range f.raft.Voters {
		if f.heirOf(seat) == id {
			return seat
		}
	}
	dead, _ := f.longestDead()
	return dead
}

// longestDead skips the seats that have an heir, who will claim them.
func (f *facts) longestDead() (dead string, since time.Time) {
	for _, seat := range f.raft.Voters {
		p, known := f.peers[f.holders[seat].ID]
		if seat == f.self.Seat || f.heirOf(seat) != "" || known && (p.State == Alive || p.State == Unknown) {
			continue
		}
		if dead == "" || p.Since.Before(since) {
			dead, since = seat, p.Since
		}
	}
	return dead, since
}

// surplusSeat returns a seat to drop with no newcomer to take it: one whose heir sits
// in another, or a long-dead one in a cluster of even size, which survives no more
// failures than the odd size below it.
func (f *facts) surplusSeat() string {
	if len(f.raft.Voters) <= minSeats {
		return ""
	}
	for _, seat := range f.raft.Voters {
		if heir := f.heirOf(seat); heir == f.id || heir != "" && slices.Contains(f.raft.Voters, f.live[heir].Seat) {
			return seat
		}
	}
	dead, since := f.longestDead()
	if dead != "" && len(f.raft.Voters)%2 == 0 && f.reached(since.Add(f.tuning.longDead)) && !f.member(f.holders[dead].ID) {
		return dead
	}
	return ""
}

// commonFormat returns the latest format that every seat supports, or 0 while one is away.
func (f *facts) commonFormat() int {
	format := f.self.Formats.Max
	for seat := range f.holders {
		s, occupied := f.occupant(seat)
		if !occupied {
			return 0
		}
		format = min(format, s.Formats.Max)
	}
	return format
}
