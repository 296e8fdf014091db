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
	case n == r.target:
		s.commitPromotion(r)
	case s.record.Chain.index(n.info.ReplID) < 0:
		s.commitChoice(r)
	default:
		r.lap = lap{}
		s.enter(r, approaching)
	}
}

func (s *Supervisor) commitChoice(r *run) {
	n := r.source
	r.op.To = n.addr
	s.commit(Change{
		Kind: ChangeChoose, Op: evidence(r.op.Operation), Node: n.addr,
		Eras: append(s.unrecordedEras(), eraOf(n.info)),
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
