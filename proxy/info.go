package proxy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

// info adds the section "proxy" to a server's INFO. The server also says whether the user may see it.
func (c *client) info(r *request) {
	sections, b := r.words()[1:], c.pool.anyBackend()
	wanted := len(sections) == 0 || slices.ContainsFunc(sections, func(section []byte) bool {
		return is(section, "proxy") || is(section, "default") || is(section, "all") || is(section, "everything")
	})
	if !wanted {
		c.sendAnywhere(r)
		return
	}
	finish := func(reply []byte) {
		if resp.IsError(reply) {
			r.answer(reply)
			return
		}
		text := string(resp.Text(reply))
		if text != "" {
			text += "\r\n"
		}
		r.compose(func(w *resp.Writer) { w.Verbatim(text + c.pool.report().info()) })
	}
	if !b.open && len(sections) == 1 && is(sections[0], "proxy") {
		finish(nil)
		return
	}
	r.part(r.raw, finish).send(b)
}

func (r report) info() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\r\n", args...) }
	line("# Proxy")
	line("proxy_pool:%s", strings.Join(strings.Fields(r.name), " "))
	line("proxy_clients:%d", r.clients)
	line("proxy_rejected_clients:%d", r.rejected)
	line("proxy_held_requests:%d", r.held)
	line("proxy_retries:%d", r.retries)
	line("proxy_master_changes:%d", r.switches)
	line("proxy_load_stddev:%.1f", r.deviation)
	commands := map[string]*tally{}
	for i, n := range r.nodes {
		var total tally
		for name, t := range n.commands {
			if total.add(&t); commands[name] == nil {
				commands[name] = new(tally)
			}
			commands[name].add(&t)
		}
		line("proxy_node%d:shard=%s,addr=%s,role=%s,epoch=%d,in_use=%d,links=%d,in_flight=%d,per_second=%.0f,%s",
			i, n.backend, n.addr, n.role, n.epoch, oneIf(n.inUse), n.links, n.inFlight, n.rate, total.info())
	}
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		line("proxy_command_%s:%s", name, commands[name].info())
	}
	for _, code := range slices.Sorted(maps.Keys(r.refusals)) {
		line("proxy_error_%s:%d", code, r.refusals[code])
	}
	return text.String()
}

func (t *tally) info() string {
	mean := float64(t.latency.Microseconds()) / float64(max(1, t.timed()))
	return fmt.Sprintf("requests=%d,errors=%d,usec_per_request=%.1f", t.requests, t.errors, mean)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
