package failover

import (
	"slices"
	"time"
)

// standing is what a node's data is worth to the group, from least to most.
type standing int

const (
	unread standing = iota
	// stranger: its data is someone else's. It is never promoted, parked or repointed.
	stranger
	loading
	empty
	// unplaced: it follows one of the group's nodes, with data of unknown history.
	unplaced
	// outdated: it is known to lack writes that the group has had for some time.
	outdated
	// restored: it restarted from a file that tells nothing of its history.
	restored
	current
)

type assessment struct {
	standing standing
	// why explains any standing but current.
	why string
	// position is valid if placed.
	position position
	placed   bool
	// alias is set if another address leads to the same process.
	alias bool
}

// assess brings every node's standing up to date.
func (s *Supervisor) assess() {
	for i, n := range s.nodes {
		n.alias = false
		for j, other := range s.nodes {
			if i != j && sameProcess(n, other) && s.betterAddress(other, n, j < i) {
				n.alias = true
			}
		}
	}
	for _, n := range s.nodes {
		if n.info != nil {
			n.standing, n.why = s.classify(n)
			s.trackFollowing(n)
		}
	}
	for _, n := range s.nodes {
		if n.standing == outdated && s.aheadOfCurrent(n) {
			n.standing, n.why = current, ""
		}
	}
	s.trackAbsence()
}

// aheadOfCurrent reports whether a node has more than one that is not known to lack anything.
func (s *Supervisor) aheadOfCurrent(n *node) bool {
	return n.placed && slices.ContainsFunc(s.nodes, func(other *node) bool {
		return other.belongs() && other.standing == current && s.inTouch(other) && other.position.compare(n.position) < 0
	})
}

func (s *Supervisor) betterAddress(a, b *node, first bool) bool {
	switch master := s.master(); {
	case a == master || b == master:
		return a == master
	case s.down(a) != s.down(b):
		return s.down(b)
	case a.recorded() != b.recorded():
		return a.recorded()
	}
	return first
}

func (s *Supervisor) classify(n *node) (standing, string) {
	at, placed := s.chain.locate(n.info)
	n.position, n.placed = position{}, placed && !n.info.Loading && !n.info.flushed()
	if n.placed {
		n.position = s.chain.rewind(at)
	}
	if len(s.chain) == 0 {
		return unread, "the group's history is not known yet"
	}
	// An ex-master that starts as a master again was not promoted by a person.
	if n.member.WasMaster && n.info.Master && n.info.RunID != n.member.Synced && s.fresh(n) &&
		(n.placed || n.info.Keys == 0 && !n.info.Loading) {
		n.member.Led = true
	}
	if why := s.strangeness(n); why != "" && n.member.Admitted != n.info.RunID {
		return stranger, why
	}
	switch {
	case n.info.Loading:
		return loading, "it is loading its data"
	case n.placed && n == s.master() && s.intact():
		return current, ""
	case n.placed && at.era < s.chain.index(s.record.Floor):
		return outdated, "its data is from before the last failover"
	case n.placed && s.chain.before(at, n.member.Missed):
		return outdated, "it was away while the group took writes"
	case n.placed:
		return current, ""
	case n.info.Keys == 0:
		return empty, "it is empty, and has not finished a sync"
	case s.depleted(n):
		return empty, "it has lost most of the data"
	case !s.restarted(n), n.info.hasSynced():
		return unplaced, "its data is not from this group's history"
	case n.lapsed():
		return outdated, "it was away while the group took writes"
	}
	return restored, "it restarted with data of unknown age"
}

// depleted spots a node that restarted empty, though a few writes have reached it since. One whose
// keys have expired or were deleted still has the log to show for them.
func (s *Supervisor) depleted(n *node) bool {
	return slices.ContainsFunc(s.nodes, func(other *node) bool {
		return other.belongs() && other.standing > empty && n.info.Keys < other.info.Keys/2 &&
			(!n.info.AOF || !other.info.AOF || n.info.LogSize < other.info.LogSize/2)
	})
}

// restarted reports whether a restart explains why a node's history is unknown.
func (s *Supervisor) restarted(n *node) bool {
	return n == s.master() || n.member.Led || n.member.AOF && n.info.AOF && n.info.RunID != n.member.Synced
}

// strangeness says why a node's data is not the group's to overwrite; "" if it is.
func (s *Supervisor) strangeness(n *node) string {
	info, isMaster := n.info, n == s.master()
	ours := isMaster || n.member.Led
	switch {
	case n.placed && n.position.beyond == 0, isMaster && s.intact() && (info.Master || info.parked()):
		return ""
	case n.foreignHello && !n.placed:
		return "another cluster's monitors watch it"
	case info.parked():
		// Its own monitors may have parked it.
		if n.standing == stranger {
			return n.why
		}
		return ""
	case !info.Master:
		upstream := s.find(info.Follows)
		if upstream == nil || !upstream.belongs() && !upstream.placed || upstream.standing == stranger {
			return "it follows " + info.Follows.String() + ", which is not of this group"
		}
		return ""
	case n.placed && !ours:
		return "it was promoted by hand and has taken writes"
	case n.placed:
		return ""
	case s.feedsOutsiders(n) && (!isMaster || !s.listened(n)):
		return "it feeds replicas that are not of this group"
	case info.Keys > 0 && !s.restarted(n):
		return "it holds data that this group's history does not explain"
	}
	return ""
}

func (s *Supervisor) feedsOutsiders(n *node) bool {
	for _, replica := range n.info.Replicas {
		if known := s.find(replica.Addr); replica.Addr.Port != 0 && (known == nil || !known.belongs()) {
			return true
		}
	}
	return false
}

// listened reports whether a process has been watched for long enough to have carried the hellos
// of any other cluster that it belongs to.
func (s *Supervisor) listened(n *node) bool {
	return s.lasted(n.runSince, 2500*time.Millisecond)
}

// intact reports whether the process last read at the master's address is the recorded one.
// A master's replication id never survives a restart, so it proves the same.
func (s *Supervisor) intact() bool {
	info := s.master().info
	if info == nil || !info.Master {
		return info != nil && info.RunID == s.record.MasterRunID
	}
	if s.record.MasterRunID == "" {
		return info.Keys > 0 || info.ReplID2 != ""
	}
	return info.RunID == s.record.MasterRunID || info.ReplID == s.record.Chain.newest()
}

// sound reports whether this monitor sees the recorded master at work.
func (s *Supervisor) sound() bool {
	master := s.master()
	return s.inTouch(master) && s.intact() && master.info.Master && !master.info.HandingOver &&
		s.fresh(master)
}

// steady reports whether a node has held the group's data in memory since it was last linked,
// so that no restart can have set it back.
func (s *Supervisor) steady(n *node) bool {
	if n.standing != current {
		return false
	}
	if n == s.master() {
		return s.intact()
	}
	return n.info.RunID == n.member.Synced || n.position.beyond == 0 && n.info.hasSynced()
}
