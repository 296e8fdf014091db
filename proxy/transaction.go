package proxy

import (
	"fmt"
	"slices"
	"strings"
	"unique"

	"github.com/picket-ha/picket/internal/resp"
)

var (
	multiCommand = resp.Command("MULTI")
	execCommand  = resp.Command("EXEC")
	queuedReply  = []byte("+QUEUED\r\n")
)

// transaction is queued in the proxy and sent in one piece. So it can share a link, go where its keys are, and be
// sent again whole if a demoted master discards it.
type transaction struct {
	raw   []byte
	count int
	// spoiled: a command was refused, so EXEC will be.
	spoiled bool
	// ordered: not all of its commands are reads.
	write, script, ordered bool
	selects                []queuedSelect
}

type queuedSelect struct{ index, db int }

// watch is a WATCH, which lives on one link of the client's own.
type watch struct {
	link    *link
	routing *routing
	// broken: some of its keys were watched on an earlier link.
	broken bool
}

func endsQueuing(name string) bool {
	return name == "exec" || name == "discard" || name == "multi" || name == "watch" || name == "quit" || name == "reset"
}

// reject fails a request, and with it any transaction that is being queued.
func (c *client) reject(r *request, text string) {
	if c.tx != nil {
		c.tx.spoiled, c.tx.raw = true, nil
	}
	r.fail(text)
}

// refuseInside fails a MULTI or WATCH inside a transaction, which goes on in Redis, and is spoiled in Valkey.
func (c *client) refuseInside(r *request, text string) {
	if r.cmd.noMulti {
		c.reject(r, fmt.Sprintf("ERR Command '%s' not allowed inside a transaction", r.cmd.name))
	} else {
		r.fail(text)
	}
}

func (c *client) multi(r *request) {
	if c.tx != nil {
		c.refuseInside(r, "ERR MULTI calls can not be nested")
		return
	}
	begin := func() {
		c.tx, c.mayMulti = &transaction{raw: slices.Clone(multiCommand)}, true
		r.answer(okReply)
	}
	if c.mayMulti {
		begin()
		return
	}
	// If the server refused MULTI later, it would run the commands one by one.
	c.alone(r, func() {
		trial := r.part(slices.Concat(multiCommand, execCommand), func(reply []byte) {
			if resp.IsError(reply) {
				r.answer(reply)
			} else {
				begin()
			}
		})
		trial.transaction, trial.leading = true, 1
		trial.send(c.pool.anyBackend())
	})
}

func (c *client) queue(r *request, words [][]byte) {
	tx, cmd, raw := c.tx, r.cmd, r.raw
	family, _, _ := strings.Cut(cmd.name, "|")
	switch {
	case cmd == c.pool.commands.unknown:
		c.pool.metUnknown = true
		c.reject(r, unknownCommandError(words))
		return
	case len(tx.raw)+len(raw) > c.pool.cfg.MaxRequest:
		c.reject(r, "ERR the transaction is larger than max_request")
		return
	case cmd.name == "select":
		db, refusal := c.database(words[1])
		if refusal != "" {
			c.reject(r, refusal)
			return
		}
		tx.selects, raw = append(tx.selects, queuedSelect{tx.count, db}), selectCommand(db)
	case cmd.noMulti, cmd.local != nil && (debugsScripts(r) || !slices.Contains(queueable, family)):
		c.reject(r, "ERR Command not allowed inside a transaction")
		return
	}
	if tx.count++; !tx.spoiled {
		tx.raw = append(tx.raw, raw...)
	}
	tx.write, tx.script, tx.ordered = tx.write || cmd.write, tx.script || cmd.script, tx.ordered || !cmd.read
	r.answer(queuedReply)
}

// queueable are the commands that the proxy has a part in, but that change nothing of a link.
var queueable = []string{"ping", "echo", "info", "script", "unwatch", "wait", "waitaof", "publish", "spublish", "pubsub"}

func unknownCommandError(words [][]byte) string {
	const shown = 128
	var args strings.Builder
	for i := 1; i < len(words) && args.Len() < shown; i++ {
		fmt.Fprintf(&args, "'%.*s' ", shown-args.Len(), words[i])
	}
	return fmt.Sprintf("ERR unknown command '%.*s', with args beginning with: %s", shown, words[0], args.String())
}

func (c *client) exec(r *request) {
	p, tx := c.pool, c.tx
	if c.tx = nil; tx == nil {
		r.fail("ERR EXEC without MULTI")
		return
	}
	if tx.spoiled {
		c.endWatch()
		r.fail("EXECABORT Transaction discarded because of previous errors.")
		return
	}
	r.raw = p.loop.Buffers.Append(p.loop.Buffers.Append(r.raw[:0], tx.raw), execCommand)
	r.weight, c.pendingBytes = len(r.raw), c.pendingBytes+len(r.raw)-r.weight
	r.traits = traits{write: tx.write, read: !tx.ordered, script: tx.script, transaction: true, leading: tx.count + 1}
	r.private = c.needsOwnLink(r) || c.watch.link != nil || len(tx.selects) > 0
	if c.watch.link == nil && len(tx.selects) == 0 {
		p.route(r)
		return
	}
	r.after = func(reply []byte) {
		c.endWatch()
		c.followSelects(tx.selects, r.link, reply)
	}
	c.alone(r, func() { c.execAlone(r) })
}

func (c *client) execAlone(r *request) {
	w := c.watch
	switch r.bound = w.link; {
	case w.link != nil && (w.broken || w.routing != c.pool.routing):
		r.compose((*resp.Writer).NullArray)
	case w.link != nil && len(r.keys()) == 0:
		r.send(w.link.node.backend)
	default:
		c.pool.route(r)
	}
}

func (c *client) followSelects(selects []queuedSelect, l *link, reply []byte) {
	if len(selects) == 0 || l == nil {
		return
	}
	results, next := resp.Elements(reply), c.profile.Value()
	if len(results) == 0 {
		// If it has run unconfirmed, the link is in another database than the client believes.
		l.spend()
		return
	}
	for _, s := range selects {
		if !resp.IsError(results[s.index]) {
			next = next.in(s.db)
		}
	}
	c.assume(unique.Make(next), l)
}

func (c *client) discard(r *request) {
	if c.tx == nil {
		r.fail("ERR DISCARD without MULTI")
		return
	}
	c.tx = nil
	c.unwatch(r)
}

func (c *client) watchKeys(r *request) {
	if c.tx != nil {
		c.refuseInside(r, "ERR WATCH inside MULTI is not allowed")
		return
	}
	r.private = true
	r.after = func(reply []byte) {
		if w := c.watch; !resp.IsError(reply) {
			c.watch = watch{r.link, r.routing, w.broken || w.link != nil && (w.link != r.link || w.routing != r.routing)}
		}
	}
	c.alone(r, func() { c.pool.route(r) })
}

func (c *client) unwatch(r *request) {
	c.endWatch()
	r.answer(okReply)
}

func (c *client) endWatch() {
	if l := c.watch.link; l != nil && l.usable() {
		l.tell(resp.Command("UNWATCH"), func([]byte) {})
	}
	c.watch = watch{}
}
