package sim

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/failover"
)

// replication is a process's place in a replication stream.
type replication struct {
	follows failover.Addr
	id, id2 string
	// fork is the last byte under id2.
	offset, fork int64
	// cached is set while a replica could ask for a partial sync.
	cached bool
	// backlogStart is 0 without a backlog. A master without one does not count its offset.
	backlogStart int64
	backlog      []chunk

	link  *link
	feeds []*link
	// downSince is negative if it has not lost a link since it became a replica.
	downSince time.Duration
	// orderedAt is when a monitor decided that it should follow its master; zero if none did.
	orderedAt time.Duration
}

// chunk is one command in the stream.
type chunk struct {
	size  int64
	write writes
	wait  bool
	hello *failover.Hello
}

// link is a replica's connection to its master. Each end learns of a close by a message.
type link struct {
	replica, master *redis
	up, down        *pipe
	// The replica's end.
	syncing, streaming bool
	pending            []chunk
	// The master's end.
	online  bool
	ackedAt time.Duration
}

func (r *redis) linked() bool { return r.link != nil && r.link.streaming }

func (r *redis) resetBacklog() { r.backlogStart, r.backlog = r.offset+1, nil }

func (r *redis) follow(master failover.Addr) {
	if r.follows == master {
		return
	}
	r.cached = r.cached || r.master()
	r.unlink()
	r.follows = master
	if r.host.w.old {
		r.dropReplicas()
	}
	r.connect()
}

func (r *redis) promote() {
	if r.master() {
		return
	}
	r.unlink()
	r.follows, r.cached, r.downSince = failover.Addr{}, false, -1
	r.shiftID(r.host.w.unique("id"))
}

func (r *redis) shiftID(id string) {
	r.id, r.id2, r.fork = id, r.id, r.offset
	r.dropReplicas()
}

// unlink closes the replica's end, and discards what it has not applied.
func (r *redis) unlink() {
	l := r.link
	if l == nil {
		return
	}
	if r.link = nil; l.streaming {
		r.downSince = r.host.w.now
	}
	l.up.send(func() {
		if l.master != nil {
			l.master.feeds = slices.DeleteFunc(l.master.feeds, func(other *link) bool { return other == l })
		}
	})
}

func (r *redis) dropReplicas() {
	for _, l := range r.feeds {
		l.close()
	}
	r.feeds = nil
}

// close ends a link from the master's side. A replica that had its stream redials at once.
func (l *link) close() {
	l.toReplica(0, func(r *redis) {
		if r.loading && !r.host.w.diskless {
			r.later(ms, l.close)
			return
		}
		r.loading = false
		if r.unlink(); l.streaming {
			r.connect()
		}
	})
}

func (l *link) toReplica(delay time.Duration, receive func(*redis)) {
	l.down.sendAfter(delay, func() {
		if l.replica.link == l {
			receive(l.replica)
		}
	})
}

func (r *redis) connect() {
	w := r.host.w
	target := w.serverAt(r.follows)
	if target == nil || r.link != nil || r.loading {
		return
	}
	l := &link{replica: r, up: w.pipe(&r.host.place, &target.place), down: w.pipe(&target.place, &r.host.place)}
	r.link = l
	// The handshake needs both directions, so PSYNC leaves only after a round trip.
	l.up.send(func() {
		greeted := target.redis
		l.toReplica(0, func(*redis) {
			asked := snapshot{offset: r.offset}
			if r.cached {
				asked.id = r.id
			}
			l.up.send(func() {
				if greeted == nil || !greeted.alive() || greeted.loading || !greeted.master() && !greeted.linked() {
					l.close()
					return
				}
				greeted.serve(l, asked)
			})
		})
	})
}

// serve answers PSYNC.
func (r *redis) serve(l *link, asked snapshot) {
	w := r.host.w
	l.master, l.ackedAt = r, w.now
	r.feeds = append(r.feeds, l)
	known := asked.id == r.id || asked.id != "" && asked.id == r.id2 && asked.offset <= r.fork
	if !known || r.backlogStart == 0 || asked.offset+1 < r.backlogStart || asked.offset > r.offset {
		r.serveSnapshot(l)
		return
	}
	l.online = true
	id, end := r.id, r.backlogStart-1
	l.toReplica(0, func(replica *redis) {
		if l.streaming = true; replica.id != id {
			replica.shiftID(id)
		}
		if replica.backlogStart == 0 {
			replica.resetBacklog()
		}
	})
	for _, c := range r.backlog {
		if end += c.size; end > asked.offset {
			l.stream(c)
		}
	}
}

func (r *redis) serveSnapshot(l *link) {
	w := r.host.w
	if r.backlogStart == 0 {
		r.id, r.id2, r.fork = w.unique("id"), "", 0
		r.resetBacklog()
	}
	sent := snapshot{r.data, r.id, r.offset}
	l.toReplica(0, func(replica *redis) {
		if l.syncing = true; w.old {
			replica.cached = false
			replica.dropReplicas()
		}
	})
	l.toReplica(w.between(2*ms, 50*ms), func(replica *redis) {
		w.checkFlush(replica, r, sent.data)
		replica.data, replica.cached, replica.loading, replica.backlogStart = 0, false, true, 0
		replica.dropReplicas()
		replica.later(w.between(ms, 30*ms), func() {
			if replica.link == l {
				replica.load(sent)
			}
		})
	})
}

func (r *redis) load(s snapshot) {
	r.data, r.id, r.offset, r.id2, r.fork = s.data, s.id, s.offset, "", 0
	r.loading, r.cached, r.link.syncing, r.link.streaming = false, true, false, true
	r.undated = false
	r.resetBacklog()
	if !r.host.w.diskless {
		r.save()
	}
	r.acknowledge(0)
	r.applyPending()
}

func (l *link) stream(c chunk) {
	l.toReplica(0, func(r *redis) {
		l.pending = append(l.pending, c)
		r.applyPending()
	})
}

func (r *redis) applyPending() {
	if !r.linked() || r.paused() {
		return
	}
	for _, c := range r.link.pending {
		if r.apply(c); c.wait {
			r.acknowledge(c.write)
		}
	}
	r.link.pending = r.link.pending[:0]
}

// apply runs a command and passes it on.
func (r *redis) apply(c chunk) {
	r.data |= c.write
	if c.hello != nil {
		r.broadcast(c.hello)
	}
	if r.backlogStart == 0 {
		return
	}
	r.offset += c.size
	r.backlog = append(r.backlog, c)
	for r.offset-r.backlogStart >= r.host.w.backlog {
		r.backlogStart += r.backlog[0].size
		r.backlog = r.backlog[1:]
	}
	for _, l := range r.feeds {
		l.stream(c)
	}
}

// acknowledge sends REPLCONF ACK, which may end a client's WAIT for a write.
func (r *redis) acknowledge(write writes) {
	if !r.linked() {
		return
	}
	l := r.link
	l.up.send(func() {
		if l.master.alive() && slices.Contains(l.master.feeds, l) {
			l.online, l.ackedAt = true, r.host.w.now
			r.host.w.confirm(write, l.master, r)
		}
	})
}

// publish takes a hello. Only a master passes it on, and a paused one holds it.
func (r *redis) publish(hello *failover.Hello) {
	switch {
	case r.paused():
	case r.master() && !r.loading:
		r.apply(chunk{size: 150, hello: hello})
	default:
		r.broadcast(hello)
	}
}

func (r *redis) broadcast(hello *failover.Hello) {
	for _, m := range r.host.w.watchers {
		m.hear(r, hello)
	}
}
