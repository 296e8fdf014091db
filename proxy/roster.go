package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

const (
	maxClientNameBytes = 1024
	badNameError       = "ERR Client names cannot contain spaces, newlines or special characters."
)

// clientCommand answers CLIENT for the proxy's connections, as the server's are shared.
func (c *client) clientCommand(r *request) {
	words := r.words()
	switch sub := strings.ToLower(fmt.Sprintf("%.64s", words[1])); {
	case sub == "setname" && len(words) == 3:
		if name := string(words[2]); validName(name) {
			c.name = name
			r.answer(okReply)
		} else {
			r.fail(badNameError)
		}
	case sub == "getname" && c.name == "":
		r.compose((*resp.Writer).Null)
	case sub == "getname":
		r.compose(func(w *resp.Writer) { w.Bulk(c.name) })
	case sub == "id":
		r.compose(func(w *resp.Writer) { w.Int(c.id) })
	case sub == "setinfo":
		r.answer(okReply)
	case sub == "info":
		r.compose(func(w *resp.Writer) { w.Verbatim(c.describe()) })
	case sub == "list" && len(words) == 2:
		c.listClients(r)
	case sub == "help", sub == "pause", sub == "unpause":
		c.forward(r)
	case slices.Contains([]string{"tracking", "trackinginfo", "caching", "getredir", "no-evict", "no-touch"}, sub) &&
		!slices.ContainsFunc(words, func(word []byte) bool { return is(word, "redirect") }):
		c.tie(r)
	default:
		c.unsupported(r)
	}
}

func validName(name string) bool {
	return len(name) <= maxClientNameBytes && !strings.ContainsFunc(name, func(r rune) bool { return r < '!' || r > '~' })
}

// listClients lets the server say whether the user may see other clients.
func (c *client) listClients(r *request) {
	r.part(resp.Command("CLIENT", "LIST", "TYPE", "master"), func(reply []byte) {
		if resp.IsError(reply) {
			r.answer(reply)
			return
		}
		var list strings.Builder
		for _, other := range slices.SortedFunc(maps.Keys(c.pool.clients), func(a, b *client) int { return cmp.Compare(a.id, b.id) }) {
			list.WriteString(other.describe())
		}
		r.compose(func(w *resp.Writer) { w.Verbatim(list.String()) })
	}).send(c.pool.anyBackend())
}

func (c *client) describe() string {
	p, as := c.pool, c.profile.Value()
	queued, version, subs := -1, 2, &c.subscriptions
	if c.tx != nil {
		queued = c.tx.count
	}
	if as.resp3 {
		version = 3
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d db=%d sub=%d psub=%d ssub=%d multi=%d omem=%d user=%s resp=%d\n",
		c.id, c.addr, p.cfg.Listen.Address, c.name, int((p.loop.Now - c.since).Seconds()), as.db-p.cfg.RedisDB,
		len(subs.names[channels]), len(subs.names[patterns]), len(subs.names[shardChannels]), queued, c.backlog(),
		cmp.Or(as.user, "default"), version)
}
