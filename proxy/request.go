package proxy

import (
	"math"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

const (
	// keptRawBytes is the largest buffer that stays with a spare request.
	keptRawBytes = 512
	// maxSpareRequests bounds what a burst leaves behind.
	maxSpareRequests = 16 << 10
)

var unlimited = resp.Limits{Words: math.MaxInt32, WordBytes: math.MaxInt, RequestBytes: math.MaxInt}

// request is one command of a client, or a part that the proxy sends for it.
// It is finished once, by send, answer or fail, and is reused after it has been answered.
type request struct {
	client  *client
	cmd     *command
	profile profile
	raw     []byte
	traits
	journey

	// then takes a part's reply. Without it the reply goes to the client.
	then func(reply []byte)
	// after sees the reply before the client does.
	after func(reply []byte)
	// next is the client's next request.
	next *request
	// reply is kept here while it cannot be passed on. Once done, only earlier requests hold it up.
	reply []byte
	done  bool
	// exclusive: the client's later requests wait for it.
	exclusive bool
	// weight is what it counts for against the client's limit.
	weight  int
	routing *routing
	// patience is a blocking command's timeout, which runs from blockedAt; zero if it has none.
	patience, blockedAt time.Duration
}

// traits say where a request may go, and whether it may go again.
type traits struct {
	write, read, script, balanced bool
	blocks                        bool
	// private: it needs a link of the client's own. bound: it needs this very link.
	private bool
	bound   *link
	// confirm: its reply waits for the replicas.
	confirm   bool
	publishes bool
	// login: it has a password, which the server may refuse.
	login bool
	// leading counts the commands in raw before the one whose reply is wanted.
	leading     int
	transaction bool
	// confirmations counts the replies to a command of the SUBSCRIBE family.
	confirmations int
}

// journey is where a request stands between its track and a server.
type journey struct {
	// track is nil for what a link sends on its own account.
	track *track
	link  *link
	// behind is the next request on the link, and end the place of its last byte in the link's output.
	behind *request
	end    uint64
	// order is its place among all that the pool has sent.
	order uint64
	// What was known of the master when it was sent.
	era     uint64
	history *history

	sentAt, heldSince time.Duration
	// bounces counts the times that it came back, and cause is why it last did.
	bounces int
	cause   string
	// heard counts the replies so far, and refusal is the first error among the leading ones.
	heard   int
	refusal string
	// unopened: that error was the first reply, which in a transaction is the one to MULTI.
	unopened bool
}

func (p *pool) newRequest(c *client, cmd *command) *request {
	r := p.spare
	if r == nil {
		r = new(request)
	} else {
		p.spare, r.next = r.next, nil
		p.spares--
	}
	r.client, r.cmd, r.profile = c, cmd, c.profile
	r.write, r.read, r.script = cmd.write, cmd.read, cmd.script
	return r
}

func (p *pool) recycle(r *request) {
	raw := r.raw[:0]
	if cap(raw) > keptRawBytes {
		p.loop.Buffers.Put(raw)
		raw = nil
	}
	if r.reply != nil {
		p.loop.Buffers.Put(r.reply)
	}
	if p.parsed == r {
		p.parsed, p.words = nil, nil
	}
	if *r = (request{}); p.spares < maxSpareRequests {
		r.raw, r.next, p.spare = raw, p.spare, r
		p.spares++
	}
}

// words are valid until the next call of words or keys, or the return to the loop.
func (r *request) words() [][]byte {
	p := r.client.pool
	if p.parsed != r {
		p.words, _, _ = p.parser.Parse(r.raw, unlimited)
		p.parsed = r
	}
	return p.words
}

// keys are those of all its commands, if it is a transaction. They are valid as words are.
func (r *request) keys() [][]byte {
	p := r.client.pool
	if !r.transaction {
		p.keys = r.cmd.appendKeys(p.keys[:0], r.words())
		return p.keys
	}
	p.keys, p.parsed = p.keys[:0], nil
	for rest := r.raw; len(rest) > 0; {
		words, size, _ := p.parser.Parse(rest, unlimited)
		p.keys, rest = p.commands.find(words).appendKeys(p.keys, words), rest[size:]
	}
	return p.keys
}

func (r *request) resp3() bool { return r.profile.Value().resp3 }

// part makes a request of the same kind on r's behalf. Its reply is only lent to then.
func (r *request) part(raw []byte, then func(reply []byte)) *request {
	part := r.client.part(r.cmd, raw, then)
	part.profile, part.balanced, part.private = r.profile, r.balanced, r.private
	return part
}

func (c *client) part(cmd *command, raw []byte, then func(reply []byte)) *request {
	part := c.pool.newRequest(c, cmd)
	part.raw, part.then = c.pool.loop.Buffers.Append(part.raw, raw), then
	return part
}

// send has the backend answer, after all that the client has sent to it before.
func (r *request) send(b *backend) {
	if watched := r.client.watch.link; watched != nil && (r.bound == watched || r.cmd.name == "watch") && watched.node.backend != b {
		r.fail("CROSSSLOT Keys in request and the watched keys don't hash to the same shard")
		return
	}
	r.client.track(b).submit(r)
}

// answer copies the reply.
func (r *request) answer(reply []byte) {
	c := r.client
	if r.routing != nil {
		r.routing.unanswered--
	}
	if r.then != nil {
		r.then(reply)
		c.pool.recycle(r)
		return
	}
	if r.after != nil {
		r.after(reply)
	}
	if r.exclusive {
		c.resume()
	}
	c.deliver(r, reply)
}

// fail answers with an error of the proxy's own, whose first word is its code.
func (r *request) fail(text string) {
	r.answer(r.client.pool.refusal(text))
}

// refusal counts and encodes an error of the proxy's own.
func (p *pool) refusal(text string) []byte {
	code, _, _ := strings.Cut(text, " ")
	p.refusals[code]++
	return errorReply(text)
}

// compose answers with what write writes, in the client's protocol.
func (r *request) compose(write func(*resp.Writer)) {
	w := resp.NewWriter(r.resp3())
	write(w)
	r.answer(w.Bytes())
	w.Release()
}

var okReply = []byte("+OK\r\n")

func errorReply(text string) []byte {
	var w resp.Writer
	w.Error(text)
	return w.Bytes()
}

// queue is requests in the order of a link.
type queue struct{ head, tail *request }

func (q *queue) push(r *request) {
	if q.head == nil {
		q.head = r
	} else {
		q.tail.behind = r
	}
	q.tail = r
}

func (q *queue) pop() *request {
	r := q.head
	if r != nil {
		q.head, r.behind = r.behind, nil
	}
	return r
}
