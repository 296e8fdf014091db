package sim

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/failover"
)

// promises holds what the checks remember. They go by the state of the model, never by a monitor's
// opinion of it.
type promises struct {
	processes []*redis
	masters   map[uint64]failover.Addr
	// heir is the process that the record names, since crownedAt.
	heir      *redis
	crownedAt time.Duration
	// lineage is what the heir had when it was announced, and all that it has acknowledged since.
	lineage writes
	// relayed is set once a relay has taken the heir's place in the chain, and belated is what the heir has acknowledged since.
	relayed bool
	belated writes
	// begunAt is when the latest operation was proposed.
	begunAt time.Duration
	reach   [maxMonitors][maxServers]reach
	// suffered is the kinds of fault so far, and faults their number.
	suffered harm
	faults   int
	// stalledFor adds up the freezes of the master that have ended.
	stalledFor time.Duration
	lastCrash  time.Duration
	orderDelay time.Duration
}

// reach says when a server last stopped answering a monitor promptly, and when it began again.
type reach struct {
	lost           bool
	lostAt, backAt time.Duration
	// stalls counts its losses, and is past 1 after any that was not a freeze.
	stalls int
}

func (w *world) trackReach() {
	for _, m := range w.watchers {
		for i, s := range w.servers {
			away := s.redis == nil || s.loading || m.blind || !w.joined(&m.place, &s.place) ||
				w.lag[m.index][s.index]+w.lag[s.index][m.index] > 0
			r, lost := &w.reach[m.index][i], away || s.frozen
			if away {
				r.stalls = 2
			}
			if lost && !r.lost {
				r.lostAt = w.now
				r.stalls++
			} else if !lost && r.lost {
				r.backAt = w.now
			}
			r.lost = lost
		}
	}
}

// answered reports whether a server was there for an operation's driver: all along, or after a
// freeze that was too short for it to be judged down and ended well within its time to answer.
func (w *world) answered(s *server, p *proposal) bool {
	r := w.reach[p.by.index][s.index-maxMonitors]
	switch {
	case r.lost || s.loading || w.suffered&lateOrder != 0:
		return false
	case r.backAt == 0 || r.backAt+2*retransmit < w.begunAt:
		return true
	}
	return p.change.Kind == failover.ChangePromote && r.stalls == 1 &&
		w.begunAt-r.lostAt < w.settings.DownAfter/2 && r.backAt < w.begunAt+500*ms && r.backAt < p.at &&
		w.suffered&monitorTrouble == 0 && !w.erratic
}

// checkLookup holds promise 1.
func (w *world) checkLookup(m *monitor) {
	master, current := m.supervisor.Lookup()
	if !current {
		return
	}
	epoch := m.report.MasterEpoch
	if epoch < m.announced {
		w.fail("promise 1: older epoch", "%s announces epoch %d after %d", m.name, epoch, m.announced)
	}
	m.announced = epoch
	if other, known := w.masters[epoch]; !known {
		w.masters[epoch] = master
	} else if other != master {
		w.fail("promise 1: two masters", "%s and %s are both announced in epoch %d", master, other, epoch)
	}
}

// checkPace catches a monitor that spins.
func (w *world) checkPace(m *monitor) {
	if w.now-m.burstAt > 100*ms {
		m.burst, m.burstAt = 0, w.now
	}
	if m.burst++; m.wakeAt <= w.now || m.burst > 1000 {
		w.fail("busy loop", "%s took %d steps in %v, and wakes in %v", m.name, m.burst, w.now-m.burstAt, m.wakeAt-w.now)
	}
}

// healthy reports whether nothing has happened that could excuse touching the master. A monitor
// without a majority fences a master whose replicas vanish, so those two faults do not mix.
func (w *world) healthy() bool {
	stalledFor := w.stalledFor
	if w.heir.host.frozen {
		stalledFor += w.now - w.heir.host.frozenAt
	}
	return w.suffered&^(monitorTrouble|replicaTrouble|stall) == 0 && stalledFor < w.settings.DownAfter*8/10 &&
		(w.suffered&monitorTrouble == 0 || w.suffered&replicaTrouble == 0)
}

// checkOrder holds the rule behind promise 6: once a driver has claimed a process, no earlier
// epoch changes its role. Only a monitor without a majority may still park it, which harms no data,
// and undo that on the same connection.
func (w *world) checkOrder(c *connection, o failover.Order, sender *failover.Report) {
	r := c.redis
	fences := !sender.Driving && o.Role == failover.Park
	releases := !sender.Driving && o.Role == failover.Promote && r.fencedOn == c
	if fences && r.foreign && sender.Aside {
		// By the last record that this monitor was given, a restarted master is at that address.
		w.suffered |= disguise
	}
	if o.Role != failover.KeepRole {
		if r.fencedOn = nil; fences && !r.parked() {
			r.fencedOn = c
		}
	}
	if sender.Epoch < r.claimedIn && o.Role != failover.KeepRole && !fences && !releases {
		w.fail("promise 6: late order", "%s changes role for epoch %d, in epoch %d", r.host.name, sender.Epoch, r.claimedIn)
	}
	if sender.Driving && o.KillClients {
		r.claimedIn = max(r.claimedIn, sender.Epoch)
	}
}

// checkPark holds promise 8.
func (w *world) checkPark(r *redis) {
	if r == w.heir && w.healthy() {
		w.fail("promise 8: needless fence", "%s was parked", r.host.name)
	}
	if w.recognisable(r) {
		w.fail("promise 4: stranger touched", "%s was parked", r.host.name)
	}
}

// recognisable reports whether a process is a stranger that the record does not take for a
// restarted master.
func (w *world) recognisable(r *redis) bool { return r.foreign && w.suffered&disguise == 0 }

func (w *world) checkFollow(r *redis, master failover.Addr) {
	if w.recognisable(r) {
		w.fail("promise 4: stranger touched", "%s was pointed at %s", r.host.name, master.Host)
	}
	// A parked one has nothing that its successor lacks, and no driver un-parks it without a claim.
	if r == w.heir && !r.parked() && w.record().Op == nil && w.suffered&masterCrash == 0 {
		w.fail("promise 6: late order", "the announced master %s was pointed at %s", r.host.name, master.Host)
	}
}

// checkFlush is called when a full sync is about to replace a replica's data.
func (w *world) checkFlush(r, source *redis, incoming writes) {
	if w.heir == nil {
		return
	}
	w.say(r.host.name, "full sync from %s", source.host.name)
	lost := r.data & w.lineage &^ incoming
	switch {
	case w.suffered == request && w.backlog == ampleBacklog:
		w.fail("promise 2: full sync", "%s needs one after a switchover", r.host.name)
	case lost == 0 || source == w.heir || !w.comparable(r.host):
	case r.orderedAt > source.started+time.Second:
		w.fail("promise 4: data overwritten", "%s was made to give up writes %v", r.host.name, lost)
	case w.faults == 1 && !w.erratic && w.settings.CrashFailover && source.started > w.lastCrash+50*ms:
		// Otherwise Redis may wipe a replica by itself, before any monitor can park it.
		w.fail("promise 4: wiped by a restart", "%s lost writes %v", r.host.name, lost)
	}
}

// checkConfirmation catches a replaced master that still finds a replica to confirm its writes.
// No monitor can prevent that once either has restarted from a config that names the old master.
func (w *world) checkConfirmation(write writes, master, replica *redis) {
	if w.settings.ConfirmedReplicas > 0 && write&w.lineage == 0 && master.data&w.lineage != 0 && w.suffered&serverCrash == 0 &&
		w.record().Op == nil {
		w.fail("confirmed write lost", "%s confirmed write %v with %s after it was replaced", master.host.name, write, replica.host.name)
	}
}

func (w *world) checkCommit(p *proposal, previous *failover.Record) {
	record, kind := p.record, p.change.Kind
	if kind == failover.ChangeBegin || kind == failover.ChangeAdopt {
		w.begunAt = p.at
		if w.healthy() {
			w.fail("promise 8: needless failover", "epoch %d began: %s", record.Epoch, p.change.Op.Cause)
		}
	}
	w.noteDisguises()
	if kind == failover.ChangeChoose {
		w.checkRelay(p, previous)
	}
	i := slices.IndexFunc(w.processes, func(r *redis) bool { return r.runID == record.MasterRunID })
	if i < 0 || w.processes[i] == w.heir && kind != failover.ChangePromote {
		return
	}
	next := w.processes[i]
	if w.heir != nil {
		w.checkSuccession(p, previous, next)
	}
	if w.heir != nil && w.heir.host.frozen {
		w.stalledFor += w.now - w.heir.host.frozenAt
	}
	w.heir, w.crownedAt, w.lineage = next, w.now, next.data
	w.relayed, w.belated = false, 0
}

func (w *world) noteDisguises() {
	for _, s := range w.servers {
		if s.redis != nil && s.foreign && (w.member(s).Led || w.record().Master == s.addr) {
			w.suffered |= disguise
		}
	}
}

// checkSuccession holds promises 2 to 4 at the moment when a master is announced.
func (w *world) checkSuccession(p *proposal, previous *failover.Record, next *redis) {
	lost, name, moved := w.lineage&^next.data, next.host.name, next.host.addr != previous.Master
	switch {
	case w.recognisable(next):
		w.fail("promise 4: stranger promoted", "%s", name)
	case moved && next.host.priority == 0:
		w.fail("priority 0 announced", "%s", name)
	case lost != 0 && p.change.Op != nil && p.change.Op.Kind == failover.KindSwitchover && w.suffered&serverCrash == 0:
		w.fail("promise 2: write lost", "%s lacks writes %v", name, lost)
	case moved && w.heir.writable() && w.answered(w.heir.host, p):
		w.fail("not fenced", "%s still takes writes", w.heir.host.name)
	}
	w.checkData(p, next)
}

// checkRelay treats a relay as the point of no return that it is: once its id is in the chain, it
// outranks a node that turns up later with more under the old id.
func (w *world) checkRelay(p *proposal, previous *failover.Record) {
	chain := p.record.Chain
	newest := chain[len(chain)-1]
	for _, r := range w.processes {
		if r.host.addr == p.change.Node && r.id == newest.ID && !slices.Contains(previous.Chain, newest) {
			w.checkData(p, r)
			w.lineage &= r.data
			w.relayed = w.relayed || r != w.heir
		}
	}
}

// checkData looks for a server that has writes which the next master lacks.
func (w *world) checkData(p *proposal, next *redis) {
	lost, name := w.lineage&^next.data, next.host.name
	for _, s := range w.servers {
		held := s.stored() & lost
		switch {
		case held == 0:
		case s.redis == w.heir && held&^w.belated == 0 && held&w.confirmed == 0:
			// It thawed after a relay had replaced it, and ran what its clients had queued.
		case next.foreign:
			// A stranger that passes for a restarted node is a stated limit.
		case s.redis != nil && w.answered(s, p) && next.data&initialData == 0 && held&initialData != 0:
			w.fail("promise 4: empty node promoted", "%s, while %s has the data", name, s.name)
		case !w.comparable(s):
		case next.undated && w.lineage&initialData == 0:
			// Among a handful of keys, nothing tells a lost AOF from a whole one.
		case (next.undated || w.unrooted(next)) && w.knownOld(s):
			// Data of unknown age is preferred to data that is known to be old, which can be wrong.
		case s.redis != nil && w.answered(s, p):
			w.fail("promise 3: write lost", "%s lacks writes %v, which %s has", name, held, s.name)
		case w.settings.ConfirmedReplicas > 0 && held&w.confirmed != 0:
			w.fail("confirmed write lost", "%s lacks writes %v, which %s has", name, held&w.confirmed, s.name)
		}
	}
}

// comparable reports whether a server shows, or will when it starts, where its data stands in
// history. Redis forgets that in an AOF, and so does a 6.2 master in an RDB file.
func (w *world) comparable(s *server) bool { return w.era(s) >= 0 }

// unrooted reports whether the chain shows a process's data as having begun anew.
func (w *world) unrooted(r *redis) bool {
	chain, era := w.record().Chain, w.era(r.host)
	for era > 0 {
		era = slices.IndexFunc(chain[:era], func(e failover.Era) bool { return e.ID == chain[era].Parent })
	}
	return era < 0
}

// knownOld reports whether the record shows that the group went on without a server.
func (w *world) knownOld(s *server) bool {
	record := w.record()
	return w.member(s).Missed.ID != "" ||
		w.era(s) < slices.IndexFunc(record.Chain, func(e failover.Era) bool { return e.ID == record.Floor })
}

// era is the place of a server's data in the chain; -1 if it has none.
func (w *world) era(s *server) int {
	id, id2 := s.disk.id, ""
	switch {
	case s.redis != nil && !s.loading:
		id, id2 = s.id, s.id2
	case w.aof || w.old && s.saved.IsZero():
		return -1
	}
	for i, e := range slices.Backward(w.record().Chain) {
		if e.ID == id || e.ID == id2 {
			return i
		}
	}
	return -1
}

// checkCutOff holds promise 5, for a master that was cut off just now with a monitor.
func (w *world) checkCutOff(master *redis, duration time.Duration) {
	const limit = 2500 * ms
	if w.faults > 1 || duration <= limit {
		return
	}
	w.after(limit, func() {
		if w.faults == 1 && master.writable() {
			w.fail("promise 5: not fenced", "%s still takes writes", master.host.name)
		}
		if w.faults == 1 && w.settings.DownAfter >= 3*time.Second && w.heir != master {
			w.fail("promise 5: two masters", "%s was announced too early", w.heir.host.name)
		}
	})
}

func (w *world) ready() bool {
	if w.divergence() != "" {
		return false
	}
	for _, s := range w.servers {
		if w.member(s).Synced != s.runID && s.redis != w.heir {
			return false
		}
	}
	return !slices.ContainsFunc(w.watchers, func(m *monitor) bool { return m.count(silent) > 0 || !m.supervisor.Status().Ready })
}

// divergence says how the group falls short of promises 6 and 7; "" if it has converged.
func (w *world) divergence() string {
	master := w.heir
	switch {
	case master == nil || !master.writable() || !master.master():
		return "no announced master takes writes"
	case w.record().Op != nil:
		return "an operation has not ended"
	case w.lineage&^master.data != 0:
		return "the master has lost writes"
	}
	for _, m := range w.watchers {
		if m.running() && m.lookup() != master.host {
			return "a monitor does not announce the master"
		}
	}
	for _, s := range w.servers {
		if s.redis != nil && s.redis != master && !w.estranged(s) && (!s.linked() || s.link.master != master || s.data != master.data) {
			return "a server is not level with the master"
		}
	}
	return ""
}

// estranged reports whether a server is a stranger, or was led to one by its own config.
func (w *world) estranged(s *server) bool {
	upstream := w.serverAt(s.follows)
	return s.foreign || s.data&foreignData != 0 || upstream != nil && upstream.redis != nil && upstream.foreign
}
