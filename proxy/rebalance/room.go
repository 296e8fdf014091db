package rebalance

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
)

// headroom is the share of maxmemory that a move leaves free where keys could be evicted, since a key's
// size is an estimate and clients write too.
const headroom = 0.05

const evictionRemedy = "keys that clients ask for still move there, so raise its maxmemory or reverse the move; if keys may be lost, --force goes ahead"

func (i info) evicts() bool { return i["maxmemory_policy"] != "noeviction" }

// spare is how many bytes a move may add to a server.
func (i info) spare() float64 {
	limit := i.number("maxmemory")
	if limit == 0 {
		return math.Inf(1)
	}
	if i.evicts() {
		limit *= 1 - headroom
	}
	return max(0, limit-i.number("used_memory")+i.number("mem_not_counted_for_evict"))
}

// room keeps a mover from making a target evict keys, and notices if it evicts any all the same.
type room struct {
	mu sync.Mutex
	// What was last seen. A server that does not evict has no end of spare bytes: it refuses a write by itself.
	runID          string
	evicted, spare float64
	// reserved is on its way.
	reserved int
}

// ample reports whether that many bytes are known to fit.
func (r *room) ample(bytes float64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes < r.spare
}

// reserve must be followed by release, unless it fails. It asks under the lock, so that what it sees is in order.
func (r *room) reserve(target *conn, bytes int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	fields, err := target.info()
	if err != nil {
		return err
	}
	evicted := fields.number("evicted_keys")
	if r.runID == fields["run_id"] && evicted > r.evicted {
		return obstacle(fmt.Sprintf("%s has evicted %.0f keys during the move: %s", target.group, evicted-r.evicted, evictionRemedy))
	}
	if r.runID, r.evicted, r.spare = fields["run_id"], evicted, math.Inf(1); fields.evicts() {
		r.spare = fields.spare()
	}
	switch {
	case float64(bytes) > r.spare:
		return obstacle(fmt.Sprintf("%s would have to evict keys, as maxmemory leaves room for %.0f bytes and the next keys take %d: %s",
			target.group, r.spare, bytes, evictionRemedy))
	case bytes > 0 && float64(r.reserved+bytes) > r.spare:
		return fmt.Errorf("%s is nearly full, and other keys are on their way to it", target.group)
	}
	r.reserved += bytes
	return nil
}

func (r *room) release(bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reserved -= bytes
}

// checkRooms fails if a target has evicted keys since the last check, and the first time only takes note.
func (s sweeper) checkRooms(ctx context.Context) error {
	return eachGroup(ctx, slices.Collect(maps.Keys(s.rooms)), func(ctx context.Context, _ int, group string) error {
		return s.persist(ctx, func() error {
			return s.dialer.with(ctx, group, func(c *conn) error { return s.rooms[group].reserve(c, 0) })
		})
	})
}
