package api

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// Past maxclients, this many connections are kept on probation, in case they turn out to be peers.
	reserveSize = 64
	// probation is how long they have to say so.
	probation = 2 * time.Second
	maxPeers  = 1024
)

// roster holds the open connections: clients, those on probation, and peers.
type roster struct {
	limit int

	mu      sync.Mutex
	byID    map[int64]*client
	reserve []*client // oldest first
	peers   int
	closed  bool
}

// add lists c. It returns a connection that has to go: c itself if the roster is closed, or the
// oldest in a full reserve. Making room thus means that silent connections cannot keep a peer out.
func (r *roster) add(c *client) (evicted *client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return c
	}
	if len(r.byID)-len(r.reserve)-r.peers >= r.limit {
		if len(r.reserve) == reserveSize {
			evicted = r.reserve[0]
			r.removeLocked(evicted)
		}
		c.onProbation = true
		r.reserve = append(r.reserve, c)
	}
	r.byID[c.id] = c
	return evicted
}

// enlist counts the caller among the goroutines, unless Close may have begun to wait for them.
func (r *roster) enlist(goroutines *sync.WaitGroup) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		goroutines.Add(1)
	}
	return !r.closed
}

// makePeer stops counting c as a client. It fails if c is gone or there are too many peers.
func (r *roster) makePeer(c *client) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID[c.id] == nil || r.peers == maxPeers {
		return false
	}
	r.leaveReserve(c)
	r.peers++
	c.isPeer.Store(true)
	return true
}

func (r *roster) remove(c *client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.removeLocked(c)
}

func (r *roster) removeLocked(c *client) {
	if r.byID[c.id] == nil {
		return
	}
	delete(r.byID, c.id)
	r.leaveReserve(c)
	if c.isPeer.Load() {
		r.peers--
	}
}

func (r *roster) leaveReserve(c *client) {
	if i := slices.Index(r.reserve, c); i >= 0 {
		r.reserve = slices.Delete(r.reserve, i, i+1)
	}
}

func (r *roster) has(id int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id] != nil
}

func (r *roster) count() (clients, peers int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.byID) - len(r.reserve) - r.peers, r.peers
}

// all returns the connections, oldest first.
func (r *roster) all() []*client {
	r.mu.Lock()
	clients := slices.Collect(maps.Values(r.byID))
	r.mu.Unlock()
	slices.SortFunc(clients, func(a, b *client) int { return cmp.Compare(a.id, b.id) })
	return clients
}

func (r *roster) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}
