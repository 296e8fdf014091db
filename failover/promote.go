package failover

// promote commits the choice, makes the source a master, and commits that. The second commit
// announces it, unless it is only a relay.
func (s *Supervisor) promote(r *run) {
	n := r.source
	if s.failIfSourceLost(r) || n.ordering {
		return
	}
	// The chain gets each id before the next one hides it: Redis remembers only two.
	if s.record.Op.To != n.addr || !n.info.Master && s.record.Chain.index(n.info.ReplID) < 0 {
		s.commitChoice(r)
		return
	}
	if !n.info.Master || n.paused {
		r.barred = n.info.Priority == 0
		if n.order.Role == Promote && n.work.ordered && n.result.Refusal != "" {
			s.fail(r, n.addr.String()+" refused promotion: "+n.result.Refusal)
		} else if s.send(n, Order{Role: Promote, Unpause: s.mayBePaused(n)}) && n == r.target && n != s.master() {
			s.publishNode("+failover-state-send-slaveof-noone", n, "")
			s.publishNode("+failover-state-wait-promotion", n, "")
		}
		return
	}
	switch {
	case n == r.target && s.linkAhead(r):
	case n == r.target:
		s.commitPromotion(r)
	case s.record.Chain.index(n.info.ReplID) < 0:
		s.commitChoice(r)
	default:
		r.lap, r.relaying = lap{}, true
		s.enter(r, approaching)
	}
}

// linkAhead has the nodes follow a switchover's target before clients hear of it, as a busy client
// overruns the backlog within milliseconds. It reports whether to wait for them.
func (s *Supervisor) linkAhead(r *run) (waiting bool) {
	target := r.target
	if r.op.Kind != KindSwitchover || target == s.master() {
		return false
	}
	if r.promotedAt.IsZero() {
		r.promotedAt = s.now
	}
	for _, n := range s.nodes {
		switch {
		case n == target || !n.belongs() || !s.inTouch(n) || n.info.LinkUp && n.info.ReplID == target.info.ReplID:
		case n.work.pointed:
			s.poll(n, r.promotedAt)
			waiting = true
		case (n == s.master() || n.held() || n.follows) && n.standing == current && canContinue(n.info, target.info):
			n.work.pointed = s.send(n, Order{Role: Follow, Master: s.announced(target)})
			waiting = true
		}
	}
	if waiting && s.record.Chain.index(target.info.ReplID) < 0 {
		s.commitChoice(r)
	}
	return waiting && !s.lasted(r.promotedAt, courtesyTime)
}

func (s *Supervisor) commitChoice(r *run) {
	n := r.source
	r.op.To = n.addr
	era := eraOf(n.info)
	era.Provisional = true
	s.commit(Change{
		Kind: ChangeChoose, Op: evidence(r.op.Operation), Node: n.addr,
		Eras: append(s.unrecordedEras(), era),
	})
}

func (s *Supervisor) commitPromotion(r *run) {
	n, op := r.source, r.op.Operation
	op.To, op.Promoted = n.addr, s.now
	var absent []Addr
	switch {
	case n != s.master():
		op.Outcome = OutcomePromoted
		for _, other := range s.nodes {
			if !s.inTouch(other) {
				absent = append(absent, other.addr)
			}
		}
	case op.Kind == KindSwitchover:
		op.Outcome = OutcomeUndone
	default:
		op.Outcome = OutcomeKept
	}
	s.commit(Change{
		Kind: ChangePromote, Op: evidence(op), Node: n.addr, RunID: n.info.RunID,
		Eras: []Era{eraOf(n.info)}, Nodes: absent,
	})
}
