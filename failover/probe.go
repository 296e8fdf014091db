package failover

import "time"

const (
	// A dead master must be seen within moments of its return, before it takes writes or its
	// replicas sync from it.
	masterRedial  = 25 * time.Millisecond
	replicaRedial = 100 * time.Millisecond
	// minPingPeriod spares a master the pings that would gain a short down-after little.
	minPingPeriod = 50 * time.Millisecond
	// closeWatch is the time between reads of INFO while something is amiss.
	closeWatch = 100 * time.Millisecond
)

type probeState struct {
	probing   bool
	probeSent time.Time
	nextProbe time.Time
	// wantInfo asks for a probe with INFO as soon as possible.
	wantInfo bool
	// suspect is set from the loss of a connection until the next probe.
	suspect bool
	// putOff is when a storm first held back the probe that is due.
	putOff time.Time
	// spared is how long probes have been held back since the last valid reply.
	spared time.Duration
	// unanswered is when the first probe since the last valid reply left.
	unanswered           time.Time
	lastValid, lastReply time.Time
	wasLate              bool
	probed               bool
	trouble              Trouble
	detail, unresolved   string
	denied               Rights
}

// Probed takes the answer to a [Probe].
func (s *Supervisor) Probed(a Answer) {
	n := s.at(a.Node)
	if n == nil || !n.probing {
		return
	}
	routine := a.Info == nil && a.Trouble == n.trouble && a.Session == n.session && a.Denied == n.denied
	if !routine {
		s.restUntil = noTime
	}
	n.probing, n.probed = false, true
	n.trouble, n.detail, n.denied, n.unresolved = a.Trouble, a.Detail, a.Denied, a.Unresolved
	if a.IP != "" {
		n.ip = a.IP
	}
	if a.Trouble != Refused && a.Trouble != Unanswered {
		n.lastReply = s.now
	}
	if a.Trouble == Refused {
		// It will be dialled again soon enough.
		n.wantInfo, n.suspect = false, false
	}
	if a.Trouble == NoTrouble {
		n.lastValid, n.spared = s.now, 0
	}
	if a.Trouble == NoTrouble || a.Trouble == Blind {
		n.unanswered = time.Time{}
	}
	if !n.ordering && (a.Session == 0 || a.Session != n.brokenSession) {
		n.session = a.Session
	}
	// INFO that was asked for before an order ended may show the state before that order.
	if a.Info != nil && n.probeSent.After(n.obeyedAt) {
		s.observe(n, a.Info, n.probeSent)
	} else if a.Info != nil {
		n.wantInfo = true
	}
	n.nextProbe = s.nextPing(n)
}

// Held says that the [Probe] just asked for waits in this monitor's own queue, which is not the node's silence.
func (s *Supervisor) Held(addr Addr) {
	if n := s.at(addr); n != nil && n.probing && n.unanswered.Equal(n.probeSent) {
		n.unanswered = noTime
	}
}

// Sent says that a probe that was held leaves now.
func (s *Supervisor) Sent(addr Addr) {
	if n := s.at(addr); n != nil && n.probing && n.unanswered.IsZero() {
		n.unanswered = s.now
	}
}

// Disconnected says that a node closed an idle connection. That is only a hint, so it is probed.
func (s *Supervisor) Disconnected(addr Addr) {
	if n := s.at(addr); n != nil {
		n.wantInfo, n.suspect = true, true
	}
}

func (s *Supervisor) observe(n *node, info *Info, asked time.Time) {
	previous := n.info
	n.info, n.infoAsked, n.infoAt = info, asked, s.now
	switch {
	case previous == nil || previous.RunID != info.RunID:
		n.runSince, n.roleSince = s.now, s.now
		n.foreignHello, n.newcomers, n.assessment, n.following = false, nil, assessment{}, following{}
		if m := s.record.member(n.addr); m != nil {
			n.member = *m
		}
		if previous != nil {
			s.publishNode("+reboot", n, "")
		}
	case info.LinkUp && previous.LinkUp && info.Offset > previous.Offset:
		n.fedAt = s.now
	}
	if previous != nil && previous.Master != info.Master {
		n.roleSince = s.now
		s.publishRoleChange(n)
	}
	if n == s.master() && s.fresh(n) && len(s.chain) > 0 && s.intact() && (info.Master || info.parked()) {
		s.chain, s.lastSeen = s.record.Chain.with(eraOf(info)), Point{ID: info.ReplID, Offset: info.Offset}
	}
	if n == s.master() {
		s.writes.sample(info, s.now)
		s.overwritten = s.overwritten || info.LinkUp && !s.intact()
	}
	if n.belongs() && (s.chain.index(info.ReplID) >= 0 || len(s.chain) == 0 && n == s.master() && info.Master) {
		s.discover(n)
	}
}

// readSince reports whether a node's INFO was asked for after a moment, and otherwise asks again.
func (s *Supervisor) readSince(n *node, since time.Time) bool {
	if n.info != nil && !n.infoAsked.Before(since) {
		return true
	}
	if n.trouble == NoTrouble && n.probeSent.Before(since) || !n.probing && n.trouble == NoTrouble {
		n.wantInfo = true
	}
	return false
}

// fresh reports whether a node's INFO was asked for once the record's last news of the master was known.
func (s *Supervisor) fresh(n *node) bool { return !n.infoAsked.Before(s.recordSince) }

func (s *Supervisor) probeAll() {
	for _, n := range s.nodes {
		n.wantInfo = true
	}
}

func (s *Supervisor) probe() {
	for _, n := range s.nodes {
		if n.probing {
			continue
		}
		period := s.infoPeriod(n)
		infoDue := n.infoAsked.Add(period)
		// The reads of a calm group ride on its pings, which many groups send together.
		urgent := n.trouble == NoTrouble && period < s.settings.InfoPeriod && s.reached(infoDue)
		if !n.wantInfo && !urgent && !s.reached(n.nextProbe) || s.putsOff(n) {
			continue
		}
		info := n.wantInfo || n.trouble != NoTrouble || s.now.Add(s.pingPeriod(n)/2).After(infoDue) || urgent
		routine := !n.wantInfo && period >= s.settings.InfoPeriod
		if !n.putOff.IsZero() && n.trouble == NoTrouble {
			n.spared = s.now.Sub(n.putOff)
		}
		n.probing, n.probeSent, n.wantInfo, n.suspect, n.putOff = true, s.now, false, false, noTime
		if n.unanswered.IsZero() {
			n.unanswered = s.now
		}
		s.do(Probe{
			Node: n.addr, Info: info, Routine: routine, LastIP: n.ip, Timeout: max(s.settings.DownAfter, 2*answerTime),
			DownAfter: s.settings.DownAfter, Master: n == s.master(), Led: n.member.Led, Thrifty: s.settings.Thrifty,
			NeedsPause: s.master().info != nil && s.needsPause(),
		})
		s.reached(n.unanswered.Add(s.lateAfter()))
	}
}

// pingPeriod keeps the time before the first unanswered probe of a master small beside down-after.
func (s *Supervisor) pingPeriod(n *node) time.Duration {
	period := s.settings.DownAfter / 2
	if n == s.master() {
		// An eighth, less the time for a failover, keeps a freeze within 15% of a long down-after.
		period = max(s.settings.DownAfter/16, s.settings.DownAfter/8-125*time.Millisecond, min(s.settings.DownAfter/4, minPingPeriod))
	}
	switch {
	case n.trouble == Refused && n == s.master() && s.load.Storm && s.pressing:
		period = min(period, 10*masterRedial)
	case n.trouble == Refused && n == s.master():
		period = masterRedial
	case n.trouble == Refused && n.member.Led && s.turn(true) == 0:
		period = 2 * masterRedial
	case n.trouble == Refused && (n.member.Led || s.own.verdict != Up || s.now.Sub(n.unanswered) < time.Minute),
		n.trouble == Unanswered:
		period = min(period, replicaRedial)
	}
	limit := s.settings.PingPeriod
	if s.settings.Thrifty && n.trouble == NoTrouble && n.level && s.sound() && s.feeds(n) {
		// The master's INFO tells of it in between.
		limit = limit * 5 / 2
	}
	return max(min(period, limit), time.Millisecond)
}

func (s *Supervisor) infoPeriod(n *node) time.Duration {
	switch {
	case n.info != nil && n.info.Loading && n.info.Master && (n.member.Led || n == s.master()):
		// It takes no order until it has loaded, and takes writes from then on.
		return masterRedial
	case s.run != nil || s.record.deciding():
		// The driver reads through its orders, and the others keep out of its way.
		return min(closeWatch, s.settings.InfoPeriod)
	case !s.agreement.since.IsZero() && s.turn(false) == 0:
		return backoff(s.agreement.since, n.infoAsked)
	case s.record.repointing() && s.record.Op.Driver == s.id && !s.committing && s.anyReplica(s.inTouch):
		return backoff(s.recordSince, n.infoAsked)
	case s.own.verdict != Up, !s.agreement.since.IsZero(), s.late(s.master()), s.cutOff.watching(), s.record.Op != nil,
		s.now.Sub(n.unsettledSince) < guestTime:
		return min(closeWatch, s.settings.InfoPeriod, s.settings.DownAfter/4)
	case s.relieved && n != s.master():
		// Any monitor may come to drive, and must then know how far the master had got.
		return thriftyReads * s.settings.InfoPeriod
	}
	return s.settings.InfoPeriod
}

// nextTick aligns periodic work to the clock, so that one wake-up serves many groups.
func (s *Supervisor) nextTick(period time.Duration) time.Time {
	return s.now.Add(period - (time.Duration(s.now.UnixNano())+s.settings.Phase)%period)
}

func (s *Supervisor) lateAfter() time.Duration {
	return min(s.settings.DownAfter/4, 500*time.Millisecond)
}

// late reports whether a node is keeping a probe waiting, though it is not yet down.
func (s *Supervisor) late(n *node) bool { return s.lasted(n.unanswered, s.lateAfter()) }

func (s *Supervisor) latenessChanged() (changed bool) {
	for _, n := range s.nodes {
		if late := s.late(n); late != n.wasLate {
			n.wasLate, changed = late, true
		}
	}
	return changed
}

func (s *Supervisor) silent(n *node) bool { return s.lasted(n.unanswered, s.settings.DownAfter) }

func (s *Supervisor) down(n *node) bool { return n.trouble == Refused || s.silent(n) }

// inTouch reports whether a node is answering this monitor.
func (s *Supervisor) inTouch(n *node) bool {
	return n.info != nil && n.trouble == NoTrouble && !s.late(n)
}

// fed reports whether a replica is still receiving from its master.
func (s *Supervisor) fed(n *node, within time.Duration) bool {
	return n.info != nil && n.info.LinkUp && !n.fedAt.IsZero() && !s.lasted(n.fedAt, within)
}
