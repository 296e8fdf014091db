package failover

import "time"

const (
	// approachTime bounds a switchover's wait for its target to get close. Writes go on meanwhile.
	approachTime = 5 * time.Second
	// closeEnough is how soon a target must reach where its source just was.
	closeEnough = 100 * time.Millisecond
	// drainTime bounds the wait for the target while writes are stopped, and courtesyTime the wait
	// for the other replicas, which can also catch up from the new master's backlog.
	drainTime    = 500 * time.Millisecond
	courtesyTime = 50 * time.Millisecond
	// pauseTime outlasts a handover, and frees the clients if its driver dies.
	pauseTime = 5 * time.Second
)

// lap is one attempt of the target to reach an offset that the source has had.
type lap struct {
	began  time.Time
	offset int64
	marked bool
}

// handOver moves all of a live source's data to the target, and then has the target promoted. The
// source is the master in a switchover, or in a failover the freshest replica, promoted unannounced.
func (s *Supervisor) handOver(r *run) {
	source := r.source
	switch {
	case s.failIfSourceLost(r):
	case r.phase == approaching:
		s.approach(r)
	case source.ordering:
	case r.phase == stopping:
		s.stop(r)
	default:
		s.drain(r)
	}
}

func (s *Supervisor) approach(r *run) {
	source, target := r.source, r.target
	limit := approachTime
	if r.relaying {
		limit = answerTime
		if s.mustRelay(r) {
			limit = s.settings.FailoverTimeout
		}
		s.pointAt(source, target)
	}
	if s.lasted(r.since, limit) || target.trouble == Refused || s.stuck(target) {
		s.abandon(r, target.addr.String()+" did not catch up")
		return
	}
	if !target.claimed() {
		s.send(target, Order{KillClients: true})
	}
	if r.lap.began.IsZero() {
		r.lap = lap{began: s.now}
	}
	if !r.lap.marked {
		if source.infoAsked.Before(r.lap.began) {
			s.send(source, Order{})
			return
		}
		r.lap.offset, r.lap.marked = source.info.Offset, true
	}
	switch {
	case !source.info.Master:
		s.fail(r, source.addr.String()+" is no longer a master")
	case r.op.Kind == KindSwitchover && source == s.master() && !r.resumed && !s.intact():
		// It restarted while the operation was being committed, so a replica may have more.
		s.fail(r, source.addr.String()+" has restarted")
	case !target.claimed():
	case !target.info.LinkUp || !caughtUp(target, source, r.lap.offset):
		s.poll(target, r.lap.began)
	case s.now.Sub(r.lap.began) > max(closeEnough, s.now.Sub(r.since)/4):
		r.lap = lap{began: s.now}
		s.send(source, Order{})
	default:
		s.stopWrites(r)
	}
}

// pointAt lets the parked replicas follow a relay. One that missed the relay's id would need a
// full sync from the target.
func (s *Supervisor) pointAt(source, target *node) {
	for _, n := range s.nodes {
		if n != source && n.held() && (n == target || canContinue(n.info, source.info)) {
			s.send(n, Order{Role: Follow, Master: s.announced(source)})
		}
	}
}

func caughtUp(n, source *node, offset int64) bool {
	return n.info.ReplID == source.info.ReplID && n.info.Offset >= offset && !n.info.Loading && n.info.keepsPosition()
}

// needsPause reports whether parking alone would lose writes in a switchover.
func (s *Supervisor) needsPause() bool {
	return !s.master().info.ParkingSuffices() || s.replicasTakeWrites()
}

// stopWrites leaves the source's clients connected: each write gets OK or READONLY, and none is in doubt.
func (s *Supervisor) stopWrites(r *run) {
	order := Order{Role: Park}
	if r.source == s.master() && s.needsPause() {
		order = Order{Pause: pauseTime}
	}
	if s.send(r.source, order) {
		s.enter(r, stopping)
	}
}

// stop checks the reply to the order that stopped the source.
func (s *Supervisor) stop(r *run) {
	source := r.source
	switch {
	case source.result.WasParked, source.order.Role != Park && !source.info.Master:
		// A monitor that is cut off has parked it, and could un-park it: it has to be claimed.
		s.fail(r, source.addr.String()+" was parked by another monitor")
	case source.result.Refusal != "":
		s.abandon(r, source.addr.String()+" refused to stop: "+source.result.Refusal)
	case source == s.master() && source.info.Writable && !source.paused:
		s.abandon(r, source.addr.String()+" takes writes as a replica")
	default:
		s.enter(r, draining)
	}
}

func (s *Supervisor) drain(r *run) {
	source, target := r.source, r.target
	waiting := false
	for _, n := range s.nodes {
		linked := n.belongs() && s.inTouch(n) && n.info.LinkUp && s.find(n.info.Follows) == source
		if n == target || linked && !s.lasted(r.since, courtesyTime) {
			if !caughtUp(n, source, source.info.Offset) {
				s.poll(n, r.since)
				waiting = true
			}
		}
	}
	switch {
	case !target.claimed() || waiting && s.lasted(r.since, drainTime):
		s.abandon(r, target.addr.String()+" did not reach the final offset")
	case waiting:
	case source.order.Role != Park:
		// The writes that were held then get READONLY, and are not left in doubt.
		if s.send(source, Order{Role: Park, Unpause: source.paused && !s.replicasTakeWrites()}) {
			s.enter(r, stopping)
		}
	case !target.held():
		// A source that restarts empty would wipe it before it is promoted.
		if s.send(target, Order{Role: Park}); s.lasted(r.since, drainTime) {
			s.abandon(r, target.addr.String()+" did not stop")
		}
	default:
		if r.op.Kind == KindSwitchover {
			r.op.Candidates = s.candidates(&r.op, r.choice, s.inTouch)
		}
		s.pick(r, choice{source: target, target: target})
	}
}

// mustRelay reports whether the relay may not be announced in the target's place.
func (s *Supervisor) mustRelay(r *run) bool {
	return r.source != s.master() && (r.source.member.Barred || r.barred)
}

// abandon leaves the data with the source.
func (s *Supervisor) abandon(r *run, reason string) {
	source := r.source
	switch {
	case s.mustRelay(r):
		s.fail(r, reason)
	case r.op.Kind == KindSwitchover && r.phase == approaching && !r.relaying:
		s.end(r, OutcomeUndone, reason)
	default:
		r.op.Reason = reason
		s.pick(r, choice{source: source, target: source})
	}
}

// maybeLiftLatePause undoes a pause that reached the master after its switchover had been given up.
// That takes an operation: a lone order could be late in turn, and lift the next switchover's pause.
func (s *Supervisor) maybeLiftLatePause() {
	master := s.master()
	late := master.paused && master.order.Role == KeepRole && master.order.Pause > 0 && master.obeyedAt.After(s.recordSince)
	if late && s.run == nil && s.record.Op == nil && s.sound() && !s.lasted(master.obeyedAt, pauseTime) &&
		s.begin(s.newOp(KindSwitchover, causeRequested)) {
		s.explain("lifting a pause that reached %s too late", master.addr)
	}
}
