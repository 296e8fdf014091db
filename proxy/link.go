package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/reactor"
)

const (
	// graceTime is how long a node that has been replaced may be silent while it owes replies.
	graceTime = 250 * time.Millisecond
	// idleTime is how long a shared link stays open with no use.
	idleTime = time.Minute
)

// lane is what the requests on one shared link have in common.
type lane struct {
	profile profile
	// confirms sets apart the writes that WAIT follows, so that it holds up no reads.
	confirms bool
	index    int
}

// link is one pipelined connection to a node.
type link struct {
	lane
	node *node
	// owner is nil if the link is shared.
	owner *track
	// conn is nil while it is being dialled. id is the server's for it; 0 if unknown.
	conn    *reactor.Conn
	id      int64
	scanner resp.Scanner

	unsent, sent queue
	batch        batch
	// history is one from before the node was demoted.
	history           history
	openedAt, heardAt time.Duration
	// unblockedAt is when the server was first asked to end the blocking command in flight.
	unblockedAt time.Duration

	dirty bool
	// spent: it takes no more requests, and closes once it has none.
	spent, closed bool
	// demoted: the node has said here that it is no master. replaced: the monitors have said so.
	demoted, replaced bool
	// What else than replies may arrive.
	subscribed, monitoring bool
}

func (n *node) newLink(lane lane, owner *track) *link {
	p := n.backend.pool
	l := &link{lane: lane, node: n, owner: owner, openedAt: p.loop.Now, heardAt: p.loop.Now}
	n.links[l] = true
	cfg := p.cfg
	go func() {
		s, err := dial(p.ctx, cfg, n.addr, lane.profile, owner != nil)
		if !p.loop.Post(func() { l.dialled(s, err) }) {
			s.close()
		}
	}()
	return l
}

func (l *link) dialled(s *blockingLink, err error) {
	if l.closed {
		s.close()
		return
	}
	if err == nil {
		l.id = s.id
		l.conn, err = l.node.backend.pool.loop.Adopt(s.socket, l)
	}
	if refused, ok := errors.AsType[serverError](err); ok {
		l.refuse(errorReply(string(refused)))
	} else if err != nil {
		l.Ended(err)
	} else {
		l.touch()
	}
}

// refuse passes on why the server would not let the link's user in.
func (l *link) refuse(reply []byte) {
	l.shut()
	for r := l.unsent.pop(); r != nil; r = l.unsent.pop() {
		if r.track != nil {
			r.track.land(r)
			// Its login no longer holds. A client logs in again when it is disconnected, and not on an error.
			if !r.login && bytes.HasPrefix(reply, []byte("-WRONGPASS")) {
				r.client.leave()
			}
		}
		r.answer(reply)
	}
}

func (l *link) usable() bool { return !l.spent }

func (l *link) enqueue(r *request) {
	r.link = l
	l.unsent.push(r)
	l.touch()
}

// tell sends a command on the link's own account. If the link ends first, then gets nil.
func (l *link) tell(raw []byte, then func(reply []byte)) *request {
	p := l.node.backend.pool
	r := p.self.part(p.commands.unknown, raw, then)
	r.traits = traits{}
	l.enqueue(r)
	return r
}

func (l *link) touch() {
	if p := l.node.backend.pool; !l.dirty {
		l.dirty = true
		p.dirty = append(p.dirty, l)
	}
}

// flush writes all that the round has gathered.
func (l *link) flush() {
	if l.dirty = false; l.conn == nil || l.closed || l.batch.waiting {
		return
	}
	now, confirm := l.node.backend.pool.loop.Now, false
	for l.maySend() {
		r := l.unsent.pop()
		l.conn.Lend(r.raw)
		r.end, r.sentAt, r.history = l.conn.Queued, now, l.node.history
		l.sent.push(r)
		confirm = confirm || r.confirm
		if confirm && l.unsent.head == nil && !l.batch.waiting {
			l.awaitReplicas()
		}
	}
	l.conn.Flush()
	l.closeIfDone()
}

// maySend keeps a login back until all earlier replies are in. Redis 7.2 and later leave out the reply to a failed
// one if they have others to write, and each later reply on the link would then go to the wrong client.
func (l *link) maySend() bool {
	r := l.unsent.head
	return r != nil && (!r.login || l.sent.head == nil)
}

// Received implements reactor.Handler.
func (l *link) Received(input []byte) (used int) {
	l.heardAt = l.node.backend.pool.loop.Now
	for !l.closed {
		size, err := l.scanner.Scan(input[used:])
		if err != nil {
			l.Ended(err)
		}
		if size == 0 {
			break
		}
		l.hear(input[used : used+size])
		used += size
	}
	if l.maySend() {
		l.touch()
	}
	l.closeIfDone()
	return used
}

func (l *link) hear(frame []byte) {
	r := l.sent.head
	switch {
	case l.owner != nil && l.owner.client.overhear(l, frame):
	case frame[0] == '>' && l.owner == nil:
		// No client has asked for it, and it answers nothing.
	case r == nil:
		l.Ended(fmt.Errorf("it sent %.80q unasked", frame))
	case r.heard < r.leading:
		if r.heard++; r.refusal == "" && resp.IsError(frame) {
			r.refusal = string(resp.Text(frame))
			r.unopened = r.heard == 1
		}
	case r.confirmations > 1 && !resp.IsError(frame):
		r.reply = l.node.backend.pool.loop.Buffers.Append(r.reply, frame)
		if r.heard++; r.heard == r.confirmations {
			l.answered(l.sent.pop(), r.reply)
		}
	default:
		l.answered(l.sent.pop(), frame)
	}
}

// Drained implements reactor.Handler.
func (l *link) Drained() {}

// Ended implements reactor.Handler.
func (l *link) Ended(err error) {
	if l.closed {
		return
	}
	cause := describe(l.node.addr, err)
	if !l.spent {
		l.node.failed(cause, l.conn == nil)
	}
	l.abort(cause, true)
}

// spend takes the link out of use. What it has been given still runs.
func (l *link) spend() {
	if l.spent {
		return
	}
	l.spent = true
	if t := l.owner; t == nil {
		delete(l.node.shared, l.lane)
	} else {
		t.own = nil
		t.client.lost(l)
	}
	if r := l.sent.head; l.owner != nil && l.owner.client.closed && (r != nil && r.blocks || l.owner.client.blocked) {
		l.abort("the client has gone", false)
	}
	l.closeIfDone()
}

// retire is spend for a link to a node that should get no more: what has not left comes back.
func (l *link) retire(cause string) {
	l.spend()
	for r := l.unsent.pop(); r != nil; r = l.unsent.pop() {
		l.takeBack(r, cause)
	}
	l.closeIfDone()
}

func (l *link) takeBack(r *request, cause string) {
	if r.track == nil {
		r.answer(nil)
	} else {
		r.track.bounce(r, cause)
	}
}

func (l *link) closeIfDone() {
	if l.spent && l.sent.head == nil && l.unsent.head == nil {
		l.shut()
	}
}

func (l *link) shut() {
	if l.closed {
		return
	}
	l.closed = true
	delete(l.node.links, l)
	if l.conn != nil {
		l.conn.Close()
	}
	l.spend()
}

// tend applies the link's time limits.
func (l *link) tend(now time.Duration) {
	cfg, r := l.node.backend.pool.cfg, l.sent.head
	if r == nil {
		if l.owner == nil && l.unsent.head == nil && now-l.heardAt > idleTime && !cfg.Preconnect {
			l.spend()
		}
		return
	}
	silence, limit := now-max(l.heardAt, r.sentAt), cfg.Timeout
	if l.batch.waiting {
		limit += cfg.ConfirmTimeout
	}
	switch {
	case l.replaced && min(silence, now-l.node.replacedAt) > graceTime:
		l.abort(l.node.addr+" was replaced before it answered", true)
	case r.balanced && l.node != l.node.backend.master && silence > cfg.MaxLag && now-l.node.answeredAt > cfg.MaxLag:
		l.abort(l.node.addr+" does not answer", true)
	case cfg.Timeout > 0 && !r.blocks && silence > limit:
		cause := fmt.Sprintf("%s did not answer within %v", l.node.addr, cfg.Timeout)
		l.node.failed(cause, true)
		l.abort(cause, l.node != l.node.backend.master)
	}
}
