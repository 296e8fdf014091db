package main

import (
	"fmt"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// startProxies puts one on each host, so that a cut leaves a proxy on either side.
func (r *run) startProxies() {
	for _, host := range r.Hosts {
		// Without a timeout, a write could wait for TCP's next retransmission long after a heal.
		config := []string{fmt.Sprint("confirm: ", r.confirmed), "timeout: 5s"}
		r.proxies = append(r.proxies, r.StartProxy(harness.ProxyOptions{Host: host, Config: config}))
	}
}

func (r *round) startPlainWriters() (writers []*harness.PlainWriter) {
	for i, p := range r.proxies {
		writers = append(writers, p.StartWriter(harness.PlainWriterOptions{Host: p.Host, Depth: 1 + 2*i, Interval: 10 * time.Millisecond}))
	}
	return writers
}

func (r *round) freezeProxy() string {
	p := pick(r, r.proxies)
	if !p.Up() {
		return ""
	}
	p.Freeze()
	return p.Name
}

// auditProxies holds the proxies to their word with either kind of monitor, and to no loss only with Picket's.
func (r *round) auditProxies(master *harness.Node, writers []*harness.PlainWriter) {
	for i, w := range writers {
		name, audit := r.proxies[i].Name, w.Audit(master)
		master.Do("DEL", w.Key) // a key that stays does no harm
		r.totals.proxied.add(len(audit.Ledger), len(audit.Lost))
		r.totals.proxyErrors += len(audit.Errors)
		r.note("through %s: lost %d of %d writes, and %d errors", name, len(audit.Lost), len(audit.Ledger), len(audit.Errors))
		if len(audit.Wrong) > 0 {
			r.violation("through %s, %d writes went wrong: %s", name, len(audit.Wrong), audit.Wrong[0])
		}
		if len(audit.Lost) > 0 && r.kind == harness.Picket && (r.confirmed > 0 || !r.risky) {
			r.violation("%d writes that %s acknowledged are lost, the first at %s", len(audit.Lost), name, audit.Lost[0].Acked.Format(timeOfDay))
		}
	}
}
