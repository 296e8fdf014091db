package failover

import "time"

type phase int

const (
	beginning phase = iota
	gathering
	// The three steps of a handover, in which a live source passes all its data to a target.
	approaching
	stopping
	draining
	promoting
	ending
	failed
)

// run is the operation that this monitor drives. It is kept nowhere else: another driver starts
// again from what the nodes say.
type run struct {
	epoch   uint64
	resumed bool
	began   time.Time
	phase   phase
	// since is when the phase began.
	since time.Time
	// fencedAt is when the old master was fenced, or given up on.
	fencedAt time.Time
	// promotedAt is when a switchover's target was seen to be a master.
	promotedAt time.Time

	choice
	// sourceSession is the connection that the source was read on.
	sourceSession uint64
	lap           lap
	// relaying is set once the source has been promoted only to pass its data on. A resumed switchover can need that too.
	relaying bool
	// barred is set if the source showed priority 0 before it was promoted.
	barred bool
	// op gathers the evidence, for the next commit.
	op Op
}

// work is what the run has done with one node.
type work struct {
	// ordered is set if the latest order was this run's.
	ordered bool
	// awaited is when the node's time to answer began; zero while it is down.
	awaited time.Time
	// unconfirmed is set while its connection waits for a commit.
	unconfirmed bool
	// claimedSession is the connection on which all others were killed.
	claimedSession uint64
	// pointed is set once it was told to follow the target, ahead of the announcement.
	pointed bool
	// still is set if two reads in a row found nothing more received, and nothing left to apply.
	still    bool
	received int64
}

func (w *work) note(o Order, info *Info) {
	if o.KillClients {
		w.claimedSession = o.Session
	}
	w.still = info.Received == w.received && info.Applied >= info.Received
	w.received = info.Received
}

// claimed reports whether nobody but this driver can have changed the node since it was read.
func (n *node) claimed() bool { return n.session != 0 && n.work.claimedSession == n.session }

// held reports whether the node's position is final.
func (n *node) held() bool { return n.claimed() && n.info.parked() }

// drive takes the run as far as it can go now.
func (s *Supervisor) drive() {
	r := s.run
	if r == nil || r.phase == beginning && s.committing {
		return
	}
	if s.aside() || !s.record.deciding() || s.record.Epoch != r.epoch || s.record.Op.Driver != s.id {
		s.run = nil
		return
	}
	for {
		before := r.phase
		s.runPhase(r)
		if r.phase == before {
			return
		}
	}
}

func (s *Supervisor) runPhase(r *run) {
	switch r.phase {
	case beginning:
		s.start(r)
	case gathering:
		s.gather(r)
	case approaching, stopping, draining:
		s.handOver(r)
	case promoting:
		s.promote(r)
	case ending:
		r.op.Ended = s.now
		s.commit(Change{Kind: ChangeEnd, Op: evidence(r.op.Operation)})
	case failed:
		if !r.resumed || s.reached(r.began.Add(turnTime)) {
			s.resume(r.op.Reason)
		}
	}
}

func (s *Supervisor) start(r *run) {
	r.op, r.began = *s.record.Op, s.now
	for _, n := range s.nodes {
		n.work, n.result = work{received: -1}, Result{}
		if !s.down(n) {
			n.work.awaited = s.now
		}
	}
	if r.op.Kind == KindFailover || r.resumed || s.at(r.op.Target) == nil {
		s.enter(r, gathering)
		return
	}
	r.source, r.target, r.sourceSession = s.master(), s.at(r.op.Target), s.master().session
	s.enter(r, approaching)
}

func (s *Supervisor) enter(r *run, next phase) { r.phase, r.since = next, s.now }

// fail gives up this attempt. The next one rereads every node under a new epoch.
func (s *Supervisor) fail(r *run, reason string) {
	r.op.Reason = reason
	s.enter(r, failed)
}

// failIfSourceLost gives up once the connection that the source was read on no longer answers.
func (s *Supervisor) failIfSourceLost(r *run) bool {
	n := r.source
	lost := n.session != r.sourceSession || n.session == 0 || s.stuck(n)
	if lost {
		s.fail(r, n.addr.String()+" stopped answering")
	}
	return lost
}

// end closes an operation that announces nobody.
func (s *Supervisor) end(r *run, outcome, reason string) {
	r.op.Outcome, r.op.Reason = outcome, reason
	s.enter(r, ending)
}

// poll reads a node again, soon at first and then less often.
func (s *Supervisor) poll(n *node, since time.Time) {
	if n.obeyedAt.Before(since) || s.reached(n.obeyedAt.Add(backoff(since, n.obeyedAt))) {
		s.send(n, Order{})
	}
}

// stuck reports whether a node has left an order unanswered for longer than it may.
func (s *Supervisor) stuck(n *node) bool { return n.ordering && s.waited(n.orderSent, answerTime) }
