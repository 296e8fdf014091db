package failover

import "slices"

// unknownRun stands for the run id of a master that was never seen. No process has it.
const unknownRun = "unknown"

func firstRecord(seed Seed) *Record {
	r := &Record{Master: seed.Master, MasterEpoch: seed.MasterEpoch, Epoch: seed.MasterEpoch}
	if seed.Remembered.Exists() {
		if seed.Remembered.MasterEpoch >= seed.MasterEpoch {
			return seed.Remembered.withoutOp()
		}
		r = seed.Remembered.succeededBy(seed.Master, seed.MasterEpoch)
	}
	r.enrol(seed.Master)
	for _, addr := range seed.Replicas {
		r.enrol(addr)
	}
	return r
}

func (r *Record) withoutOp() *Record {
	next := r.clone()
	next.supersede()
	return next
}

// succeededBy is the record with a master that was announced elsewhere, in a later epoch.
func (r *Record) succeededBy(master Addr, epoch uint64) *Record {
	next := r.withoutOp()
	if master != r.Master {
		next.setMaster(master, "")
	}
	next.MasterEpoch, next.Epoch = epoch, max(r.Epoch, epoch)
	return next
}

// SetRecord takes the cluster's record, nil if it has none. Call it only while the cluster is
// current, so that no old entry is replayed, and with the same pointer as long as nothing changes.
func (s *Supervisor) SetRecord(committed *Record) {
	if committed == s.committed {
		return
	}
	defer s.stir()
	if s.committed.Exists() && committed.Exists() && !s.detached {
		s.ForgetPeers(func(id string, _ Addr) bool {
			return slices.Contains(s.committed.Watchers, id) && !slices.Contains(committed.Watchers, id)
		})
	}
	s.committed = committed
}

// orient settles which record this monitor goes by.
func (s *Supervisor) orient() {
	if s.committed.Exists() && s.record != s.committed {
		s.detached = s.detached && !s.leadsToCommitted()
		if !s.detached && !s.record.newerThan(s.committed) && !s.replaying() && !s.keepingUpWithSentinels() {
			s.use(s.committed)
		}
	}
	if s.record != s.committed && s.record.Op != nil {
		s.use(s.record.withoutOp())
	}
	if len(s.record.Chain) == 0 {
		s.findHistory()
	} else if s.sentinelsInCharge() || s.amongSentinels() && s.record != s.committed {
		s.followSentinels()
	}
	if n := s.find(s.wanted); !s.wanted.IsZero() && !s.detached &&
		(n == nil || n == s.master() || s.down(n) || s.readSince(n, s.started) && !n.info.Master) {
		s.wanted = Addr{}
	}
}

// replaying reports whether the committed record brings a master that a peer has already seen
// replaced. The log is on its way to the present, and clients must not hear of the stops.
func (s *Supervisor) replaying() bool {
	return s.committed.Master != s.record.Master && slices.ContainsFunc(s.cluster.Seats, func(id string) bool {
		report := s.reports[id]
		return s.cluster.Peers[id].Alive && !report.Aside && report.MasterEpoch > s.committed.MasterEpoch
	})
}

// leadsToCommitted reports whether the master that an operator named belongs with the committed record.
func (s *Supervisor) leadsToCommitted() bool {
	master := s.master()
	if master.info != nil && s.committed.Chain.index(master.info.ReplID) >= 0 {
		return true
	}
	return slices.ContainsFunc(s.committed.Members, func(m Member) bool { return master.is(m.Addr) })
}

// use makes next the record that this monitor goes by.
func (s *Supervisor) use(next *Record) {
	previous, unrecorded := s.record, s.unrecordedEras()
	s.record, s.chain = next, next.Chain
	moved := next.Master != previous.Master || previous.deciding() && !next.deciding()
	if moved || next.MasterRunID != previous.MasterRunID || next.Chain.newest() != previous.Chain.newest() {
		s.recordSince = s.now
	} else if len(unrecorded) > 0 {
		s.chain = s.chain.with(unrecorded[0])
	}
	s.lookups.guessed = s.lookups.guessed && next != s.committed && next.MasterEpoch == previous.MasterEpoch
	s.syncNodes(previous)
	if moved {
		s.probeAll()
		s.repairs.doneSince = noTime
	}
	s.overwritten = s.overwritten && next.Master == previous.Master && next.MasterRunID == previous.MasterRunID
	s.publishTransition(previous)
	if next.Master != previous.Master {
		s.own.since, s.own.verdict, s.agreement, s.obstacle = noTime, Up, agreement{}, ""
		s.hellos.due, s.lastSeen = s.now, Point{}
		for _, n := range s.nodes {
			n.following = following{}
		}
	}
	if next.MasterEpoch > previous.MasterEpoch && previous.Revision > 0 {
		s.wanted = Addr{}
	}
	s.save()
}

func (s *Supervisor) unrecordedEras() []Era {
	if s.chain.newest() == s.record.Chain.newest() {
		return nil
	}
	return []Era{s.chain[len(s.chain)-1]}
}

// findHistory works out the master and its history from Redis alone, when there is only a monitor
// line to go by. That line may name a replica, or a master that was replaced or has lost its data.
func (s *Supervisor) findHistory() {
	master := s.master()
	for _, n := range s.nodes {
		if !n.probed && !s.late(n) {
			return
		}
	}
	if lead, found := s.lead(); found {
		if n := s.visit(lead); n != nil {
			next := s.record.clone()
			next.Master = next.enrol(n.addr).Addr
			master.passedOver, s.lookups.guessed = true, next.MasterEpoch > 0
			s.use(next)
			return
		}
	}
	source, runID := master, unknownRun
	if s.inTouch(master) && !master.info.Loading {
		runID = master.info.RunID
	}
	for n := range s.replicas {
		hasStream := s.inTouch(n) && !n.info.Master && !n.info.Loading && !n.info.flushed() && n.info.Applied > 1
		ours := hasStream && (n.info.parked() || master.is(n.info.Follows))
		if ours && (runID == unknownRun || n.info.Keys > 0 && master.info.Keys == 0 && n.info.ReplID != master.info.ReplID) &&
			(source == master || n.info.ReplID2 == source.info.ReplID) {
			source, runID = n, unknownRun
		}
	}
	if source == master && runID == unknownRun {
		return
	}
	next := s.record.clone()
	next.MasterRunID = runID
	next.extend([]Era{{ID: source.info.ReplID2}, eraOf(source.info)})
	s.use(next)
}

// lead returns the address that the nodes point to, if the named master is not theirs.
func (s *Supervisor) lead() (Addr, bool) {
	master := s.master()
	fresh := func(addr Addr) bool {
		n := s.find(addr)
		return addr != Parking && (n == nil || !n.passedOver && n != master)
	}
	if s.inTouch(master) && !master.info.Master {
		return master.info.Follows, fresh(master.info.Follows)
	}
	if s.inTouch(master) && len(master.info.Replicas) > 0 {
		return Addr{}, false
	}
	for n := range s.replicas {
		switch {
		case !s.inTouch(n):
		case n.info.Master && len(n.info.Replicas) > 0 && fresh(n.addr):
			return n.addr, true
		case !n.info.Master && n.info.LinkUp && fresh(n.info.Follows):
			return n.info.Follows, true
		}
	}
	return Addr{}, false
}

// Memory is what should survive a restart, and seeds the next supervisor.
func (s *Supervisor) Memory() Seed {
	seed := Seed{
		Master: s.record.Master, MasterEpoch: s.record.MasterEpoch, MasterIP: s.master().ip, Peers: map[string]Addr{},
		Epoch: s.latestEpoch(), VoteEpoch: s.hellos.voteEpoch,
	}
	for n := range s.replicas {
		seed.Replicas = append(seed.Replicas, n.addr)
	}
	for _, p := range s.peers {
		seed.Peers[p.id] = p.addr
	}
	if len(s.record.Chain) > 0 {
		seed.Remembered = s.record
	}
	return seed
}

// Subject names the master's process, if this monitor sees it at work. Two clusters with the same
// subject supervise the same group.
func (s *Supervisor) Subject() string {
	if master := s.master(); len(s.chain) > 0 && s.inTouch(master) && s.intact() && master.info.Master {
		return master.info.RunID
	}
	return ""
}
