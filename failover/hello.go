package failover

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	maxPeers = 256
	// thriftyHellos is how many periods may pass between the hellos of a monitor that leaves them to another.
	thriftyHellos = 10
	// forgetPeerAfter is how long a working cluster remembers a dead monitor that has no seat.
	forgetPeerAfter = 10 * time.Minute
	// maxEpoch leaves room to count on from any epoch that is heard.
	maxEpoch = math.MaxInt64 / 2
)

// peer is another supervisor of the group: a monitor, or a real Sentinel.
type peer struct {
	id        string
	addr      Addr
	lastHello time.Time
	shownDown time.Time
}

type hellos struct {
	due time.Time
	// thriftUntil is when the next is due while they may be left to another monitor.
	thriftUntil time.Time
	// unsettled is when the supervisors last changed. One may still be waiting for its first hello.
	unsettled time.Time
	// epoch is the highest heard from another supervisor.
	epoch uint64
	// The last vote given to a real Sentinel.
	voteEpoch uint64
	votedFor  string
	votedAt   time.Time
}

func (s *Supervisor) seedPeers(peers map[string]Addr) {
	for _, id := range slices.Sorted(maps.Keys(peers)) {
		if id != s.id {
			s.peers = append(s.peers, &peer{id: id, addr: peers[id], lastHello: s.now})
			s.do(Introduce{ID: id, Addr: peers[id]})
		}
	}
}

func (s *Supervisor) peer(id string) *peer {
	if i := slices.IndexFunc(s.peers, func(p *peer) bool { return p.id == id }); i >= 0 {
		return s.peers[i]
	}
	return nil
}

// Peers returns the ids of the group's other supervisors.
func (s *Supervisor) Peers() []string {
	ids := make([]string, len(s.peers))
	for i, p := range s.peers {
		ids[i] = p.id
	}
	return ids
}

// ForgetPeers drops the supervisors that match.
func (s *Supervisor) ForgetPeers(match func(id string, addr Addr) bool) {
	s.forgetPeers(func(p *peer) bool { return match(p.id, p.addr) })
}

func (s *Supervisor) forgetPeers(match func(*peer) bool) {
	before := len(s.peers)
	s.peers = slices.DeleteFunc(s.peers, match)
	if len(s.peers) != before {
		s.save()
	}
}

// forgetUnseated drops the dead monitors whose seats have gone to others, and in time those
// that this monitor never saw seated.
func (s *Supervisor) forgetUnseated(previous Cluster) {
	s.forgetPeers(func(p *peer) bool {
		id, peer := p.id, s.cluster.Peers[p.id]
		longGone := s.cluster.Majority && s.now.Sub(p.lastHello) > forgetPeerAfter
		return len(s.cluster.Seats) > 0 && (slices.Contains(previous.Seats, id) || longGone) &&
			!slices.Contains(s.cluster.Seats, id) && !peer.Alive && !peer.Sentinel
	})
}

// Heard takes a hello for this group from the channel of one of its nodes.
func (s *Supervisor) Heard(carrier Addr, h Hello) {
	n := s.at(carrier)
	if n == nil || n.info == nil || h.ID == s.id || h.Epoch > maxEpoch || h.MasterEpoch > maxEpoch || h.Master.Port == 0 {
		return
	}
	seated := slices.Contains(s.cluster.Seats, h.ID)
	// Within a working cluster the record brings the same news, with its evidence.
	sameRecord := seated && s.cluster.Majority && s.cluster.Current && s.record == s.committed
	if p, link := s.peer(h.ID), s.cluster.Peers[h.ID]; sameRecord && p != nil && p.addr == h.Addr && link.Alive && !link.Sentinel {
		p.lastHello, s.hellos.epoch = s.now, max(s.hellos.epoch, h.Epoch)
		return
	}
	s.restUntil = noTime
	// A known address proves nothing: it can pass to another deployment.
	if !seated && s.peer(h.ID) == nil && !s.believe(n, h) {
		return
	}
	p := s.meet(h)
	if p == nil {
		return
	}
	s.hellos.epoch = max(s.hellos.epoch, h.Epoch)
	if s.now.Before(s.backlogUntil) {
		return
	}
	if s.cluster.Peers[h.ID].Sentinel && h.MasterEpoch >= s.record.MasterEpoch {
		s.lookups.doubtSince, s.lookups.guessed = noTime, false
	}
	if h.MasterEpoch > s.record.MasterEpoch && !sameRecord {
		if master := s.visit(h.Master); master != nil {
			s.publishPeer("+config-update-from", p)
			s.use(s.record.succeededBy(master.addr, h.MasterEpoch))
		}
	}
}

// believe decides on the hello of an unknown supervisor. An address can pass to another deployment
// with the same group name, so both the carrier and the master named must hold this group's history.
func (s *Supervisor) believe(carrier *node, h Hello) bool {
	if len(s.chain) == 0 {
		return carrier == s.master()
	}
	// With only a monitor line to go by, a named master that follows another leads to that one's monitors.
	if s.record.Revision == 0 && !s.committed.Exists() && carrier == s.master() && !carrier.info.Master && carrier.info.Follows == h.Master {
		return true
	}
	if !carrier.placed {
		carrier.foreignHello = carrier.foreignHello || !carrier.info.Loading && !carrier.follows && !s.mayBeOurs(carrier, h)
		return false
	}
	named := s.find(h.Master)
	if named == nil && h.MasterEpoch > s.record.MasterEpoch {
		named = s.visit(h.Master)
	}
	if named == nil {
		return carrier == s.master()
	}
	return named == s.master() || named.placed
}

// mayBeOurs reports whether a hello on a node of unknown history can come from this group's own monitors.
func (s *Supervisor) mayBeOurs(carrier *node, h Hello) bool {
	// Servers that all started parked follow nobody, and the same hello is on its way through the master.
	if carrier.info.parked() && s.masterParked() && s.master().is(h.Master) {
		return true
	}
	// A monitor that lost its files takes the ex-master in its monitor line for the master.
	return (carrier.member.Led || carrier.member.WasMaster) && carrier.is(h.Master) && h.MasterEpoch < s.record.MasterEpoch &&
		(slices.ContainsFunc(s.peers, func(p *peer) bool { return p.addr == h.Addr }) || h.MasterEpoch == 0 && s.mayFillSeat(carrier, h.ID))
}

// mayFillSeat reports whether enough monitors are missing to explain every unknown one that a node
// has carried. Another deployment's are more.
func (s *Supervisor) mayFillSeat(carrier *node, id string) bool {
	vacant := 0
	for _, seat := range s.cluster.Seats {
		vacant += flag(seat != s.id && !s.cluster.Peers[seat].Alive)
	}
	if len(carrier.newcomers) < vacant {
		carrier.newcomers = including(carrier.newcomers, id)
	}
	return slices.Contains(carrier.newcomers, id)
}

// meet notes a supervisor's hello, and answers a newcomer at once.
func (s *Supervisor) meet(h Hello) *peer {
	p := s.peer(h.ID)
	if p == nil || p.addr != h.Addr {
		for _, other := range s.peers {
			if other.addr == h.Addr {
				s.publishPeer("+sentinel-invalid-addr", other)
			}
		}
		s.ForgetPeers(func(_ string, addr Addr) bool { return addr == h.Addr })
		switch {
		case p != nil:
			p.addr = h.Addr
			s.publishMaster("+sentinel-address-switch", fmt.Sprintf(" ip %s port %d for %s", h.Addr.Host, h.Addr.Port, h.ID))
		case len(s.peers) >= maxPeers:
			return nil
		default:
			p = &peer{id: h.ID, addr: h.Addr}
			s.peers = append(s.peers, p)
			s.publishPeer("+sentinel", p)
		}
		s.hellos.due, s.hellos.unsettled = s.now, s.now
		s.save()
	}
	p.lastHello = s.now
	s.do(Introduce{ID: p.id, Addr: p.addr})
	return p
}

// greet publishes on the master, which relays to its replicas, and on them when it cannot.
// Nothing is published on a node that may be someone else's.
func (s *Supervisor) greet() {
	if len(s.chain) == 0 || s.relieved && !s.reached(s.hellos.thriftUntil) || !s.reached(s.hellos.due) {
		return
	}
	if s.load.Storm && s.pressing && s.settled() && !s.amongSentinels() {
		return
	}
	master := s.master()
	hello := Hello{ID: s.id, Epoch: s.latestEpoch(), Master: s.announced(master), MasterEpoch: s.record.MasterEpoch}
	relayed := s.inTouch(master) && master.info.Master && master.standing > loading && (master.placed || s.listened(master))
	// A new master is greeted as soon as it is seen to be one: real Sentinels learn of it no other way.
	if !relayed && s.inTouch(master) && !s.fresh(master) {
		return
	}
	// A parked master may be the only node on which a newcomer would believe a hello.
	sent := relayed || s.masterParked() && !s.record.deciding()
	if sent {
		s.do(Greet{Node: master.addr, Hello: hello})
	}
	for n := range s.replicas {
		ours := n.placed || n.standing > loading && s.listened(n)
		if s.inTouch(n) && ours && !n.info.Master && (!relayed || !n.linked && s.amongSentinels()) {
			s.do(Greet{Node: n.addr, Hello: hello})
			sent = true
		}
	}
	if sent {
		s.hellos.due, s.hellos.thriftUntil = s.nextTick(s.settings.HelloPeriod), s.nextTick(thriftyHellos*s.settings.HelloPeriod)
		s.reached(s.hellos.due)
		s.forgetUnseated(s.cluster)
	}
}

// masterParked reports whether the master holds the group's history and follows nobody.
func (s *Supervisor) masterParked() bool {
	master := s.master()
	return s.inTouch(master) && master.placed && master.info.parked()
}

func (s *Supervisor) latestEpoch() uint64 { return max(s.record.Epoch, s.hellos.epoch) }
