package failover

import (
	"slices"
	"time"
)

// drainRetry spaces the attempts to leave a drained host: each one that is undone stops writes briefly.
const drainRetry = 10 * time.Second

// causeDrained stands where a verdict would, when the master's host was drained.
const causeDrained = "drained"

// Pause keeps Picket from beginning anything by itself. An operation under way is finished, since
// it has parked nodes, and an operator can still ask for one.
type Pause struct {
	// Until is zero for a pause that lasts until it is ended.
	Until time.Time `json:"until,omitzero"`
}

type maintenance struct {
	// drainedSince is when the master was found on a drained host, with nothing else under way.
	drainedSince time.Time
	// obstacle is why it cannot leave.
	obstacle string
}

func (s *Supervisor) paused() bool {
	pause := s.record.Pause
	return pause != nil && (pause.Until.IsZero() || !s.reached(pause.Until))
}

func (s *Supervisor) drained(n *node) bool {
	return slices.Contains(s.record.Drained, n.addr.Host) || slices.Contains(s.record.Drained, n.ip)
}

// maybeLeaveDrainedHost switches over, also after a failover that had nowhere else to go.
func (s *Supervisor) maybeLeaveDrainedHost() {
	m := &s.maintenance
	s.track(&m.drainedSince, s.drained(s.master()) && s.record.Op == nil && s.run == nil && !s.paused())
	if m.drainedSince.IsZero() || !s.sound() {
		return
	}
	op := s.newOp(KindSwitchover, causeDrained)
	if err := s.chooseSwitchoverTarget(op, s.inTouch); err != nil {
		m.obstacle = err.Error()
		return
	}
	due := m.drainedSince
	m.obstacle = ""
	if last := s.record.lastOperation(); last.Cause == causeDrained && last.Outcome != OutcomePromoted {
		due, m.obstacle = due.Add(drainRetry), last.Reason
	}
	if s.myTurn(due, true) {
		s.begin(op)
	}
}
