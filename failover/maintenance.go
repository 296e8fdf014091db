package failover

import (
	"fmt"
	"slices"
	"time"
)

// drainRetry spaces the attempts to leave a drained host: each one that is undone stops writes briefly.
const drainRetry = 10 * time.Second

// resetTime is how long a reset hides what Sentinel would have to find again.
const resetTime = time.Second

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

// shieldReplicas keeps a master that restarts empty during a pause from wiping them. The failover
// follows when the pause ends.
func (s *Supervisor) shieldReplicas() {
	if !s.paused() || s.record.Op != nil || s.agreement.since.IsZero() || s.own.verdict != Restarted || s.master().standing != empty {
		return
	}
	for n := range s.replicas {
		if n.follows && n.placed && n.info.Keys > 0 && s.inTouch(n) && s.send(n, Order{Role: Park}) {
			s.explain("parking %s, which the empty master would wipe", n.addr)
		}
	}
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
	if s.load.Crowded {
		s.reached(s.now.Add(closeWatch))
	} else if s.myTurn(due, true) {
		s.begin(op)
	}
}

// Admit returns the change that lets a stranger in. It will be made a replica, and lose its data.
func (s *Supervisor) Admit(addr Addr) ([]Change, error) {
	n := s.find(addr)
	if n == nil || !n.belongs() || !s.inTouch(n) || n.standing != stranger {
		return nil, fmt.Errorf("%s is not a stranger in group %s", addr, s.name)
	}
	return []Change{{Kind: ChangeAdmit, Group: s.name, By: s.id, Node: n.addr, RunID: n.info.RunID}}, nil
}

// Forget returns the change that drops a dead node or a stranger; none if the group has no such address.
func (s *Supervisor) Forget(addr Addr) ([]Change, error) {
	n := s.find(addr)
	switch {
	case n == nil || !n.recorded():
		return nil, nil
	case n == s.master():
		return nil, fmt.Errorf("%s is the master of group %s", addr, s.name)
	case s.record.deciding():
		return nil, fmt.Errorf("group %s is in a failover: finish it with SENTINEL FAILOVER %[1]s FORCE", s.name)
	case !s.down(n) && n.standing != stranger:
		return nil, fmt.Errorf("%s is alive in group %s", addr, s.name)
	}
	return s.drop([]Addr{n.addr}), nil
}

// Reset hides the replicas and peers for a moment, as if they had to be found again, and forgets the
// dead ones. What a failover needs is kept.
func (s *Supervisor) Reset() []Change {
	s.hiddenUntil = s.now.Add(resetTime)
	s.publishMaster("+reset-master", "")
	s.ForgetPeers(func(id string, _ Addr) bool { return !s.cluster.Peers[id].Alive })
	var dead []Addr
	for n := range s.replicas {
		if s.sound() && s.down(n) {
			dead = append(dead, n.addr)
		}
	}
	return s.drop(dead)
}

func (s *Supervisor) drop(nodes []Addr) []Change {
	if len(nodes) == 0 {
		return nil
	}
	return []Change{{Kind: ChangeDrop, Group: s.name, By: s.id, Nodes: nodes}}
}
