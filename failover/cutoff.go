package failover

import (
	"slices"
	"time"
)

const (
	// quietTime is how long a master must have been without its replicas before it is fenced.
	quietTime = 2 * time.Second
	// isolationTime is what is left of that once the loss of the majority has been noticed.
	isolationTime = 1200 * time.Millisecond
	// lagMargin covers the moment for which a punctual replica can show a lag of 2.
	lagMargin = 200 * time.Millisecond
)

// cutOff is the state of a monitor that has lost the majority. The others may be replacing the master
// beside it, so it stops that master from taking writes that would be lost.
type cutOff struct {
	since time.Time
	// heard is when a replica was last known to be in touch with the master.
	heard time.Time
	// spent is set once the fence of spentEpoch has been used, so that an operator can overrule it.
	spent      bool
	spentEpoch uint64
	// parking is the node that the fence was sent to, and session the connection on which it took
	// effect. Only that connection may lift it, so a driver that kills it has taken the fence over.
	parking  *node
	session  uint64
	parkedAt time.Time
	released time.Time
}

func (c *cutOff) watching() bool { return !c.since.IsZero() }

func (c *cutOff) note(n *node, r Result) {
	if n != c.parking || n.order.Role != Park {
		return
	}
	if r.Broken || r.Refusal != "" {
		c.spent = false
	} else if !r.WasParked {
		c.session, c.parkedAt = n.order.Session, n.obeyedAt
	}
}

func (s *Supervisor) guardCutOff() {
	c, master := &s.cutOff, s.master()
	lost := len(s.cluster.Seats) > 0 && !s.cluster.Majority && s.safety().Fencing && !s.amongSentinels()
	if s.track(&c.since, lost) {
		c.parking, c.session = nil, 0
		s.probeAll()
	}
	if master.info != nil && slices.ContainsFunc(master.info.Replicas, Downstream.acknowledging) {
		c.heard = latest(c.heard, master.infoAsked)
	}
	if c.spentEpoch != s.record.Epoch || !c.released.IsZero() && c.heard.After(c.released) {
		c.spent, c.released = false, time.Time{}
	}
	switch {
	case !lost:
	case c.session != 0 && c.parking == master && c.session == master.session:
		s.holdFence()
	case !c.spent && !s.paused():
		s.maybeFenceAlone()
	}
}

func (s *Supervisor) maybeFenceAlone() {
	c, n := &s.cutOff, s.master()
	reason := "this monitor has lost the majority, and the master its replicas"
	if s.committed.Exists() && s.record.Master != s.committed.Master && s.at(s.committed.Master) != nil {
		n, reason = s.at(s.committed.Master), "a hello names a newer master"
	} else if !s.abandoned() {
		return
	}
	order := s.fenceOrder()
	order.KillClients = n != s.master()
	if s.inTouch(n) && n.info.Master && n.standing != stranger && s.sendUnconfirmed(n, order) {
		c.spent, c.spentEpoch, c.parking = true, s.record.Epoch, n
		s.explain("parking %s: %s", n.addr, reason)
	}
}

// abandoned reports whether the master has lost its replicas, and one of them may be taking its place.
func (s *Supervisor) abandoned() bool {
	c := &s.cutOff
	return s.lasted(c.since, isolationTime) &&
		s.master().infoAsked.After(latest(c.heard.Add(lagMargin), c.since)) &&
		!s.anyReplica(func(n *node) bool { return n.follows && s.fed(n, quietTime) }) &&
		s.anyReplica(func(n *node) bool {
			hidden := !s.inTouch(n) && n.trouble != Blind && s.lasted(n.lastReply, quietTime)
			return s.promotable(n) && (hidden || s.inTouch(n) && s.lasted(n.straySince, lagMargin))
		})
}

func (s *Supervisor) promotable(n *node) bool {
	return !n.member.Barred && !n.lapsed() && (n.standing != stranger || n.placed)
}

// holdFence sends the parked master's clients away, and un-parks it if nobody has been promoted after all.
func (s *Supervisor) holdFence() {
	c, master := &s.cutOff, s.master()
	if master.order.Role == Park {
		s.sendUnconfirmed(master, Order{KillClients: true})
		return
	}
	recent := latest(c.parkedAt, s.now.Add(-2*closeWatch))
	if s.anyReplica(func(n *node) bool {
		loyal := s.inTouch(n) && n.infoAsked.After(recent) && (n.follows || n.member.Indirect)
		return s.promotable(n) && !loyal
	}) {
		return
	}
	if s.sendUnconfirmed(master, Order{Role: Promote, Unpause: master.paused}) {
		c.parking, c.session, c.released = nil, 0, s.now
		s.explain("un-parking %s: its replicas all still follow it", master.addr)
	}
}
