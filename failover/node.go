package failover

import (
	"slices"
	"time"
)

// guestTime is how long a node outside the record is watched after it was last named.
const guestTime = 5 * time.Second

// node is what this monitor knows of one address.
type node struct {
	addr Addr
	ip   string
	// member is its entry in the record, and empty if it has none.
	member Member
	// listed is set once a node of the group has listed it as a replica, and direct if the master did.
	listed, direct bool
	named          time.Time
	// passedOver is set for a node that was taken for the master and led elsewhere.
	passedOver bool

	probeState
	controlState

	info *Info
	// infoAsked is when info was asked for: it describes the node at that time or later.
	infoAsked time.Time
	infoAt    time.Time
	// runSince and roleSince are when this process, and its role, were first seen.
	runSince, roleSince time.Time
	// fedAt is when it was last seen to have received more from its master.
	fedAt time.Time
	// foreignHello is set once this process has carried the hello of an unknown supervisor.
	foreignHello bool
	// newcomers are the unknown supervisors that were taken for replacements of missing monitors instead.
	newcomers []string

	assessment
	following
	work work
	// shownDown is when clients were told that it is down; zero if they were not.
	shownDown time.Time
}

// belongs tells the group's nodes from those that are only being looked at.
func (n *node) belongs() bool { return !n.alias && (n.listed || n.recorded()) }

func (n *node) recorded() bool { return !n.member.Addr.IsZero() }

func (n *node) lapsed() bool { return n.member.Missed.ID != "" }

// is reports whether addr names this node, by host name or by IP address.
func (n *node) is(addr Addr) bool {
	return addr == n.addr || n.ip != "" && addr == Addr{Host: n.ip, Port: n.addr.Port}
}

func (s *Supervisor) master() *node { return s.at(s.record.Master) }

func (s *Supervisor) at(addr Addr) *node {
	for _, n := range s.nodes {
		if n.addr == addr {
			return n
		}
	}
	return nil
}

// find returns the node that addr leads to, whichever of its addresses that is.
func (s *Supervisor) find(addr Addr) *node {
	found := s.at(addr)
	for _, n := range s.nodes {
		if found == nil && n.is(addr) {
			found = n
		}
	}
	if found == nil || !found.alias {
		return found
	}
	for _, n := range s.nodes {
		if !n.alias && sameProcess(n, found) {
			return n
		}
	}
	return found
}

func sameProcess(a, b *node) bool {
	return a.info != nil && b.info != nil && a.info.RunID == b.info.RunID
}

// replicas yields the group's nodes other than the master.
func (s *Supervisor) replicas(yield func(*node) bool) {
	for _, n := range s.nodes {
		if n.belongs() && n.addr != s.record.Master && !yield(n) {
			return
		}
	}
}

func (s *Supervisor) anyReplica(test func(*node) bool) bool {
	for n := range s.replicas {
		if test(n) {
			return true
		}
	}
	return false
}

// visit makes sure that addr is watched for a while. It returns nil past the limit on nodes.
func (s *Supervisor) visit(addr Addr) *node {
	n := s.at(addr)
	if n == nil {
		n = s.find(addr)
	}
	if n == nil {
		if addr.Port == 0 || len(s.nodes) >= maxMembers {
			return nil
		}
		n = s.add(addr)
	}
	n.named = s.now
	return n
}

func (s *Supervisor) add(addr Addr) *node {
	n := &node{addr: addr, named: s.now, roleSince: s.now}
	n.wantInfo, n.lastValid, n.lastReply = true, s.now, s.now
	s.nodes = append(s.nodes, n)
	return n
}

// syncNodes makes the nodes match the record, which was previous before.
func (s *Supervisor) syncNodes(previous *Record) {
	for _, m := range s.record.Members {
		if s.at(m.Addr) != nil {
			continue
		}
		n := s.add(m.Addr)
		n.ip = m.IP
		if previous != nil && m.Addr != s.record.Master && previous.Master == s.record.Master {
			s.publishNode("+slave", n, "")
		}
	}
	for _, n := range s.nodes {
		if m := s.record.member(n.addr); m != nil {
			n.member = *m
		} else if n.recorded() {
			n.member, n.listed, n.named = Member{}, false, time.Time{}
		}
	}
}

// releaseGuests stops watching the nodes that neither the record nor anyone else names.
func (s *Supervisor) releaseGuests() {
	s.nodes = slices.DeleteFunc(s.nodes, func(n *node) bool {
		// While the master is in trouble, a replica that it listed may be the only copy.
		keep := n.recorded() || n.listed && !s.sound() || s.now.Sub(n.named) < guestTime || s.run != nil
		if !keep {
			s.do(Release{Node: n.addr})
		}
		return !keep
	})
}

// discover watches the replicas that one of the group's nodes feeds.
func (s *Supervisor) discover(source *node) {
	direct := source == s.master()
	for _, replica := range source.info.Replicas {
		n := s.visit(replica.Addr)
		if n == nil {
			continue
		}
		if !n.listed && !n.recorded() {
			s.publishNode("+slave", n, "")
		}
		n.listed, n.direct = true, n.direct || direct
	}
}

// announced is a node's address as clients and other nodes are told it.
func (s *Supervisor) announced(n *node) Addr {
	if s.settings.AnnounceHostnames || n.ip == "" {
		return n.addr
	}
	return Addr{Host: n.ip, Port: n.addr.Port}
}
