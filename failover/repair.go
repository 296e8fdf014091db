package failover

import (
	"slices"
	"time"
)

const (
	// driftTime is how long a change that Picket did not make is left, in case it is a step of a
	// person's own switchover.
	driftTime = time.Second
	// syncStartTime is how long a replica may take to begin a sync before it stops holding others up.
	syncStartTime = 10 * time.Second
)

// following is how a node stands towards the master.
type following struct {
	// follows: it is pointed at the master. linked: it also has the master's stream.
	follows, linked bool
	straySince      time.Time
	linkedSince     time.Time
	// unsettledSince is when it was last seen not to be level with the master; zero if it is.
	unsettledSince time.Time
	// goal is an offset that the master had after this process was linked. One that gets there has
	// all that the process before it can have confirmed.
	goal  int64
	level bool
	// awaySince is when it lost a master that has been sound ever since.
	awaySince time.Time
	// repointed is when this monitor did that, until the node is linked.
	repointed time.Time
	fullSync  bool
	// demoted is set from this monitor's parking of an ex-master until its clients have been seen to.
	demoted bool
	// informed is set once this monitor has given it the order that follows an announcement.
	informed bool
}

type repairs struct {
	// savedEpoch is the epoch in which this monitor had the master save its config.
	savedEpoch uint64
	doneSince  time.Time
}

func (s *Supervisor) trackFollowing(n *node) {
	master := s.master()
	if n == master {
		n.following = following{}
		return
	}
	upstream := s.find(n.info.Follows)
	sameStream := n.info.LinkUp && master.info != nil && n.info.ReplID == master.info.ReplID
	// It may know the master by a name that this monitor does not.
	n.follows = !n.info.Master && (upstream == master || upstream == nil && !n.info.parked() && (sameStream || s.feeds(n)))
	n.linked = sameStream && (n.follows || n.member.Indirect || !n.recorded()) && !n.info.Loading
	if n.follows && n.info.LinkUp && !sameStream {
		// A master takes a new id when its first replica attaches, and the chain needs it.
		s.readSince(master, n.infoAt)
	}
	s.track(&n.straySince, !n.follows && !n.linked)
	if s.track(&n.linkedSince, n.linked) {
		n.goal, n.level = -1, false
	}
	if n.linked && !n.level && n.goal < 0 && s.readSince(master, n.linkedSince) {
		n.goal = master.info.Offset
	}
	n.level = n.level || n.linked && n.goal >= 0 && n.info.Offset >= n.goal
	s.track(&n.unsettledSince, !n.level)
}

// feeds reports whether the master lists a node among its replicas.
func (s *Supervisor) feeds(n *node) bool {
	info := s.master().info
	return info != nil && slices.ContainsFunc(info.Replicas, func(d Downstream) bool { return n.is(d.Addr) })
}

// repair makes every node follow the master: after a promotion, and whenever one drifts.
func (s *Supervisor) repair() {
	if s.record.deciding() || s.run != nil || s.paused() && !s.record.repointing() {
		return
	}
	masterUp := s.agreement.since.IsZero()
	for n := range s.replicas {
		switch {
		case n.standing <= loading:
		case n.info.Master && n.member.Led:
			s.demote(n)
		case n.demoted && !n.ordering:
			n.demoted = false
			if !n.result.WasParked {
				s.send(n, Order{KillClients: true})
			}
		case !n.straySince.IsZero() && s.inTouch(n) && masterUp:
			s.maybeRepoint(n)
		case s.uninformed(n):
			s.repoint(n, KeepRole)
		}
		s.reportRepointing(n)
	}
	if s.record.repointing() && masterUp {
		s.maybeEnd()
	}
}

// demote parks an ex-master. Every monitor that can does so at once, as it may be the only one.
// If the node answers, only the monitor that parked it sends its clients away: some retry only once.
func (s *Supervisor) demote(n *node) {
	order := s.fenceOrder()
	order.KillClients = !s.inTouch(n) || order.Pause > 0
	if (s.silent(n) || s.readSince(n, s.recordSince)) && s.send(n, order) && s.inTouch(n) {
		n.demoted = !order.KillClients
		s.explain("parking %s, which is no longer the master", n.addr)
		s.publishNode("+convert-to-slave", n, "")
	}
}

func (s *Supervisor) maybeRepoint(n *node) {
	master := s.master()
	due := n.straySince.Add(s.grace(n))
	if !s.myTurn(latest(due, s.recordSince), true) || s.isWanted(n) || !n.placed && n.info.Keys > 0 && !s.listened(n) {
		return
	}
	// Its data is about to be given up, so what is known of both must be recent.
	recent := latest(s.recordSince, s.now.Add(-answerTime/2))
	masterRead, nodeRead := s.readSince(master, latest(recent, due)), s.readSince(n, latest(recent, s.graceEnd(n, due)))
	if !masterRead || !nodeRead || !s.sound() {
		return
	}
	fullSync := !canContinue(n.info, master.info)
	if fullSync && !n.info.Master && s.fullSyncs() >= s.settings.ParallelSyncs {
		return
	}
	if s.repoint(n, Follow) {
		n.fullSync = fullSync
	}
}

// uninformed reports whether a node follows, as it may from before a switchover's announcement, and has
// yet to send its clients away and save its config.
func (s *Supervisor) uninformed(n *node) bool {
	switched := s.record.repointing() && s.record.Op.Kind == KindSwitchover && s.record.Op.Outcome == OutcomePromoted
	return (switched || n.member.Led && n.linked) && n.follows && !n.informed && s.inTouch(n) && s.turn(true) == 0
}

func (s *Supervisor) repoint(n *node, role RoleChange) bool {
	wasMaster := n.info.Master || n.member.Led || s.record.repointing() && n.addr == s.record.Op.From
	// One that was parked after the announcement has just sent its clients away, and some retry only once.
	cleared := n.info.parked() && s.record.Op == nil && n.roleSince.After(s.recordSince)
	if !s.send(n, Order{
		Role: role, Master: s.announced(s.master()), Rewrite: true,
		KillClients: !cleared && (wasMaster || !s.record.repointing()), KillSubscribers: wasMaster,
		Unpause: s.mayBePaused(n),
	}) {
		return false
	}
	n.repointed, n.informed = s.now, true
	switch {
	case n.info.Master:
		s.publishNode("+convert-to-slave", n, "")
	case s.record.repointing() && n.addr != s.record.Op.From:
		s.publishNode("+slave-reconf-sent", n, "")
	case !n.member.Led:
		s.publishNode("+fix-slave-config", n, "")
	}
	return true
}

func (s *Supervisor) grace(n *node) time.Duration {
	upstream := s.find(n.info.Follows)
	switch {
	case n.info.parked(), !n.info.Master && upstream != nil && upstream.member.Led:
		return 0
	case !n.info.Master && (upstream == nil || !upstream.belongs()):
		// Someone may be moving it to another group. Once it has synced there, it is a stranger.
		return syncStartTime
	}
	return driftTime
}

// graceEnd is the moment after which a node that was given time must be read again.
func (s *Supervisor) graceEnd(n *node, due time.Time) time.Time {
	if due.Equal(n.straySince) {
		return time.Time{}
	}
	return due
}

func (s *Supervisor) syncing(n *node) bool {
	return n.follows && !n.linked && s.inTouch(n) &&
		(n.info.Syncing || n.info.Loading || !s.lasted(latest(n.unsettledSince, n.repointed), syncStartTime))
}

func (s *Supervisor) fullSyncs() (count int) {
	for n := range s.replicas {
		if n.fullSync && (n.ordering || s.syncing(n)) {
			count++
		}
	}
	return count
}

func (s *Supervisor) reportRepointing(n *node) {
	if n.repointed.IsZero() || n.ordering || !n.linked {
		return
	}
	n.repointed, n.fullSync = time.Time{}, false
	if s.record.repointing() && n.addr != s.record.Op.From {
		s.publishNode("+slave-reconf-inprog", n, "")
		s.publishNode("+slave-reconf-done", n, "")
	}
}

// maybeEnd closes the operation once every replica that can follow the new master does.
func (s *Supervisor) maybeEnd() {
	var behind []Addr
	busy := false
	for n := range s.replicas {
		read := s.inTouch(n) && s.readSince(n, s.recordSince)
		if !read || !n.linked {
			behind = append(behind, n.addr)
			busy = busy || s.inTouch(n) && n.standing != stranger && (!read || !n.follows || s.syncing(n))
		}
		busy = busy || s.uninformed(n) || s.inTouch(n) && n.ordering && n.order.Rewrite
	}
	// Saving blocks the server for a moment, so it waits until clients and replicas have arrived.
	master := s.master()
	if s.repairs.savedEpoch != s.record.Epoch && s.sound() && s.myTurn(s.recordSince, true) &&
		(!busy || s.lasted(s.recordSince, closeWatch)) && s.send(master, Order{Rewrite: true}) {
		s.repairs.savedEpoch = s.record.Epoch
	}
	timedOut := s.lasted(s.recordSince, s.settings.FailoverTimeout)
	s.track(&s.repairs.doneSince, timedOut || !busy && s.repairs.savedEpoch == s.record.Epoch)
	if !s.myTurn(s.repairs.doneSince, true) {
		return
	}
	op := s.record.Op.Operation
	op.Ended = s.now
	if op.Outcome != OutcomePromoted {
		behind = nil
	}
	if s.commit(Change{Kind: ChangeEnd, Op: evidence(op), Nodes: behind}) && timedOut {
		s.publishMaster("+failover-end-for-timeout", "")
	}
}
