package failover

import "time"

// lookups tracks whether this monitor may tell clients who the master is.
type lookups struct {
	// doubtSince is when it may have begun to miss a failover; zero if it has not.
	doubtSince time.Time
	// proposed is when the commit in flight left. Its success ends any earlier doubt.
	proposed time.Time
	// requested is set while an operator's word is the latest news.
	requested bool
	current   bool
	// guessed is set while the nodes have led to another master than the one whose epoch the config gave.
	guessed bool
	// answered is set once clients may have been told a master.
	answered bool
}

func (l *lookups) doubt(now time.Time) { l.doubtSince, l.requested = now, false }

func (l *lookups) committed() {
	if l.proposed.After(l.doubtSince) {
		l.doubtSince = noTime
	}
}

// Lookup returns the master, and whether clients may be told it.
func (s *Supervisor) Lookup() (master Addr, current bool) {
	return s.announced(s.master()), s.lookups.current
}

func (s *Supervisor) judgeLookups() {
	l := &s.lookups
	// One commit ends the doubt of every group. Reading all their nodes is for when that is slow.
	askRedis := !s.cluster.Majority || !s.cluster.Current || !l.answered || s.lasted(l.doubtSince, turnTime)
	vouched := l.doubtSince.IsZero() || l.requested || askRedis && s.redisConfirms() || s.alone()
	if vouched && !s.cluster.CutOff {
		l.doubtSince = noTime
	}
	l.current = vouched && !s.behindPeer() && (!l.guessed || len(s.peers) == 0)
	l.answered = l.answered || l.current
}

func (s *Supervisor) behindPeer() bool {
	for _, id := range s.cluster.Seats {
		if report := s.reports[id]; !s.detached && !report.Aside && report.MasterEpoch > s.record.MasterEpoch {
			return true
		}
	}
	return false
}

// alone reports whether there is nobody who could know better, and Redis has had its say.
func (s *Supervisor) alone() bool {
	master := s.master()
	return len(s.peers) == 0 && len(s.cluster.Seats) <= 1 && !s.cluster.Current && len(s.record.Watchers) <= 1 &&
		(len(s.chain) > 0 || s.down(master) || s.late(master) || master.trouble != NoTrouble)
}

// redisConfirms reports whether the nodes themselves show that no other has been promoted.
func (s *Supervisor) redisConfirms() bool {
	master, since := s.master(), s.lookups.doubtSince
	if len(s.chain) == 0 || !s.readSince(master, since) || !s.inTouch(master) || !master.info.Master || master.standing == stranger {
		return false
	}
	return !s.anyReplica(func(n *node) bool {
		switch {
		case !s.promotable(n):
			return false
		case s.readSince(n, since) && s.inTouch(n):
			return !n.follows && !n.linked
		case s.acknowledges(n), n.trouble == Refused && s.intact():
			return false
		}
		// A monitor with no record of its own may have been given replicas that never existed.
		return s.record.Revision > 0 || !n.probed && !s.late(n)
	})
}

func (s *Supervisor) acknowledges(n *node) bool {
	for _, replica := range s.master().info.Replicas {
		if n.is(replica.Addr) && replica.acknowledging() {
			return true
		}
	}
	return false
}
