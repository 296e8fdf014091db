package failover

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// The ways in which a requested failover is refused.
var (
	ErrInProgress  = errors.New("an operation is in progress")
	ErrNoMajority  = errors.New("this monitor cannot reach a majority")
	ErrSentinels   = errors.New("real Sentinels are in charge of this group: ask one of them")
	ErrNoCandidate = errors.New("no suitable replica")
)

// request is an operator's SENTINEL FAILOVER, until its operation is committed.
type request struct {
	to    Addr
	force bool
	since time.Time
	// epoch is set once the operation has been proposed.
	epoch uint64
}

// Request asks for a switchover, or for a failover if the master does not answer. To may be zero.
// Force overrides every wait and refusal but priority 0. Unless it fails at once, a [Reply] follows.
func (s *Supervisor) Request(to Addr, force bool) error {
	err := s.mayRequest(force)
	if err == nil {
		s.request, s.restUntil = &request{to: to, force: force, since: s.now}, noTime
	}
	return err
}

func (s *Supervisor) mayRequest(force bool) error {
	switch {
	case s.request != nil, !force && (s.record.Op != nil || s.run != nil):
		return ErrInProgress
	case !s.mayAct() && s.sentinelsInCharge():
		return ErrSentinels
	case !s.mayAct():
		return ErrNoMajority
	}
	return nil
}

func (s *Supervisor) serveRequest() {
	r := s.request
	switch {
	case r == nil || s.committing:
	case r.epoch != 0 && s.record.Epoch == r.epoch && s.record.Op != nil && s.record.Op.Driver == s.id:
		s.reply(nil)
	case !s.mayAct() || s.lasted(r.since, 3*answerTime):
		s.reply(ErrNoMajority)
	case !r.force && s.record.Op != nil:
		s.reply(ErrInProgress)
	default:
		master := s.master()
		read, complete := s.survey(r.since)
		if (!complete || !read(master) && s.own.verdict == Up) && !s.lasted(r.since, answerTime) {
			return
		}
		op, err := s.requestedOp(r, read)
		if err != nil {
			s.explain("requested failover refused: %v", err)
			s.reply(err)
		} else if s.begin(op) {
			r.epoch = op.Epoch
		}
	}
}

func (s *Supervisor) reply(err error) {
	s.request = nil
	s.do(Reply{Err: err})
}

func (s *Supervisor) requestedOp(r *request, read func(*node) bool) (*Op, error) {
	op, master := s.newOp(KindFailover, causeRequested), s.master()
	op.Force, op.Unsettled = r.force, s.record.deciding()
	if !r.to.IsZero() {
		n := s.find(r.to)
		if n == nil || !n.belongs() || n == master {
			return nil, fmt.Errorf("%w: %s is not a replica of this group", ErrNoCandidate, r.to)
		}
		op.Target = n.addr
	}
	if read(master) && master.info.HandingOver {
		return nil, ErrInProgress
	}
	if read(master) && s.sound() && !r.force {
		op.Kind = KindSwitchover
		return op, s.chooseSwitchoverTarget(op, read)
	}
	c := s.choose(op, read, s.now)
	if c.target == nil || c.target == master && master.info.Master || !op.Target.IsZero() && c.target.addr != op.Target {
		return nil, fmt.Errorf("%w: %s", ErrNoCandidate, describeCandidates(s.candidates(op, choice{}, read)))
	}
	if c.target.standing == stranger {
		op.Target = c.target.addr
	}
	return op, nil
}

func (s *Supervisor) chooseSwitchoverTarget(op *Op, read func(*node) bool) error {
	master := s.master()
	switch {
	case master.denied&RightSlaveOf != 0:
		return fmt.Errorf("%w: the master denies SLAVEOF", ErrNoCandidate)
	case s.needsPause() && master.denied&RightPause != 0:
		return fmt.Errorf("%w: before Redis 7.0, and with writable replicas, "+
			"a switchover needs CLIENT PAUSE, which the master denies", ErrNoCandidate)
	}
	var best *node
	for n := range s.replicas {
		if !read(n) || !s.couldTakeOver(n) || s.drained(n) || !op.Target.IsZero() && n.addr != op.Target {
			continue
		}
		if best == nil || cmp.Or(preference(n, best), best.position.compare(n.position)) < 0 {
			best = n
		}
	}
	if best == nil {
		return fmt.Errorf("%w: none is linked to the master, answering, of a priority above 0 and on a host that is not drained", ErrNoCandidate)
	}
	op.Target = best.addr
	return nil
}

// couldTakeOver reports whether a replica is fit to replace a master that is well.
func (s *Supervisor) couldTakeOver(n *node) bool {
	return s.inTouch(n) && n.linked && n.standing == current && n.info.Priority != 0 && n.denied&RightSlaveOf == 0
}

// Plan says what Request would do, by what the nodes last said. It changes nothing.
func (s *Supervisor) Plan(to Addr) (status.Operation, error) {
	if err := s.mayRequest(false); err != nil {
		return status.Operation{}, err
	}
	op, err := s.requestedOp(&request{to: to}, s.inTouch)
	if err != nil {
		return status.Operation{}, err
	}
	c := s.choose(op, s.inTouch, s.now)
	if op.Kind == KindSwitchover {
		c = choice{source: s.master(), target: s.at(op.Target)}
	}
	op.To, op.Reason, op.Candidates = c.target.addr, c.wait, s.candidates(op, c, s.inTouch)
	return op.Operation, nil
}
