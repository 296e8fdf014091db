package sim

import (
	"fmt"
	"time"

	"github.com/picket-ha/picket/failover"
)

const serverPort = 6379

// server is an address, with the files that outlive a process.
type server struct {
	place
	w        *world
	addr     failover.Addr
	priority int
	// saved is the master that its config names; zero for none.
	saved failover.Addr
	disk  snapshot
	// redis is nil while nothing listens.
	*redis
}

// snapshot is a data set, with its place in history if that is known.
type snapshot struct {
	data   writes
	id     string
	offset int64
}

// redis is one process.
type redis struct {
	host    *server
	runID   string
	started time.Duration
	data    writes
	loading bool
	// foreign is set for another deployment's server.
	foreign bool
	// undated is set while its data is from a file that gave no replication id.
	undated     bool
	pausedUntil time.Duration
	conns       []*connection
	// kills counts the times that its clients were disconnected.
	kills int
	// claimedIn is the latest epoch whose driver did that.
	claimedIn uint64
	// fencedOn is the connection on which a monitor that was not driving made the last role change, by parking it.
	fencedOn *connection
	replication
}

func (w *world) newServer(i, priority int) *server {
	name := string(rune('a' + i))
	return &server{
		place: place{name: name, index: maxMonitors + i}, w: w,
		addr: failover.Addr{Host: name, Port: serverPort}, priority: priority,
	}
}

func (w *world) serverAt(addr failover.Addr) *server {
	for _, s := range w.servers {
		if s.addr == addr {
			return s
		}
	}
	return nil
}

func (w *world) bootServers() {
	first := w.servers[0]
	first.disk.data = initialData
	for _, s := range w.servers {
		if s != first {
			s.saved = first.addr
		}
		s.boot(0)
		w.after(w.between(0, time.Second), s.tick)
	}
	w.run(200 * ms)
	first.save()
}

// boot starts a process from the server's files, which take a while to load.
func (s *server) boot(loadTime time.Duration) {
	w := s.w
	r := &redis{host: s, runID: w.unique("run"), started: w.now, loading: true}
	r.id, r.follows, r.downSince = w.unique("id"), s.saved, -1
	s.redis = r
	w.processes = append(w.processes, r)
	loaded := func() {
		r.loading, r.data = false, s.disk.data
		switch {
		case w.aof || s.disk.id == "":
		case !r.master():
			r.id, r.offset, r.cached = s.disk.id, s.disk.offset, true
		case !w.old:
			r.id2, r.fork, r.offset = s.disk.id, s.disk.offset, s.disk.offset
			r.resetBacklog()
		}
		r.undated = !r.cached && r.id2 == "" && w.heir != nil
		r.connect()
	}
	if loadTime == 0 {
		loaded()
		return
	}
	r.later(loadTime, func() {
		loaded()
		w.trackReach()
	})
}

// later runs something in the process, once it is not frozen.
func (r *redis) later(d time.Duration, run func()) {
	place := &r.host.place
	r.host.w.pipe(place, place).sendAfter(d, func() {
		if r.alive() {
			run()
		}
	})
}

// tick is Redis's once-a-second replication cron.
func (s *server) tick() {
	s.w.after(time.Second, s.tick)
	if s.redis != nil && !s.frozen {
		s.connect()
		s.acknowledge(0)
	}
}

// save writes an RDB file.
func (r *redis) save() {
	if r.loading {
		return
	}
	r.host.disk = snapshot{data: r.data}
	if r.master() && r.backlogStart > 0 || r.cached {
		r.host.disk.id, r.host.disk.offset = r.id, r.offset
	}
}

func (r *redis) die() {
	s := r.host
	if s.w.aof {
		r.save()
	}
	s.redis, s.frozen = nil, false
	for _, c := range r.conns {
		c.kill()
	}
	for _, l := range r.feeds {
		if !l.online || s.w.oneIn(2) {
			l.down.dropUnsent()
		}
	}
	r.dropReplicas()
	r.unlink()
	r.dropSubscribers()
}

func (r *redis) alive() bool  { return r.host.redis == r }
func (r *redis) master() bool { return r.follows.IsZero() }
func (r *redis) parked() bool { return r.follows == failover.Parking }
func (r *redis) paused() bool { return r.host.w.now < r.pausedUntil }

// writable leaves out what a writable replica takes from clients that were never sent to it.
func (r *redis) writable() bool {
	w := r.host.w
	return r.alive() && !r.loading && !r.paused() && (r.master() || w.writableReplicas && r == w.heir && r.parked())
}

// obey runs an order that has arrived on a connection.
func (r *redis) obey(o failover.Order, on *connection, decided time.Duration) failover.Result {
	w, result := r.host.w, failover.Result{Node: o.Node}
	if o.Pause > 0 {
		r.pausedUntil = max(r.pausedUntil, w.now+o.Pause)
		r.later(o.Pause, r.applyPending)
	}
	switch {
	case o.Role == failover.KeepRole:
	case r.loading:
		result.Refusal = "LOADING Redis is loading the dataset in memory"
	case o.Role == failover.Promote:
		r.promote()
	case o.Role == failover.Park:
		result.WasParked = r.parked()
		w.checkPark(r)
		r.follow(failover.Parking)
	default:
		w.checkFollow(r, o.Master)
		r.follow(o.Master)
		r.orderedAt = decided
	}
	if o.KillClients {
		r.killClients(on)
	}
	if o.KillSubscribers {
		r.dropSubscribers()
	}
	if o.Unpause {
		r.pausedUntil = 0
		r.applyPending()
	}
	if o.Rewrite && result.Refusal == "" && !r.parked() {
		r.host.saved = r.follows
	}
	result.Info = r.info()
	return result
}

func (r *redis) killClients(except *connection) {
	for _, c := range r.conns {
		if c != except {
			c.kill()
		}
	}
	r.conns = append(r.conns[:0], except)
	r.kills++
}

func (r *redis) dropSubscribers() {
	for _, m := range r.host.w.watchers {
		m.unsubscribe(r)
	}
}

func (r *redis) info() *failover.Info {
	w := r.host.w
	info := &failover.Info{
		RunID: r.runID, Version: failover.Version{7}, Loading: r.loading, AOF: w.aof && !r.foreign,
		Master: r.master(), ReplID: r.id, Offset: r.offset, ReplID2: r.id2, ForkOffset: r.fork, BacklogStart: r.backlogStart,
		Keys: r.data.keys(), LogSize: r.data.keys(), Priority: 100, Announced: true,
	}
	if w.old {
		info.Version = failover.Version{6, 2}
	}
	info.Replicas = make([]failover.Downstream, len(r.feeds))
	for i, l := range r.feeds {
		info.Replicas[i] = failover.Downstream{Addr: l.replica.host.addr, Online: l.online, Lag: w.secondsSince(l.ackedAt)}
	}
	if r.master() {
		return info
	}
	info.Follows, info.Priority, info.Applied, info.Received = r.follows, r.host.priority, 1, 1
	info.LinkUp, info.Syncing, info.Writable = r.linked(), r.link != nil && r.link.syncing, w.writableReplicas
	if r.cached {
		info.Applied, info.Received = r.offset, r.offset
	}
	switch {
	case info.LinkUp:
		for _, c := range r.link.pending {
			info.Received += c.size
		}
	case r.downSince < 0:
		info.LinkDownFor = -time.Second
	default:
		info.LinkDownFor = time.Duration(w.secondsSince(r.downSince)) * time.Second
	}
	return info
}

// secondsSince counts as Redis does: the clock seconds that have begun.
func (w *world) secondsSince(t time.Duration) int { return int(w.now/time.Second - t/time.Second) }

// role says what the process does, in a few words.
func (r *redis) role() string {
	switch {
	case r == nil:
		return "dead"
	case r.loading:
		return "loading"
	case r.master():
		return "master"
	case r.parked():
		return "parked"
	case r.linked():
		return "replica of " + r.follows.Host
	}
	return "unlinked replica of " + r.follows.Host
}

func (r *redis) String() string {
	if r == nil {
		return r.role()
	}
	return fmt.Sprintf("%s, %s, %s@%d after %s@%d, holds %v", r.role(), r.runID, r.id, r.offset, r.id2, r.fork, r.data)
}
