package failover

import "time"

// gather brings the group to rest, so that positions are final, and then chooses.
func (s *Supervisor) gather(r *run) {
	if r.op.needsMaster() && !s.reachMaster(r) {
		return
	}
	fenced := s.fence(r)
	if fenced && r.fencedAt.IsZero() {
		r.fencedAt = s.now
	}
	settled := fenced
	for n := range s.replicas {
		settled = s.settle(r, n) && settled
	}
	if !settled {
		return
	}

	c := s.choose(&r.op, (*node).held, r.began)
	if c.wait != "" {
		if s.obstacle != c.wait {
			s.obstacle = c.wait
			s.explain("waiting: %s", c.wait)
		}
		return
	}
	s.obstacle = ""
	r.op.Candidates = s.candidates(&r.op, c, (*node).held)
	if c.target == nil {
		s.end(r, OutcomeRefused, describeRefusal(r.op.Candidates))
		return
	}
	// Until the choice is committed, a node that turns up with more can still overturn it.
	if s.record.Op.To != c.source.addr {
		r.choice, r.op.Chosen = c, s.now
		s.commitChoice(r)
		return
	}
	s.pick(r, c)
	r.op.Chosen = s.record.Op.Chosen
}

func (s *Supervisor) pick(r *run, c choice) {
	r.choice, r.sourceSession, r.op.Chosen = c, c.source.session, s.now
	s.enter(r, promoting)
}

// reachMaster claims a master that is known to be alive. If it still has the group's data, it simply
// takes up its role again. It reports whether the replicas must be gathered as well.
func (s *Supervisor) reachMaster(r *run) bool {
	master := s.master()
	switch {
	case master.standing == stranger:
		return true
	case master.claimed() && s.steady(master) && !r.op.Unsettled:
		r.op.Reason = "the master still has the group's data"
		s.pick(r, choice{source: master, target: master})
	case master.claimed():
		return true
	case len(s.agreement.votes) > 0 && !s.agreedOp().needsMaster():
		s.fail(r, "the master is down")
	case s.waited(r.began, answerTime):
		// If it turns out to be parked or dead, the verdicts will say so.
		s.end(r, OutcomeUndone, "the master did not answer")
	default:
		s.send(master, Order{KillClients: true})
	}
	return false
}

// fence parks the old master, and reports whether that is done or past waiting for.
func (s *Supervisor) fence(r *run) bool {
	master := s.master()
	if master.held() || master.standing == stranger && !s.forced(&r.op, master) {
		return true
	}
	s.send(master, s.fenceOrder())

	_, helped := s.finalOffset()
	peerInTouch := false
	for id, report := range s.voters {
		peerInTouch = peerInTouch || id != s.id && report.InTouch
	}
	feeding := s.anyReplica(func(n *node) bool { return n.follows && s.fed(n, s.settings.DownAfter/2) })
	replying := master.trouble == Unwell || s.inTouch(master)
	switch {
	case helped:
		return true
	case !r.op.masterDied() && (peerInTouch || feeding) && !s.waited(r.began, s.settings.DownAfter):
		return false
	case replying && master.standing != loading && master.result.Refusal == "":
		return s.outOfTime(r, master)
	}
	return true
}

// outOfTime reports whether a node has had its time to answer. A wait for this monitor's own commit does not count.
func (s *Supervisor) outOfTime(r *run, n *node) bool {
	if s.inTouch(n) && n.session != 0 && n.confirmedSession != n.session {
		n.work.unconfirmed = true
		return s.lasted(r.began, s.settings.FailoverTimeout+answerTime)
	}
	if n.work.unconfirmed {
		n.work.unconfirmed, n.work.awaited = false, s.now
	}
	return s.waited(latest(r.began, n.work.awaited), answerTime)
}

// finalOffset is where the fenced master's stream ends, if this monitor or another has seen that.
func (s *Supervisor) finalOffset() (Point, bool) {
	if master := s.master(); master.held() && s.intact() {
		return Point{ID: master.info.ReplID, Offset: master.info.Offset}, true
	}
	for _, report := range s.voters {
		if report.Epoch == s.record.Epoch && report.Fenced.ID != "" {
			return report.Fenced, true
		}
	}
	return Point{}, false
}

// helpFence parks the old master for a driver that cannot reach it.
func (s *Supervisor) helpFence() {
	master := s.master()
	if !s.record.deciding() || s.run != nil || s.record.Op.needsMaster() || s.own.fencedEpoch == s.record.Epoch ||
		s.reports[s.record.Op.Driver].InTouch || !s.inTouch(master) || master.standing <= loading {
		return
	}
	if !master.info.parked() {
		// Once a node is chosen, it may be this one.
		if s.record.Op.To != master.addr {
			s.send(master, s.fenceOrder())
		}
		return
	}
	s.own.fenced, s.own.fencedEpoch = Point{ID: master.info.ReplID, Offset: master.info.Offset}, s.record.Epoch
	s.reached(s.now.Add(time.Nanosecond))
}

// settle claims a replica, lets it drain and parks it. It reports whether to stop waiting for it.
func (s *Supervisor) settle(r *run, n *node) bool {
	if n.held() || n.trouble == Refused || n.trouble == Blind || n.standing == stranger && !s.forced(&r.op, n) {
		return true
	}
	if n.work.awaited.IsZero() && s.inTouch(n) {
		n.work.awaited = s.now
	}
	switch {
	case n.info == nil:
	case !n.claimed() && r.op.masterDied() && !n.info.LinkUp:
		// It has read to the end, and a restarted master could wipe it at any moment.
		s.send(n, Order{Role: Park, KillClients: true})
	case !n.claimed():
		s.send(n, Order{KillClients: true})
	case (r.op.masterDied() || !r.fencedAt.IsZero()) && s.hasAll(r, n):
		s.send(n, Order{Role: Park})
	default:
		s.poll(n, r.began)
	}
	if n.claimed() && n.result.Refusal == "" {
		return s.stuck(n)
	}
	return n.work.awaited.IsZero() || s.outOfTime(r, n)
}

// hasAll reports whether a replica has all that it will get. Parking discards the rest.
func (s *Supervisor) hasAll(r *run, n *node) bool {
	if !n.info.LinkUp || !n.follows || !n.placed || n.position.beyond > 0 || s.waited(r.fencedAt, answerTime) {
		return true
	}
	if final, known := s.finalOffset(); known && final.ID == n.info.ReplID {
		return n.info.Offset >= final.Offset
	}
	return n.work.still
}
