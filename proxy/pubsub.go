package proxy

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

// A subscriber listens on every backend, so it hears a message, a script or a keyspace event from any of them.
// One backend confirms its commands, and the others mirror them unheard.

// mirrorTime is how long a confirmation waits for the other backends.
const mirrorTime = 250 * time.Millisecond

// The kinds of subscription.
const (
	channels = iota
	patterns
	shardChannels
)

// kindPrefixes come before "subscribe", "unsubscribe" and "message".
var kindPrefixes = [...]string{channels: "", patterns: "p", shardChannels: "s"}

type subscriptions struct {
	names [len(kindPrefixes)]map[string]bool
	count int
	// confirming: messages must stay behind a confirmation that is held back.
	confirming bool
}

func (s *subscriptions) change(kind int, names []string, adding bool) {
	s.count -= len(s.names[kind])
	if s.names[kind] == nil || len(names) == 0 {
		s.names[kind] = map[string]bool{}
	}
	for _, name := range names {
		if adding {
			s.names[kind][name] = true
		} else {
			delete(s.names[kind], name)
		}
	}
	s.count += len(s.names[kind])
}

func (c *client) publish(r *request) {
	r.publishes = true
	r.private = c.needsOwnLink(r)
	// One track at a time keeps a client's messages in order.
	if t := c.publishing; t == nil || t.flying+len(t.waiting)+len(t.bounced) == 0 {
		c.publishing = c.track(c.pool.anyBackend())
	}
	r.send(c.publishing.backend)
}

func (c *client) subscribe(r *request) {
	prefix, removing := strings.CutSuffix(strings.TrimSuffix(r.cmd.name, "subscribe"), "un")
	kind := slices.Index(kindPrefixes[:], prefix)
	var names []string
	for _, word := range r.words()[1:] {
		names = append(names, string(word))
	}
	c.alone(r, func() {
		var part *request
		part = r.part(r.raw, func(reply []byte) {
			if resp.IsError(reply) || c.closed {
				r.answer(reply)
				return
			}
			c.subscriptions.change(kind, names, !removing)
			c.mirror(r, part, slices.Clone(reply), !removing)
		})
		if part.private, part.confirmations = true, len(names); len(names) == 0 {
			part.confirmations = max(1, len(c.subscriptions.names[kind]))
		}
		part.send(c.pool.anyBackend())
	})
}

// mirror repeats on the client's other links what one has confirmed, and then answers.
func (c *client) mirror(r, confirmed *request, reply []byte, await bool) {
	p, subs, lead := c.pool, &c.subscriptions, confirmed.link
	if lead.subscribed = subs.count > 0; subs.count == 0 {
		if p.subscribers[c] {
			delete(p.subscribers, c)
			c.dropOwnLinks(lead)
		}
		r.answer(reply)
		return
	}
	p.subscribers[c] = true
	for _, t := range c.tracks {
		if l := t.own; l != nil && l != lead {
			l.subscribed = true
			l.tell(r.raw, c.checkRenewal).confirmations = confirmed.confirmations
		}
	}
	c.spreadSubscriptions()
	left := 1
	finish := func() {
		if left > 0 {
			left, subs.confirming = 0, false
			r.answer(reply)
		}
	}
	countDown := func([]byte) {
		if left == 1 {
			finish()
		} else if left > 1 {
			left--
		}
	}
	for _, t := range c.tracks {
		if l := t.own; l != nil && l != lead && await {
			left++
			l.tell(resp.Command("PING"), countDown)
		}
	}
	if subs.confirming = left > 1; subs.confirming {
		p.loop.After(mirrorTime, finish)
	}
	countDown(nil)
}

// spreadSubscriptions gives a subscriber a link to each master that lacks one.
func (c *client) spreadSubscriptions() {
	if c.subscriptions.count == 0 || c.closed {
		return
	}
	for _, b := range c.pool.backends {
		if b.open {
			c.track(b).ownLink(c.profile)
		}
	}
}

// resubscribe opens a new link with the client's subscriptions.
func (c *client) resubscribe(l *link) {
	b := l.node.backend
	for kind, names := range c.subscriptions.names {
		if len(names) == 0 {
			continue
		}
		l.subscribed = true
		b.resubscribing++
		words := slices.AppendSeq([]string{kindPrefixes[kind] + "subscribe"}, maps.Keys(names))
		l.tell(resp.Command(words...), func(reply []byte) {
			if b.resubscribing--; b.resubscribing == 0 {
				b.retryHeld()
			}
			c.checkRenewal(reply)
		}).confirmations = len(names)
	}
}

func (c *client) checkRenewal(reply []byte) {
	if resp.IsError(reply) {
		c.drop("a server refuses its subscriptions: " + string(resp.Text(reply)))
	}
}

// overhear takes a frame from a link of the client's own, if it is not a reply.
func (c *client) overhear(l *link, frame []byte) bool {
	if l.monitoring && frame[0] == '+' && '0' <= frame[1] && frame[1] <= '9' {
		c.push(frame, false)
		return true
	}
	if frame[0] != '>' && (frame[0] != '*' || !l.subscribed || l.profile.Value().resp3) {
		return false
	}
	count, values := resp.Header(frame)
	if count < 2 {
		return false
	}
	what := resp.Text(values[:resp.Length(values)])
	prefix, isMessage := bytes.CutSuffix(what, []byte("message"))
	if kind := slices.Index(kindPrefixes[:], string(prefix)); isMessage && kind >= 0 {
		// Another backend may not have caught up with an UNSUBSCRIBE. Nobody wants the proxies' own messages.
		name := resp.Text(values[resp.Length(values):])
		if c.subscriptions.names[kind][string(name)] && !bytes.HasSuffix(frame, markerEnd) {
			c.push(frame, c.subscriptions.confirming)
		}
		return true
	}
	if frame[0] != '>' || bytes.HasSuffix(what, []byte("subscribe")) && l.sent.head != nil {
		return false
	}
	// An invalidation must not overtake the value that it is about, which confirm may be holding up.
	c.push(frame, c.pool.cfg.Confirm > 0 && !c.blocked)
	return true
}
