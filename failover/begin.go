package failover

import (
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// surveyTime is how long a restarted master that looks best is left unparked while the others are read.
const surveyTime = 50 * time.Millisecond

// orphan times an operation whose driver should be replaced.
type orphan struct {
	abandoned, outreached time.Time
}

// maybeBegin starts an operation if the master is objectively down and a candidate exists.
func (s *Supervisor) maybeBegin() {
	if s.run != nil || s.maybeTakeOver() || s.agreement.since.IsZero() || s.paused() {
		return
	}
	op := s.agreedOp()
	if !s.myTurn(s.agreement.since, op.needsMaster()) {
		return
	}
	read, complete := s.survey(s.alarm())
	unproven := s.agreement.cause == Gone && (!complete || !s.crashWitnessed(read))
	if unproven || s.maybeAdoptSuccessor(read, complete) || op.needsMaster() && !read(s.master()) {
		return
	}

	c := s.choose(op, read, s.now)
	staying := c.target == s.master() && c.source == c.target && c.target.info.Master
	switch {
	case c.target == nil || staying && s.intact():
		if complete {
			s.refuse(op, c, read)
		}
	case staying && c.wait == "" && complete:
		s.keepRestarted(op, c, read)
	case staying && !complete && !s.lasted(s.agreement.since, surveyTime):
		// The answers on their way may spare it the parking, which costs its replicas a full sync.
	default:
		s.begin(op)
	}
}

func (s *Supervisor) newOp(kind, cause string) *Op {
	return &Op{Operation: status.Operation{
		Epoch: s.latestEpoch() + 1, Kind: kind, Driver: s.id, Cause: cause,
		From: s.record.Master, Down: s.own.since, Agreed: s.now,
	}}
}

func (s *Supervisor) agreedOp() *Op {
	op := s.newOp(KindFailover, string(s.agreement.cause))
	op.Votes, op.Agreed = s.agreement.votes, s.agreement.since
	return op
}

// needsMaster reports whether the master is alive with its data, so that nothing may go on without it.
func (op *Op) needsMaster() bool {
	return op.Kind == KindSwitchover || op.Cause == string(Parked) || op.Cause == string(Deposed)
}

// masterDied reports whether the master's process is known to have ended.
func (op *Op) masterDied() bool { return op.Cause == string(Gone) || op.Cause == string(Restarted) }

// alarm is when this monitor first knew of the trouble.
func (s *Supervisor) alarm() time.Time {
	if s.own.since.IsZero() {
		return s.agreement.since
	}
	return earliest(s.own.since, s.agreement.since)
}

// survey tells which nodes have been read since a moment, and whether any other still may be soon.
func (s *Supervisor) survey(since time.Time) (read func(*node) bool, complete bool) {
	read = func(n *node) bool { return s.inTouch(n) && !n.infoAsked.Before(since) }
	complete = true
	for _, n := range s.nodes {
		if !s.readSince(n, since) && n.trouble == NoTrouble && !s.late(n) {
			complete = false
		}
	}
	return read, complete
}

// crashWitnessed reports whether the replicas bear out a refused connection: a firewall can refuse
// monitors while the master goes on serving. It also asks for a candidate that missed nothing.
func (s *Supervisor) crashWitnessed(read func(*node) bool) bool {
	if !s.safety().CrashFailover || s.anyReplica(func(n *node) bool {
		return read(n) && n.follows && n.info.LinkUp && n.placed && n.position.beyond == 0
	}) {
		return false
	}
	// Redis counts in whole seconds.
	sinceCrash := s.now.Sub(s.master().lastValid) - s.master().spared + time.Second
	return s.anyReplica(func(n *node) bool {
		return read(n) && s.steady(n) && n.info.LinkDownFor >= 0 && n.info.LinkDownFor <= sinceCrash
	})
}

func (s *Supervisor) begin(op *Op) bool {
	if !s.commit(Change{Kind: ChangeBegin, Op: op, Eras: s.unrecordedEras(), Members: s.unrecordedMembers()}) {
		return false
	}
	s.run, s.obstacle = &run{epoch: op.Epoch}, ""
	return true
}

func (s *Supervisor) refuse(op *Op, c choice, read func(*node) bool) {
	op.Epoch, op.Outcome, op.Ended = s.record.Epoch, OutcomeRefused, s.now
	op.Candidates = s.candidates(op, choice{}, read)
	op.Reason = describeRefusal(op.Candidates)
	if c.target != nil {
		op.Reason += "; the master stays"
	}
	if s.obstacle != op.Reason {
		s.obstacle = op.Reason
		s.explain("no failover: %s", op.Reason)
		s.publishMaster("-failover-abort-no-good-slave", "")
	}
	if !s.record.refused() {
		s.commit(Change{Kind: ChangeRefuse, Op: op})
	}
}

// keepRestarted accepts a restarted master that nobody has better data than, without touching it.
func (s *Supervisor) keepRestarted(op *Op, c choice, read func(*node) bool) {
	master := s.master()
	// With no replica of ours behind it, it could be another deployment's server at a reused address.
	if !master.placed && !s.anyReplica(func(n *node) bool { return read(n) && n.follows }) && !s.listened(master) {
		return
	}
	op.Candidates = s.candidates(op, c, read)
	s.adopt(op, master, OutcomeKept, "it restarted, and no node has better data")
}

// maybeAdoptSuccessor accepts a master that someone else promoted, if it continues the history and
// no replica has more. It reports whether one exists or may yet turn up.
func (s *Supervisor) maybeAdoptSuccessor(read func(*node) bool, complete bool) bool {
	master := s.master()
	var followed *node
	// One that has restarted follows whatever its config last said.
	if read(master) && s.intact() && !master.info.Master && !master.info.parked() {
		if followed = s.visit(master.info.Follows); followed != nil && !followed.probed && !s.late(followed) {
			return true
		}
	}
	for _, n := range s.nodes {
		if n == master || n.alias || !read(n) || !n.info.Master || !n.placed || n.position.beyond == 0 && n != followed {
			continue
		}
		if n != followed && (read(master) && s.intact() || n.member.Led || !n.belongs()) || s.outdone(n, read) {
			continue
		}
		if complete {
			s.adopt(s.agreedOp(), n, OutcomeAdopted, "it was promoted by someone else, and continues the group's history")
		}
		return true
	}
	return false
}

// outdone reports whether a node has recorded history that a successor lacks.
func (s *Supervisor) outdone(successor *node, read func(*node) bool) bool {
	fork := position{era: successor.position.era, offset: successor.position.offset}
	for _, n := range s.nodes {
		if n.belongs() && read(n) && n.placed && n.info.Follows != s.announced(successor) &&
			(position{era: n.position.era, offset: n.position.offset}).compare(fork) > 0 {
			return true
		}
	}
	return false
}

func (s *Supervisor) adopt(op *Op, n *node, outcome, reason string) {
	op.To, op.Outcome, op.Reason, op.Promoted, op.Ended = n.addr, outcome, reason, s.now, s.now
	s.commit(Change{
		Kind: ChangeAdopt, Op: op, Node: n.addr, RunID: n.info.RunID,
		Eras: append(s.unrecordedEras(), eraOf(n.info)), Members: s.unrecordedMembers(),
	})
}

// maybeTakeOver resumes an operation whose driver is dead, stuck or worse placed. It reports
// whether an operation is under way.
func (s *Supervisor) maybeTakeOver() bool {
	if !s.record.deciding() {
		s.orphan = orphan{}
		return false
	}
	driver := s.record.Op.Driver
	report, alive := s.reports[driver], s.cluster.Peers[driver].Alive
	s.track(&s.orphan.abandoned, !alive || !report.Driving || report.Epoch != s.record.Epoch)
	s.track(&s.orphan.outreached, s.record.Op.To.IsZero() && s.own.report.Reach > report.Reach)
	due := s.orphan.abandoned
	if alive && !due.IsZero() {
		due = due.Add(answerTime)
	}
	if s.myTurn(due, s.record.Op.needsMaster()) || s.lasted(s.orphan.outreached, 2*answerTime) {
		s.resume("its driver cannot finish it")
	}
	return true
}

// resume begins the operation in flight again, under a new epoch, from what the nodes say.
func (s *Supervisor) resume(why string) {
	previous := s.record.Op
	op := s.newOp(previous.Kind, previous.Cause)
	op.Votes, op.Down, op.Agreed = previous.Votes, previous.Down, previous.Agreed
	if len(s.agreement.votes) > 0 {
		op = s.agreedOp()
	}
	op.Target, op.Force = previous.Target, previous.Force
	op.Unsettled = previous.Unsettled || !previous.To.IsZero()
	if s.begin(op) {
		s.run.resumed = true
		s.orphan = orphan{}
		s.explain("resuming the %s of epoch %d: %s", previous.Kind, previous.Epoch, why)
	}
}
