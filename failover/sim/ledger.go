package sim

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/picket-ha/picket/failover"
)

// writes is a set of writes, one bit each. A server's data is the writes that it holds.
type writes uint64

const (
	initialData writes = 1
	foreignData writes = 1 << 63
)

// keys counts as INFO does. The data from before the run is far more than the run adds.
func (set writes) keys() int64 {
	return int64(bits.OnesCount64(uint64(set)) + 1000*bits.OnesCount64(uint64(set&(initialData|foreignData))))
}

// String lists runs of writes, such as "0-4 7".
func (set writes) String() string {
	var runs []string
	for rest := uint64(set &^ foreignData); rest != 0; {
		low := bits.TrailingZeros64(rest)
		length := bits.TrailingZeros64(^(rest >> low))
		rest &^= (1<<length - 1) << low
		if length == 1 {
			runs = append(runs, fmt.Sprint(low))
		} else {
			runs = append(runs, fmt.Sprintf("%d-%d", low, low+length-1))
		}
	}
	if set&foreignData != 0 {
		runs = append(runs, "foreign data")
	}
	if len(runs) == 0 {
		return "nothing"
	}
	return strings.Join(runs, " ")
}

// ledger knows what the clients were told.
type ledger struct {
	writers []*writer
	// writing is set while writers act by themselves.
	writing bool
	issued  int
	// confirmed writes got 1 from WAIT 1.
	confirmed writes
}

// writer is a client. A sticky one keeps its address, also through a restart, until it is refused
// or disconnected; the others look the master up before each write.
type writer struct {
	sticky, waits bool
	server        *server
	redis         *redis
	kills         int
}

var writersPlace = place{index: places - 1}

func (w *world) hireWriters() {
	for i := range 4 {
		w.writers = append(w.writers, &writer{sticky: i&1 != 0, waits: i&2 != 0, server: w.servers[0]})
	}
}

// maybeWrite is called at the moments when a write is most at risk.
func (w *world) maybeWrite() {
	if w.writing {
		w.after(w.between(0, 300*us), func() { w.write(pick(w, w.writers)) })
	}
}

func (w *world) write(c *writer) {
	if !c.sticky || c.server == nil {
		c.server, c.redis = pick(w, w.watchers).lookup(), nil
	}
	s := c.server
	if s == nil || s.redis == nil {
		return
	}
	if c.redis != s.redis {
		c.redis, c.kills = s.redis, s.kills
	}
	r, kills := c.redis, c.kills
	w.pipe(&writersPlace, &s.place).send(func() {
		if r.kills != kills || !r.master() && !r.writable() {
			c.server = nil
		} else {
			w.accept(r, c.waits)
		}
	})
}

// accept has a process run a write, if it would.
func (w *world) accept(r *redis, wait bool) {
	write := initialData << (w.issued + 1)
	if !r.writable() || r.foreign || write == foreignData {
		return
	}
	w.issued++
	if r == w.heir {
		w.lineage |= write
		if w.relayed {
			w.belated |= write
		}
	}
	w.detail(r.host.name, "acknowledges write %d", w.issued)
	if r.data |= write; r.master() {
		r.apply(chunk{size: 40, write: write, wait: wait})
	}
}

// confirm ends a WAIT, unless the master has been demoted meanwhile.
func (w *world) confirm(write writes, master, replica *redis) {
	if write == 0 || !master.master() {
		return
	}
	w.detail(master.host.name, "confirms write %v with %s", write, replica.host.name)
	w.confirmed |= write
	w.checkConfirmation(write, master, replica)
}

// stored is what a server holds, in memory or in the files that it will start from.
func (s *server) stored() writes {
	if s.redis == nil || s.loading && s.link == nil {
		return s.disk.data
	}
	return s.data
}

func (w *world) member(s *server) (member failover.Member) {
	for _, m := range w.record().Members {
		if m.Addr == s.addr {
			member = m
		}
	}
	return member
}
