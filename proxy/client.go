package proxy

import (
	"errors"
	"io"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/reactor"
)

const (
	// A client's next request waits while this many, or this many bytes of them, are unanswered.
	maxPending      = 1024
	maxPendingBytes = 4 << 20
	// firstReplyBytes is the size expected of its replies until it has had some.
	firstReplyBytes = 1 << 20
	// readAheadBytes is how much is still read from a client that waits, which is how its leaving is noticed.
	readAheadBytes = 64 << 10
	// bigRequestBytes is the least that a server can be set to take. It closes the link on more than it takes.
	bigRequestBytes = 1 << 20
	// overflowFactor times client_buffer ends a client at once, and client_buffer after stuckTime without progress.
	overflowFactor = 4
	stuckTime      = 30 * time.Second
)

// beforeLogin are Redis's own limits.
var beforeLogin = resp.Limits{Words: 10, WordBytes: 16 << 10, RequestBytes: 64 << 10, Unauthenticated: true}

// client is one connection from an application.
type client struct {
	pool   *pool
	conn   *reactor.Conn
	parser resp.Parser
	id     int64
	addr   string
	since  time.Duration
	session
	tracks []*track
	// publishing is the one that its messages take.
	publishing *track

	// head to tail are the requests whose replies have not been written, and parked the bytes of those that are in.
	head, tail            *request
	pending, pendingBytes int
	parked                int
	// replyBytes follows the size of its recent replies.
	replyBytes int
	// pauses counts the reasons to take no more requests. turn runs once the newest request is the oldest.
	pauses  int
	turn    func()
	blocked bool
	// stalled: there may be whole requests in the input, of which unread bytes have not been handled.
	stalled bool
	unread  int
	// ended: no more input will come. leaving: no more is wanted.
	ended, leaving, closed bool
	woken                  bool
	// sent is how much output had been written at sentAt.
	sent   uint64
	sentAt time.Duration
}

// Received implements reactor.Handler.
func (c *client) Received(input []byte) (used int) {
	for c.stalled = !c.ready(); !c.stalled; c.stalled = !c.ready() {
		words, size, err := c.parser.Parse(input[used:], c.limits())
		if err != nil {
			c.enqueue(&command{}).fail("ERR " + err.Error())
			c.leave()
		} else if size == 0 {
			break
		}
		if len(words) > 0 {
			c.handle(words, input[used:used+size], size == len(input))
		}
		if used += size; size > readAheadBytes {
			clear(words) // or they would keep a large buffer alive
		}
	}
	if c.leaving {
		used = len(input)
	}
	c.unread = len(input) - used
	c.conn.Pause(c.stalled && c.unread > c.readAhead())
	return used
}

// readAhead is large for a client that is behind with its replies: it may not read any until it has written its
// whole pipeline.
func (c *client) readAhead() int {
	if limit := c.pool.cfg.ClientBuffer; c.backlog() >= limit {
		return overflowFactor * limit
	}
	return readAheadBytes
}

func (c *client) ready() bool {
	p := c.pool
	return c.pauses == 0 && !c.leaving && c.pending < maxPending && c.pendingBytes < maxPendingBytes &&
		!p.starting && c.backlog() < c.backlogLimit() && c.pending*c.replyBytes < p.cfg.ClientBuffer
}

func (c *client) backlogLimit() int {
	if c.locked() {
		return beforeLogin.RequestBytes
	}
	return c.pool.cfg.ClientBuffer
}

func (c *client) backlog() int { return c.conn.Backlog() + c.parked }

// burden is the memory that it takes by not reading.
func (c *client) burden() int { return c.backlog() + c.unread }

func (c *client) limits() resp.Limits {
	if c.locked() {
		return beforeLogin
	}
	return resp.Limits{Words: unlimited.Words, WordBytes: c.pool.cfg.MaxRequest, RequestBytes: c.pool.cfg.MaxRequest}
}

// handle is told whether raw is the whole input, which can be kept without a copy.
func (c *client) handle(words [][]byte, raw []byte, whole bool) {
	p := c.pool
	if p.commands == nil || p.routing == nil {
		c.enqueue(&command{}).fail(p.unready())
		return
	}
	r := c.enqueue(p.commands.find(words))
	switch {
	case raw[0] != '*':
		r.raw = p.loop.Buffers.Append(r.raw, resp.AppendCommand(nil, words...))
	case whole:
		r.raw = c.conn.Keep(r.raw, raw)
	default:
		r.raw = p.loop.Buffers.Append(r.raw, raw)
	}
	r.weight = len(r.raw)
	c.pendingBytes += r.weight
	p.parsed, p.words = r, words
	c.execute(r, words)
	p.parsed, p.words = nil, nil
}

func (c *client) enqueue(cmd *command) *request {
	r := c.pool.newRequest(c, cmd)
	if c.head == nil {
		c.head = r
	} else {
		c.tail.next = r
	}
	c.tail = r
	c.pending++
	return r
}

// pause keeps later requests from being handled until resume. The calls nest.
func (c *client) pause() { c.pauses++ }

func (c *client) resume() {
	c.pauses--
	c.wake()
}

// alone calls run once all earlier requests are answered, and holds later ones until r is.
func (c *client) alone(r *request, run func()) {
	r.exclusive = true
	if c.pause(); c.head == r {
		run()
		return
	}
	c.turn = func() {
		if c.head == r {
			c.turn = nil
			run()
		}
	}
}

// deliver writes a reply once all earlier ones are written.
func (c *client) deliver(r *request, reply []byte) {
	p := c.pool
	c.replyBytes = max(len(reply), c.replyBytes-c.replyBytes/8)
	if c.backlog() > overflowFactor*p.cfg.ClientBuffer {
		c.drop("its unread replies are far past client_buffer")
	}
	if r != c.head {
		if r.done = true; !c.closed {
			r.reply = p.loop.Buffers.Append(r.reply[:0], reply)
		}
		c.parked += len(r.reply)
		return
	}
	for c.conn.Write(reply); ; c.conn.Write(r.reply) {
		c.head = r.next
		c.pending--
		c.pendingBytes -= r.weight
		p.recycle(r)
		if r = c.head; r == nil || !r.done {
			break
		}
		c.parked -= len(r.reply)
	}
	c.wakeIfWaiting()
}

func (c *client) wakeIfWaiting() {
	if c.stalled || c.ended || c.leaving || c.turn != nil || c.pool.draining {
		c.wake()
	}
}

// push writes what answers no request. If behind, it does not overtake the replies that are due.
func (c *client) push(message []byte, behind bool) {
	switch {
	case c.backlog() > c.pool.cfg.ClientBuffer:
		c.drop("its unread messages are past client_buffer")
	case behind && c.head != nil:
		c.deliver(c.enqueue(&command{}), message)
	default:
		c.conn.Write(message)
	}
}

// wake has attend called before the round ends.
func (c *client) wake() {
	if !c.woken && c.conn != nil {
		c.woken = true
		c.pool.woken = append(c.pool.woken, c)
	}
}

func (c *client) attend() {
	if c.woken = false; c.turn != nil {
		c.turn()
	}
	if c.stalled && !c.closed {
		c.conn.Redeliver()
	}
	done := c.leaving || c.ended && !c.stalled || c.pool.draining && c.unread == 0 && c.tx == nil && c.watch.link == nil
	switch {
	case c.closed:
	case c.ended && c.blocked:
		// What it would pop from now on would be lost.
		c.close()
	case done && c.head == nil:
		if c.conn.Flush(); c.conn.Backlog() == 0 {
			c.close()
		}
	}
}

// Drained implements reactor.Handler.
func (c *client) Drained() { c.wakeIfWaiting() }

// Ended implements reactor.Handler. As in Redis, what was sent before the end is still run.
func (c *client) Ended(err error) {
	if c.ended = true; !errors.Is(err, io.EOF) {
		c.conn.HangUp()
	}
	c.wake()
}

// leave closes the connection after the replies that are due.
func (c *client) leave() {
	c.leaving = true
	c.wake()
}

func (c *client) dropIfStuck(now time.Duration) {
	if c.conn.Sent != c.sent || c.conn.Backlog() == 0 {
		c.sent, c.sentAt = c.conn.Sent, now
	} else if now-c.sentAt > stuckTime && (c.leaving || c.ended || c.backlog() >= c.backlogLimit()) {
		c.drop("it has read none of its replies for 30 s; for a long pipeline, raise client_buffer")
	}
}

func (c *client) drop(reason string) {
	if !c.closed {
		c.pool.log.Warnf("Closing client %s: %s", c.addr, reason)
		c.close()
	}
}

func (c *client) close() {
	if c.closed {
		return
	}
	c.closed, c.leaving = true, true
	c.conn.Close()
	delete(c.pool.clients, c)
	delete(c.pool.subscribers, c)
	c.pool.connections.Add(-1)
	c.dropOwnLinks(nil)
}

// dropOwnLinks lets go of the links that are the client's own, but for one.
func (c *client) dropOwnLinks(keep *link) {
	for _, t := range c.tracks {
		if t.own != nil && t.own != keep {
			t.own.spend()
		}
	}
}

func (c *client) track(b *backend) *track {
	for len(c.tracks) <= b.index {
		c.tracks = append(c.tracks, &track{client: c})
	}
	// A backend that has closed passes its index on.
	if t := c.tracks[b.index]; t.backend == nil {
		t.backend = b
	} else if t.backend != b {
		c.tracks[b.index] = &track{client: c, backend: b}
	}
	return c.tracks[b.index]
}
