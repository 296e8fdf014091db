package failover

import (
	"fmt"
	"strings"

	"github.com/picket-ha/picket/internal/status"
)

// notifies reports whether Sentinel runs the notification script for a channel.
func notifies(channel string) bool {
	switch channel {
	case "+slave", "+reboot", "+role-change", "-role-change", "+convert-to-slave", "+fix-slave-config",
		"+failover-state-send-slaveof-noone", "+failover-state-wait-promotion":
		return false
	}
	return !strings.HasPrefix(channel, "+slave-reconf") && !strings.HasPrefix(channel, "+sentinel")
}

func (s *Supervisor) publish(channel, payload string) {
	s.do(Publish{Channel: channel, Payload: payload, Notify: notifies(channel)})
}

// spaced writes an address the way that events do.
func spaced(addr Addr) string { return fmt.Sprintf("%s %d", addr.Host, addr.Port) }

func (s *Supervisor) announcedAddr(addr Addr) Addr {
	if n := s.at(addr); n != nil {
		return s.announced(n)
	}
	return addr
}

// PublishMaster publishes an event about the group on the caller's behalf.
func (s *Supervisor) PublishMaster(channel, suffix string) { s.publishMaster(channel, suffix) }

func (s *Supervisor) publishMaster(channel, suffix string) {
	s.publishUnder(channel, s.record.Master, s.record.Master, suffix)
}

func (s *Supervisor) publishNode(channel string, n *node, suffix string) {
	master := s.record.Master
	// Sentinel repoints replicas before it announces, so those events name the old master.
	if strings.HasPrefix(channel, "+slave-reconf") {
		master = s.record.Op.From
	}
	s.publishUnder(channel, n.addr, master, suffix)
}

func (s *Supervisor) publishUnder(channel string, subject, master Addr, suffix string) {
	group := s.name + " " + spaced(s.announcedAddr(master))
	if subject == master {
		s.publish(channel, "master "+group+suffix)
		return
	}
	addr := s.announcedAddr(subject)
	s.publish(channel, fmt.Sprintf("slave %s %s @ %s%s", addr, spaced(addr), group, suffix))
}

func (s *Supervisor) publishPeer(channel string, p *peer) {
	s.publish(channel, fmt.Sprintf("sentinel %s %s @ %s %s", p.id, spaced(p.addr), s.name, spaced(s.announced(s.master()))))
}

func (s *Supervisor) publishRoleChange(n *node) {
	sign := "-"
	if n.info.Master == (n == s.master()) {
		sign = "+"
	}
	s.publishNode(sign+"role-change", n, " new reported role is "+roleName(n.info.Master))
}

func roleName(master bool) string {
	if master {
		return "master"
	}
	return "slave"
}

func downChannel(down bool) string {
	if down {
		return "+sdown"
	}
	return "-sdown"
}

// announceChanges tells subscribers of the nodes and peers that went down or came back.
func (s *Supervisor) announceChanges() {
	if master := s.master(); s.track(&master.shownDown, s.masterShownDown()) {
		s.publishMaster(downChannel(!master.shownDown.IsZero()), "")
	}
	for n := range s.replicas {
		down := s.down(n)
		if !down && (s.record.deciding() || !s.fresh(n)) {
			continue
		}
		if down = down || s.unreadable(n) != ""; s.track(&n.shownDown, down) {
			s.publishNode(downChannel(down), n, "")
		}
	}
	for _, p := range s.peers {
		link, known := s.cluster.Peers[p.id]
		if down := known && !link.Alive && s.lasted(link.Since, s.settings.DownAfter); s.track(&p.shownDown, down) {
			s.publishPeer(downChannel(down), p)
		}
	}
}

// masterShownDown spares a restarted master the flag, which turns clients away, unless a replica
// still has the data from before. As in Sentinel, one that answers as a replica gets down-after,
// unless the monitors agree sooner.
func (s *Supervisor) masterShownDown() bool {
	if s.own.verdict == Restarted && s.master().standing > loading && s.master().info.Master {
		return s.anyReplica(func(n *node) bool { return s.inTouch(n) && n.standing == current && !n.linked })
	}
	if master := s.master(); (s.own.verdict == Restarted || s.own.verdict == Deposed) && master.standing > loading {
		return !s.agreement.since.IsZero() || s.lasted(master.roleSince, s.settings.DownAfter)
	}
	return s.own.verdict != Up
}

// unreadable says why clients should not read from a replica that answers.
func (s *Supervisor) unreadable(n *node) string {
	switch {
	case n.standing == unread || n.linked:
		return ""
	case n.standing == current && n.info.Master:
		return "it acts as a master"
	}
	return n.why
}

// publishTransition tells subscribers and the log how the record differs from the previous one.
// A monitor that has told clients nothing yet has nothing to correct.
func (s *Supervisor) publishTransition(previous *Record) {
	next := s.record
	if !s.lookups.answered {
		return
	}
	if next.Epoch > previous.Epoch {
		s.publish("+new-epoch", fmt.Sprint(next.Epoch))
	}
	if next.Op != nil {
		s.publishProgress(previous, next.Op)
	}
	if next.Master != previous.Master {
		s.publishSwitch(previous)
	}
	last := next.lastOperation()
	if next.Op == nil && last.Epoch == next.Epoch && next.Revision != previous.Revision && (previous.Op != nil || next.Epoch > previous.Epoch) {
		s.publishEnd(last)
	}
}

func (s *Supervisor) publishProgress(previous *Record, op *Op) {
	driving, was := op.Driver == s.id, &Op{}
	if previous.Op != nil && previous.Op.Epoch == op.Epoch {
		was = previous.Op
	}
	publish := func(channel string, subject Addr) {
		if driving {
			s.publishUnder(channel, subject, op.From, "")
		}
	}
	if was.Epoch == 0 && op.Promoted.IsZero() {
		s.explain("%s begins in epoch %d, driven by %s, cause: %s%s", op.Kind, op.Epoch, op.Driver, op.Cause, describeVotes(op.Votes))
		publish("+try-failover", op.From)
		s.publish("+vote-for-leader", fmt.Sprintf("%s %d", op.Driver, op.Epoch))
		publish("+elected-leader", op.From)
		publish("+failover-state-select-slave", op.From)
	}
	if op.To != was.To && op.To != op.From {
		publish("+selected-slave", op.To)
	}
	if op.Outcome == OutcomePromoted && was.Outcome == "" {
		publish("+promoted-slave", op.To)
		publish("+failover-state-reconf-slaves", op.From)
		if p := s.peer(op.Driver); p != nil {
			s.publish("+config-update-from",
				fmt.Sprintf("sentinel %s %s @ %s %s", p.id, spaced(p.addr), s.name, spaced(s.announcedAddr(op.From))))
		}
	}
}

func (s *Supervisor) publishSwitch(previous *Record) {
	from, to := s.announcedAddr(previous.Master), s.announced(s.master())
	s.publish("+switch-master", fmt.Sprintf("%s %s %s", s.name, spaced(from), spaced(to)))
	s.do(Switch{From: from, To: to, Driver: s.record.Op != nil && s.record.Op.Driver == s.id})
	// Some clients notice a new master only by these.
	for n := range s.replicas {
		s.publishNode("+slave", n, "")
	}
	for _, n := range s.nodes {
		n.shownDown = noTime
	}
}

func (s *Supervisor) publishEnd(op status.Operation) {
	text := fmt.Sprintf("%s of epoch %d ended: %s", op.Kind, op.Epoch, op.Outcome)
	if !op.To.IsZero() {
		text += " " + op.To.String()
	}
	for _, c := range op.Candidates {
		text += fmt.Sprintf("; %s at offset %d, priority %d: %s", c.Node, c.Offset, c.Priority, c.Reason)
	}
	s.explain("%s%s", text, parenthesised(op.Reason))
	if op.Driver != s.id {
		return
	}
	switch op.Outcome {
	case OutcomePromoted:
		s.publishUnder("+failover-end", op.From, op.From, "")
	case OutcomeRefused:
		s.publishMaster("-failover-abort-no-good-slave", "")
	case OutcomeUndone:
		s.publishMaster("-failover-abort-slave-timeout", "")
	}
}

func describeVotes(votes []status.Vote) string {
	words := make([]string, len(votes))
	for i, vote := range votes {
		words[i] = vote.Monitor + " says " + vote.Verdict
	}
	return parenthesised(strings.Join(words, ", "))
}
