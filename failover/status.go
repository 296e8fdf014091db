package failover

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// Status is a snapshot of the group, as of the last Step.
func (s *Supervisor) Status() *status.Group {
	g := &status.Group{
		Name: s.name, Epoch: s.record.MasterEpoch, Master: s.nodeStatus(s.master()),
		Ready: s.ready(), AgreedDownSince: s.agreement.since, FailoverState: s.failoverState(),
		Quorum: s.settings.Quorum, DownAfter: s.settings.DownAfter,
		FailoverTimeout: s.settings.FailoverTimeout, ParallelSyncs: s.settings.ParallelSyncs,
		Safety: s.settings.Safety, Voters: s.countVoters(), Needed: s.needed(), Current: s.lookups.current,
		Paused: s.paused(), Drained: s.record.Drained, WriteRate: s.writes.perSecond,
		Problems: s.problems(), History: s.record.History,
		Replicas: []status.Node{}, Peers: []status.Peer{},
	}
	if g.Paused {
		g.PausedUntil = s.record.Pause.Until
	}
	if s.record.Op != nil {
		g.History = append(slices.Clone(g.History), s.record.Op.Operation)
	}
	if s.now.Before(s.hiddenUntil) {
		return g
	}
	for n := range s.replicas {
		g.Replicas = append(g.Replicas, s.nodeStatus(n))
	}
	for _, p := range s.peers {
		g.Peers = append(g.Peers, s.peerStatus(p))
	}
	return g
}

func (s *Supervisor) nodeStatus(n *node) status.Node {
	node := status.Node{
		Link: status.Link{
			Addr: s.announced(n), Connected: n.probed && (n.trouble == NoTrouble || n.trouble == Unwell),
			PingSent: n.unanswered, LastValidReply: n.lastValid, LastReply: n.lastReply, DownSince: n.shownDown,
		},
		Role: roleName(n == s.master()), RoleSince: n.roleSince, Priority: 100, Announced: true,
		Lag: s.lag(n), Promotable: s.couldTakeOver(n), Drained: s.drained(n),
	}
	info := n.info
	if info == nil {
		return node
	}
	node.RunID, node.InfoAt, node.InfoText = info.RunID, n.infoAt, info.Text
	node.Role, node.Follows, node.LinkUp = roleName(info.Master), info.Follows, info.LinkUp
	node.LinkDownTime = max(info.LinkDownFor, -time.Second)
	node.Priority, node.Offset, node.Announced = info.Priority, info.Offset, info.Announced
	if n != s.master() && !n.shownDown.IsZero() {
		node.Unfit = s.unreadable(n)
	}
	return node
}

// lag takes both offsets from one reply: two nodes are never read at the same instant.
func (s *Supervisor) lag(n *node) int64 {
	if n == s.master() {
		return 0
	}
	if n.info == nil || !n.linked || s.down(n) {
		return -1
	}
	if upstream := s.find(n.info.Follows); upstream != nil && upstream.info != nil {
		for _, replica := range upstream.info.Replicas {
			// The offset is 0 until the first acknowledgement on a link.
			if n.is(replica.Addr) && replica.Offset > 0 {
				return max(upstream.info.Offset-replica.Offset, 0)
			}
		}
	}
	return max(s.master().info.Offset-n.info.Offset, 0)
}

// rate measures how fast an offset grows.
type rate struct {
	id        string
	offset    int64
	at        time.Time
	perSecond int64
}

func (r *rate) sample(info *Info, now time.Time) {
	elapsed := now.Sub(r.at)
	if r.id == info.ReplID && elapsed < 2*time.Second {
		return
	}
	if r.id == info.ReplID {
		r.perSecond = int64(float64(info.Offset-r.offset) / elapsed.Seconds())
	}
	r.id, r.offset, r.at = info.ReplID, info.Offset, now
}

func (s *Supervisor) peerStatus(p *peer) status.Peer {
	link, heard := s.cluster.Peers[p.id], s.now
	peer := status.Peer{ID: p.id, LastHello: p.lastHello, Sentinel: link.Sentinel}
	if !link.Alive {
		heard = latest(link.Since, s.started)
		peer.PingSent = heard
	}
	peer.Addr, peer.Connected, peer.DownSince = p.addr, link.Alive, p.shownDown
	peer.LastReply, peer.LastValidReply = heard, heard
	peer.MasterDown = link.Alive && s.reports[p.id].Verdict != Up && s.reports[p.id].Epoch == s.record.Epoch
	if report, known := s.reports[p.id]; known {
		peer.Settings = &report.PeerSettings
	}
	return peer
}

// ready reports whether a crash of the master would be failed over now.
func (s *Supervisor) ready() bool {
	return s.canAgree() && s.sound() && !s.record.deciding() && len(s.unrecordedEras()) == 0 &&
		s.witnessed(func(n *node) bool { return n != s.master() && s.inTouch(n) }) &&
		!s.paused() && s.anyReplica(func(n *node) bool { return n.recorded() && s.couldTakeOver(n) })
}

func (s *Supervisor) failoverState() string {
	switch op := s.record.Op; {
	case op == nil || op.Driver != s.id:
		return ""
	case s.record.repointing():
		return "reconf_slaves"
	case op.To.IsZero():
		return "select_slave"
	}
	return "wait_promotion"
}

// Usable counts the supervisors that answer, this one included, and says whether they suffice
// to find the master down and to act on that.
func (s *Supervisor) Usable() (count int, quorum, majority bool) {
	count = 1
	for _, p := range s.peers {
		count += flag(s.cluster.Peers[p.id].Alive)
	}
	majority = s.mayAct() || s.amongSentinels() && count > (len(s.peers)+1)/2
	return count, count >= s.settings.Quorum, majority
}
