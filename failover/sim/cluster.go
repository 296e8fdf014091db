package sim

import (
	"time"

	"github.com/picket-ha/picket/failover"
)

// How long a monitor takes to notice that a peer was killed, or has fallen silent.
const (
	killedLag = 2 * ms
	silentLag = 600 * ms
)

// contact is the state of the link from one monitor to another.
type contact int

const (
	silent contact = iota
	refused
	talking
)

// cluster is the truth about the monitors. Each of them learns it late.
type cluster struct {
	leader   *monitor
	electing bool
	commitLog
}

// membership is what one process believes of the cluster.
type membership struct {
	// truth is what contacts will become.
	truth, contacts [maxMonitors]contact
	contactSince    [maxMonitors]time.Duration
	follows         *monitor
	report          *failover.Report
	reports         [maxMonitors]*failover.Report
	applied         int
	proposal        *proposal
}

func (w *world) contact(a, b *monitor) contact {
	switch {
	case !a.running() || b.frozen || !w.joined(&a.place, &b.place):
		return silent
	case b.incarnation == nil:
		return refused
	}
	return talking
}

func (w *world) talks(a, b *monitor) bool { return w.contact(a, b) == talking }

func (w *world) couldLead(m *monitor) bool {
	count := 0
	for _, peer := range w.watchers {
		if m != nil && w.talks(m, peer) {
			count++
		}
	}
	return count > w.monitors/2
}

// watchLiveness lets each monitor notice what has changed, in its own time.
func (w *world) watchLiveness() {
	for _, m := range w.watchers {
		for _, peer := range w.watchers {
			if m.running() && m != peer && m.truth[peer.index] != w.contact(m, peer) {
				m.notice(peer, w.contact(m, peer))
			}
		}
		if m.running() {
			w.syncSoon(m)
		}
	}
	if w.electing || w.couldLead(w.leader) {
		return
	}
	lag := silentLag + w.between(0, 300*ms)
	if w.leader == nil || w.leader.incarnation == nil {
		lag = w.between(5*ms, 100*ms)
	}
	w.electing = true
	w.after(lag, w.elect)
}

func (m *monitor) notice(peer *monitor, truth contact) {
	w, i := m.w, peer.index
	m.truth[i] = truth
	lag := w.between(killedLag/2, killedLag)
	if truth == silent {
		lag = w.between(silentLag-100*ms, silentLag)
	} else if truth == talking && w.erratic {
		lag = w.between(ms, 100*ms)
	}
	m.later(lag, func() {
		if m.truth[i] != truth {
			return
		}
		if truth == talking {
			peer.gossip(m)
			m.gossip(peer)
		}
		if m.contacts[i] != truth {
			m.contacts[i], m.contactSince[i] = truth, w.now
			m.follows = m.believedLeader()
			m.tellCluster()
			for _, other := range w.watchers {
				w.syncSoon(other)
			}
		}
	})
}

func (w *world) elect() {
	w.electing = false
	if w.couldLead(w.leader) {
		return
	}
	w.leader = nil
	for _, i := range w.random.Perm(w.monitors) {
		if w.couldLead(w.watchers[i]) {
			w.leader = w.watchers[i]
		}
	}
	if w.leader != nil {
		w.detail(w.leader.name, "leads")
	}
	for _, m := range w.watchers {
		w.syncSoon(m)
	}
}

// believedLeader keeps a leader for as long as the monitor cannot know better.
func (m *monitor) believedLeader() *monitor {
	w, leader := m.w, m.follows
	switch {
	case leader == nil:
	case leader == m:
		if m.count(talking) >= w.monitors/2 {
			return m
		}
	case m.contacts[leader.index] == talking && (!w.talks(m, leader) || leader.follows == leader):
		return leader
	}
	return nil
}

func (m *monitor) count(state contact) (peers int) {
	for _, peer := range m.w.watchers {
		if peer != m && m.contacts[peer.index] == state {
			peers++
		}
	}
	return peers
}

func (m *monitor) tellCluster() {
	c := failover.Cluster{Peers: map[string]failover.Peer{}}
	for _, peer := range m.w.watchers {
		c.Seats = append(c.Seats, peer.name)
		if peer != m {
			c.Peers[peer.name] = failover.Peer{
				Alive: m.contacts[peer.index] == talking, Since: m.clock.Add(m.contactSince[peer.index]),
			}
		}
	}
	if m.follows != nil {
		c.Leader, c.Majority, c.Current = m.follows.name, true, true
	}
	c.CutOff = !c.Majority && m.count(silent) > 0
	m.w.detail(m.name, "follows leader %q, with %d peers", c.Leader, m.count(talking))
	m.input(func(s *failover.Supervisor) {
		if s.SetCluster(c); c.Current {
			s.SetRecord(m.w.recordAt(m.applied))
		}
	})
}

// gossip pushes the latest report to a peer. A lost push is repaired later.
func (m *monitor) gossip(peer *monitor) {
	w := m.w
	if m == peer || !w.talks(m, peer) || m.report == nil {
		return
	}
	lag, process := w.latency(&m.place, &peer.place), m.incarnation
	if w.erratic && w.oneIn(30) {
		lag += w.between(0, 500*ms)
	}
	peer.later(lag, func() {
		if report := process.report; w.joined(&m.place, &peer.place) && peer.reports[m.index] != report {
			peer.reports[m.index] = report
			peer.input(func(s *failover.Supervisor) { s.SetReport(m.name, report) })
		}
	})
}
