package failover

import (
	"slices"
	"time"
)

// keepRecord commits what this monitor has learned, if it is the one to.
func (s *Supervisor) keepRecord() {
	switch {
	case s.committing || !s.cluster.Current:
	case s.record != s.committed && s.maybeRegister():
	case (s.record == s.committed || s.keepingUpWithSentinels()) && !slices.Contains(s.committed.Watchers, s.id):
		s.commit(Change{Kind: ChangeWatch, Seats: s.cluster.Seats})
	case s.lookups.answered && !s.lookups.doubtSince.IsZero(), s.lasted(s.lookups.doubtSince, commitRetry):
		s.commit(Change{Kind: ChangeConfirm})
	case s.record.deciding() || s.run != nil || !s.mayAct():
	case s.maybeAdoptWanted():
	case s.sound():
		s.maybeUpdate()
	}
}

// maybeRegister offers the cluster a record that it lacks. A monitor line alone is not enough: it
// may be a placeholder.
func (s *Supervisor) maybeRegister() bool {
	replace := s.detached && s.committed.Exists()
	if len(s.chain) == 0 || replace && !s.wantedByMajority() || !replace && s.committed.Exists() && !s.record.newerThan(s.committed) {
		return false
	}
	record := s.record.clone()
	record.Chain = s.chain
	return s.commit(Change{Kind: ChangeRegister, Record: record, Replace: replace})
}

// wantedByMajority reports whether most of the group's monitors were sent the same new master.
func (s *Supervisor) wantedByMajority() bool {
	asked, others := 0, 0
	for _, id := range s.cluster.Seats {
		if id == s.id || s.cluster.Peers[id].Alive && s.reports[id].Wanted == s.wanted {
			asked++
		} else if s.watches(id) {
			others++
		}
	}
	return !s.wanted.IsZero() && asked > others
}

func (s *Supervisor) isWanted(n *node) bool {
	for _, report := range s.voters {
		if n.is(report.Wanted) {
			return true
		}
	}
	return false
}

// maybeAdoptWanted accepts a node of the group that an operator has promoted and named.
func (s *Supervisor) maybeAdoptWanted() bool {
	n := s.find(s.wanted)
	if n == nil || !s.wantedByMajority() || !s.inTouch(n) || !n.info.Master || n.member.Led {
		return false
	}
	s.adopt(s.newOp(KindSwitchover, causeRequested), n, OutcomeAdopted, "a majority of the monitors were told to monitor it")
	return true
}

func (s *Supervisor) maybeUpdate() {
	eras, runID := s.unrecordedEras(), s.master().info.RunID
	// Monitors can differ on the members for good, so only news of the history is anyone's to commit.
	s.track(&s.newsSince, len(eras) > 0 || runID != s.record.MasterRunID)
	if s.turn(true) > 0 && !s.myTurn(s.newsSince, true) {
		return
	}
	var members []Member
	for _, m := range s.record.Members {
		if n := s.at(m.Addr); !n.alias {
			members = append(members, s.describe(n))
		}
	}
	members = append(members, s.unrecordedMembers()...)
	if !s.newsSince.IsZero() || !slices.Equal(members, s.record.Members) {
		s.commit(Change{Kind: ChangeUpdate, Members: members, Eras: eras, RunID: runID})
	}
}

// unrecordedMembers are the replicas found since the last update. Each is probed first, as it may
// be a known node under another address.
func (s *Supervisor) unrecordedMembers() (members []Member) {
	for n := range s.replicas {
		if !n.recorded() && (n.probed || s.late(n)) {
			members = append(members, s.describe(n))
		}
	}
	return members
}

// describe is a node's entry in the record, brought up to date.
func (s *Supervisor) describe(n *node) Member {
	m, master := n.member, s.master()
	m.Addr, m.Indirect = n.addr, (m.Indirect || !n.recorded()) && !n.direct
	if n.ip != n.addr.Host && s.inTouch(n) {
		m.IP = n.ip
	}
	present := s.inTouch(n) && s.fresh(n)
	switch {
	case n == master:
		m.AOF, m.Led = n.info.AOF, false
	case present && n.linked:
		m.AOF, m.Barred, m.Writable = n.info.AOF, n.info.Priority == 0, n.info.Writable
		// Until it is saved, its config may still make it a master.
		m.Led = m.Led && n.follows && (!n.informed || n.ordering)
		if n.level {
			m.Synced, m.Missed = n.info.RunID, Point{}
		}
	case !n.lapsed() && s.sound() && s.lasted(n.awaySince, max(10*s.settings.DownAfter, 10*time.Second)):
		m.Missed = Point{ID: master.info.ReplID, Offset: master.info.Offset}
	}
	return m
}

// trackAbsence times the replicas that a sound master is working without.
func (s *Supervisor) trackAbsence() {
	sound := s.sound()
	for n := range s.replicas {
		s.track(&n.awaySince, sound && !s.feeds(n) && (!s.inTouch(n) || !n.linked))
	}
}
