package proxy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

const (
	// requestOverhead is about what a held request costs beside its bytes.
	requestOverhead = 768
	// verdictTime is how long past hold a request waits to learn whether its server is really down.
	verdictTime = time.Second
	// freeBounces is how often a request may come back before hold limits it.
	freeBounces = 2
)

// track carries one client's requests to one backend, so that they run in the order that they were sent.
// Requests in flight share a link, unless all are reads. Whatever cannot join them waits.
type track struct {
	client  *client
	backend *backend
	// link is where the last request went. If scattered, others are in flight elsewhere.
	link      *link
	scattered bool
	// flying counts the requests in flight, and ordered those of them that are not reads.
	flying, ordered int
	// bounced have come back, to be sent again before those waiting once nothing is in flight.
	// firstBounced is the lowest order among them.
	waiting, bounced []*request
	firstBounced     uint64
	due              bool
	own              *link
	wrote            written
}

// written is what a client's reads and WAIT need to know of its writes.
type written struct {
	// at is when the last one was answered; zero if there was none.
	at time.Duration
	// Since the last WAIT, the first ran in this era and all on this link; nil if on several.
	era    uint64
	link   *link
	waited bool
}

func (t *track) submit(r *request) {
	p := t.client.pool
	p.order++
	r.track, r.order, r.confirm = t, p.order, r.write && p.cfg.Confirm > 0
	if len(t.waiting) == 0 && len(t.bounced) == 0 && t.dispatch(r) {
		return
	}
	if !t.backend.open && p.heldBytes >= p.cfg.HoldMemory {
		r.fail(t.unavailable(r, "hold_memory is full"))
		return
	}
	t.waiting = append(t.waiting, r)
	t.hold(r)
}

// dispatch puts a request on a link, if it may go now.
func (t *track) dispatch(r *request) bool {
	l := t.choose(r)
	if l == nil {
		return false
	}
	if t.flying > 0 && (l != t.link || t.scattered) {
		if !r.read || t.ordered > 0 || r.private {
			return false
		}
		t.scattered = true
	}
	if r.patience != 0 {
		r.shortenWait()
	}
	if t.flying++; !r.read {
		t.ordered++
	}
	t.link, r.era = l, t.backend.era
	l.node.load.InFlight++
	l.enqueue(r)
	return true
}

func (t *track) choose(r *request) *link {
	b := t.backend
	if r.balanced && t.ordered == 0 && b.pool.balanced {
		if n := b.reader(r, t.wrote.at); n != nil && n != b.master {
			return t.sharedLink(n, r)
		}
	}
	switch {
	case !b.open || r.publishes && b.resubscribing > 0:
		return nil
	case r.bound != nil && r.bound.usable():
		return r.bound
	case r.bound != nil, r.private && t.client.closed:
		return nil
	case r.private:
		return t.ownLink(r.profile)
	case t.ordered > 0 && !r.confirm && t.link.usable() && t.link.profile == r.profile:
		return t.link
	}
	return t.sharedLink(b.master, r)
}

func (t *track) sharedLink(n *node, r *request) *link {
	want := lane{profile: r.profile, confirms: r.confirm}
	if count := t.client.pool.cfg.ServerConnections; count > 1 {
		want.index = int(t.client.id) % count
	}
	if l := t.link; l != nil && l.node == n && l.lane == want && l.owner == nil && l.usable() {
		return l
	}
	return n.sharedLink(want)
}

// ownLink is on the master, and has the client's subscriptions.
func (t *track) ownLink(as profile) *link {
	if t.own != nil && t.own.profile != as {
		t.own.spend()
	}
	if t.own == nil {
		t.own = t.backend.master.newLink(lane{profile: as}, t)
		t.client.resubscribe(t.own)
	}
	return t.own
}

// land ends a request's flight.
func (t *track) land(r *request) {
	r.link.node.load.InFlight--
	if !r.read {
		t.ordered--
	}
	if t.flying--; t.flying == 0 {
		if t.scattered = false; len(t.waiting) > 0 || len(t.bounced) > 0 {
			t.schedule()
		}
	}
}

// finish ends a request that has run, or may have.
func (t *track) finish(r *request, reply []byte) {
	t.land(r)
	if w := &t.wrote; r.write {
		if w.at == 0 || w.waited {
			*w = written{era: r.era, link: r.link}
		} else if w.link != r.link {
			w.link = nil
		}
		w.at = t.client.pool.loop.Now
	}
	r.answer(reply)
}

// bounce takes back a request that is safe to send again.
func (t *track) bounce(r *request, cause string) {
	if len(t.bounced) == 0 || r.order < t.firstBounced {
		t.firstBounced = r.order
	}
	t.bounced = append(t.bounced, r)
	t.land(r)
	r.bounces++
	r.cause, r.heard, r.refusal, r.reply = cause, 0, "", r.reply[:0]
	t.client.pool.retries++
	t.hold(r)
}

// follows reports whether a request was sent after one that has come back.
func (t *track) follows(r *request) bool { return len(t.bounced) > 0 && t.firstBounced < r.order }

// overtake fails what has come back from before a request that has run, or may have: it would now run out of order.
// A read of other keys does not mind.
func (t *track) overtake(by *request) {
	if !t.follows(by) {
		return
	}
	touched := map[string]bool{}
	for _, key := range by.keys() {
		touched[string(key)] = true
	}
	var failed []*request
	t.bounced = slices.DeleteFunc(t.bounced, func(r *request) bool {
		if r.order > by.order || r.read && len(touched) > 0 &&
			!slices.ContainsFunc(r.keys(), func(key []byte) bool { return touched[string(key)] }) {
			return false
		}
		failed = append(failed, r)
		return true
	})
	for _, r := range failed {
		t.unhold(r)
		r.fail(t.unavailable(r, "a later command may have run, so this one was not sent again"))
	}
}

func (t *track) hold(r *request) {
	p := t.client.pool
	r.heldSince = cmp.Or(r.heldSince, p.loop.Now)
	p.held++
	p.heldBytes += len(r.raw) + requestOverhead
	t.schedule()
}

func (t *track) unhold(r *request) {
	p := t.client.pool
	p.held--
	p.heldBytes -= len(r.raw) + requestOverhead
}

// schedule has pump called before the round ends.
func (t *track) schedule() {
	if p := t.client.pool; !t.due {
		t.due = true
		p.due = append(p.due, t)
	}
}

// pump sends what can go, and fails what has waited too long.
func (t *track) pump() {
	if t.due = false; len(t.bounced) > 0 && t.flying == 0 {
		slices.SortFunc(t.bounced, func(a, b *request) int { return cmp.Compare(a.order, b.order) })
		t.waiting, t.bounced = append(t.bounced, t.waiting...), nil
	}
	for len(t.waiting) > 0 && len(t.bounced) == 0 {
		r := t.waiting[0]
		hopeless := t.hopeless(r)
		if !hopeless && !t.dispatch(r) {
			if hopeless = t.overdue(r); !hopeless {
				break
			}
		}
		t.waiting = t.waiting[1:]
		if t.unhold(r); hopeless {
			t.giveUp(r)
		}
	}
	if len(t.waiting) > 0 {
		t.backend.holding[t] = true
	} else {
		t.waiting = nil
		delete(t.backend.holding, t)
	}
}

func (t *track) hopeless(r *request) bool {
	p := t.client.pool
	return t.backend.closed || r.bound != nil && !r.bound.usable() || r.private && t.client.closed ||
		r.bounces > freeBounces && p.loop.Now-r.heldSince >= p.cfg.Hold
}

func (t *track) overdue(r *request) bool {
	p := t.client.pool
	limit := p.cfg.Hold
	if !t.backend.down {
		limit += min(verdictTime, cmp.Or(p.cfg.Timeout, verdictTime))
	}
	return !t.backend.open && p.loop.Now-r.heldSince >= limit
}

func (t *track) giveUp(r *request) {
	if r.bound != nil && r.transaction {
		// The watch is lost, which clients already know how to handle.
		r.compose((*resp.Writer).NullArray)
	} else {
		r.fail(t.unavailable(r, "the command was not run"))
	}
}

func (t *track) unavailable(r *request, consequence string) string {
	cause := cmp.Or(r.cause, "its connection has closed")
	if !t.backend.open {
		cause = t.backend.cause
	}
	return fmt.Sprintf("MASTERDOWN %s is unavailable (%s): %s", t.backend.name, cause, consequence)
}
