package failover

import (
	"fmt"
	"slices"
	"time"
)

// maxVoteHold bounds how long a real Sentinel is left to use a vote.
const maxVoteHold = 30 * time.Second

func (s *Supervisor) amongSentinels() bool {
	return slices.ContainsFunc(s.peers, func(p *peer) bool {
		return s.cluster.Peers[p.id].Sentinel && s.cluster.Peers[p.id].Alive
	})
}

// awaitingSentinel reports whether a real Sentinel may be failing over with this monitor's vote.
func (s *Supervisor) awaitingSentinel() bool {
	return !s.hellos.votedAt.IsZero() && s.record.MasterEpoch < s.hellos.voteEpoch &&
		!s.lasted(s.hellos.votedAt, min(s.settings.FailoverTimeout, maxVoteHold))
}

// Ballot is the answer to a real Sentinel's question.
type Ballot struct {
	Down   bool
	Leader string
	Epoch  uint64
}

// Vote answers a real Sentinel about a master, if it is this group's. It gives a vote only while
// Picket's monitors are too few to act, once per epoch. Save the memory before replying.
func (s *Supervisor) Vote(master Addr, epoch uint64, candidate string) (Ballot, bool) {
	if s.find(master) != s.master() {
		return Ballot{}, false
	}
	ballot := Ballot{Down: s.own.verdict != Up}
	if candidate == "*" {
		return ballot, true
	}
	free := s.peer(candidate) != nil && !s.record.deciding() && !s.canAgree()
	if free && epoch > s.hellos.voteEpoch && epoch > s.record.MasterEpoch && epoch >= s.hellos.epoch && epoch <= maxEpoch {
		s.hellos.epoch, s.hellos.voteEpoch, s.hellos.votedFor, s.hellos.votedAt = epoch, epoch, candidate, s.now
		s.publish("+new-epoch", fmt.Sprint(epoch))
		s.publish("+vote-for-leader", fmt.Sprintf("%s %d", candidate, epoch))
		s.save()
	}
	ballot.Leader, ballot.Epoch = s.hellos.votedFor, s.hellos.voteEpoch
	return ballot, true
}

// sentinelsInCharge reports whether Picket's monitors are too few to act beside the real Sentinels.
func (s *Supervisor) sentinelsInCharge() bool {
	e := s.electors()
	return s.amongSentinels() && (!s.cluster.Majority || !s.cluster.Current || len(e.present) < e.majority || s.awaitingSentinel())
}

// keepingUpWithSentinels reports whether the committed record is known to be stale, with nobody to mend it.
func (s *Supervisor) keepingUpWithSentinels() bool {
	return s.committed.Exists() && s.departedFrom == s.committed && s.sentinelsInCharge()
}

// followSentinels keeps up with a master that real Sentinels are in charge of: they leave a
// restarted one in place.
func (s *Supervisor) followSentinels() {
	master := s.master()
	if !s.inTouch(master) || !master.info.Master || master.info.Loading || !s.fresh(master) ||
		master.info.RunID == s.record.MasterRunID && len(s.unrecordedEras()) == 0 {
		return
	}
	next := s.record.withoutOp()
	next.MasterRunID = master.info.RunID
	next.extend([]Era{eraOf(master.info)})
	s.departedFrom = s.committed
	s.use(next)
}
