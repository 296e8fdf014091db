package sim

import (
	"errors"
	"time"

	"github.com/picket-ha/picket/failover"
)

const commitTimeout = time.Second

var errUncommitted = errors.New("the commit may or may not have been applied")

// commitLog stands for Raft: one order of entries, which grows only while a majority can talk.
type commitLog struct {
	entries []*proposal
}

type proposal struct {
	change failover.Change
	by     *monitor
	at     time.Duration
	// record is the result, once it is in the log.
	record *failover.Record
}

func (l *commitLog) recordAt(applied int) *failover.Record {
	if applied == 0 {
		return nil
	}
	return l.entries[applied-1].record
}

func (l *commitLog) record() *failover.Record { return l.recordAt(len(l.entries)) }

func (m *monitor) propose(change failover.Change) {
	w := m.w
	p := &proposal{change: change, by: m, at: w.now}
	m.proposal = p
	m.later(commitTimeout, func() { m.giveUp(p) })
	leader := m.follows
	if leader == nil {
		return
	}
	lag := w.latency(&m.place, &leader.place) + w.between(300*us, 2*ms)
	if w.erratic && w.oneIn(30) {
		lag += w.between(0, commitTimeout*3/2)
	}
	w.after(lag, func() {
		switch {
		case leader == w.leader && w.couldLead(leader) && w.joined(&m.place, &leader.place):
			w.commit(p)
		case w.oneIn(2):
			// It is in a socket, or in the log of a minority, and may yet win.
			w.after(w.between(0, 2*time.Second), func() {
				if w.couldLead(w.leader) {
					w.commit(p)
				}
			})
		}
	})
}

func (m *monitor) giveUp(p *proposal) {
	if p != nil && m.proposal == p {
		m.proposal = nil
		m.w.detail(m.name, "gives up on its %s", p.change.Kind)
		m.input(func(s *failover.Supervisor) { s.Committed(errUncommitted) })
	}
}

func (w *world) commit(p *proposal) {
	previous := w.record()
	p.record = failover.Apply(previous, p.change)
	w.entries = append(w.entries, p)
	if w.out != nil {
		w.sayCommit(p, previous)
	}
	if p.record != previous {
		w.checkCommit(p, previous)
	}
	for _, m := range w.watchers {
		w.syncSoon(m)
	}
}

// syncSoon has a monitor hear from the leader, if it can.
func (w *world) syncSoon(m *monitor) {
	if !m.running() {
		return
	}
	lag, committed := w.between(10*us, 50*us), len(w.entries)
	if w.leader != nil && m != w.leader {
		lag += w.latency(&w.leader.place, &m.place)
		if w.erratic && w.oneIn(10) {
			lag += w.between(0, 100*ms)
		}
	}
	m.later(lag, func() { m.sync(committed) })
}

func (m *monitor) sync(committed int) {
	w, process, leader := m.w, m.incarnation, m.w.leader
	reached := w.couldLead(leader) && w.talks(m, leader)
	if !reached || leader != m && m.contacts[leader.index] != talking || leader == m && m.count(talking) < w.monitors/2 {
		leader, reached = m.believedLeader(), false
	}
	if leader != m.follows {
		if m.follows = leader; reached {
			m.applied = len(w.entries)
		}
		orphaned := m.proposal
		m.tellCluster()
		m.do(process, func() { m.giveUp(orphaned) })
		for _, other := range w.watchers {
			w.syncSoon(other)
		}
	}
	for reached && m.incarnation == process && m.running() && m.applied < committed {
		m.applyNext()
	}
}

func (m *monitor) applyNext() {
	p, previous := m.w.entries[m.applied], m.w.recordAt(m.applied)
	m.applied++
	own := p == m.proposal
	if own {
		m.proposal = nil
	} else if p.record == previous {
		return
	}
	m.input(func(s *failover.Supervisor) {
		if s.SetRecord(p.record); own {
			s.Committed(nil)
		}
	})
}

func (w *world) sayCommit(p *proposal, previous *failover.Record) {
	c, who := p.change, p.by.name
	switch {
	case p.record == previous:
		w.detail(who, "commits %s, which changes nothing", c.Kind)
	case c.Op == nil:
		w.detail(who, "commits %s %+v %v", c.Kind, c.Members, c.Eras)
	case c.Kind == failover.ChangeBegin:
		w.say(who, "begins a %s in epoch %d: %s", c.Op.Kind, c.Op.Epoch, c.Op.Cause)
	case c.Kind == failover.ChangeChoose:
		w.say(who, "chooses %s", c.Node.Host)
		for _, candidate := range c.Op.Candidates {
			w.detail(who, "  %s: %s", candidate.Node.Host, candidate.Reason)
		}
	case c.Kind == failover.ChangePromote, c.Kind == failover.ChangeAdopt:
		w.say(who, "announces %s: %s", c.Node.Host, outcome(c.Op))
	case c.Kind == failover.ChangeEnd && !c.Op.Promoted.IsZero():
		w.say(who, "ends epoch %d", c.Op.Epoch)
	default:
		w.say(who, "announces nobody: %s", outcome(c.Op))
	}
}

func outcome(op *failover.Op) string {
	if op.Reason == "" {
		return op.Outcome
	}
	return op.Outcome + " (" + op.Reason + ")"
}
