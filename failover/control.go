package failover

import (
	"slices"
	"time"
)

// refusalRetry spaces the orders to a node that refused one, as it does while it loads or is busy.
const refusalRetry = 20 * time.Millisecond

// controlState is the state of a node's control connection, which serves as a fencing token.
type controlState struct {
	session       uint64
	brokenSession uint64
	// proposedSession was open when the commit in flight was proposed, and becomes confirmedSession
	// with it. Any driver that this monitor does not know of by then will kill that connection.
	proposedSession, confirmedSession uint64

	ordering  bool
	order     Order
	orderSent time.Time
	obeyedAt  time.Time
	// result is that of the last order.
	result Result
	// paused is set while a pause of this monitor's may be in force.
	paused bool
}

// Obeyed takes the result of an [Order].
func (s *Supervisor) Obeyed(r Result) {
	n := s.at(r.Node)
	if n == nil || !n.ordering {
		return
	}
	n.ordering, n.obeyedAt, n.result, s.restUntil = false, s.now, r, noTime
	s.cutOff.note(n, r)
	if r.Broken {
		n.brokenSession, n.session, n.wantInfo, n.suspect = n.order.Session, 0, true, true
		n.informed = n.informed && !n.order.Rewrite
		return
	}
	if r.Info == nil {
		return
	}
	s.observe(n, r.Info, n.orderSent)
	if r.Refusal == "" {
		n.paused = (n.paused || n.order.Pause > 0) && !n.order.Unpause
	}
	if n.work.ordered {
		n.work.note(n.order, r.Info)
	}
}

// send gives a node an order, if its connection is free and confirmed; otherwise it sees to that.
func (s *Supervisor) send(n *node, o Order) bool {
	if !n.ordering && n.session != 0 && n.confirmedSession != n.session {
		s.commit(Change{Kind: ChangeConfirm})
		return false
	}
	return s.sendUnconfirmed(n, o)
}

// sendUnconfirmed is for orders that can harm no data, whatever has happened in the meantime, and for
// a monitor that is cut off: it parks, and un-parks only on the connection that did so.
func (s *Supervisor) sendUnconfirmed(n *node, o Order) bool {
	if n.ordering || n.session == 0 || n.result.Refusal != "" && !s.reached(n.obeyedAt.Add(refusalRetry)) {
		return false
	}
	o.Node, o.Session = n.addr, n.session
	n.ordering, n.order, n.orderSent, n.work.ordered = true, o, s.now, s.run != nil
	s.do(o)
	return true
}

// fenceOrder stops a master's writes and sends its clients back to the monitors. Sent to a frozen
// master, it waits in the socket and runs among the first commands after a thaw.
func (s *Supervisor) fenceOrder() Order {
	o := Order{Role: Park, KillClients: true}
	if s.replicasTakeWrites() {
		o.Pause = s.settings.FailoverTimeout
	}
	return o
}

// replicasTakeWrites reports whether the group runs under replica-read-only no, where parking stops no writer.
func (s *Supervisor) replicasTakeWrites() bool {
	return slices.ContainsFunc(s.nodes, func(n *node) bool { return n.belongs() && (n.member.Writable || n.info != nil && n.info.Writable) })
}

// mayBePaused reports whether a pause may be in force: this monitor's, or that of another's fence.
func (s *Supervisor) mayBePaused(n *node) bool {
	return n.paused || (n.member.Led || n == s.master() || s.record.Op != nil && n.addr == s.record.Op.From) && s.replicasTakeWrites()
}
