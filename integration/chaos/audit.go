package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// keptWriters bounds the data set, and with it the time of a full sync.
const keptWriters = 15

type auditedWriter struct {
	*harness.Writer
	lost int
}

// audit compares the ledgers with the master. Sentinel promises nothing here, so its losses are only counted.
func (r *round) audit(master *harness.Node, writers []*harness.Writer) {
	var old int
	for i, w := range r.audited {
		r.audited[i].lost = len(w.Lost(master))
		old += max(0, r.audited[i].lost-w.lost)
	}
	var acknowledged, lost harness.Ledger
	for _, w := range writers {
		missing := w.Lost(master)
		acknowledged, lost = append(acknowledged, w.Ledger()...), append(lost, missing...)
		r.audited = append(r.audited, auditedWriter{w, len(missing)})
	}
	for ; len(r.audited) > keptWriters; r.audited = r.audited[1:] {
		master.Do("DEL", r.audited[0].Key) // a key that stays does no harm
	}

	confirmedLost := lost.Confirmed()
	r.totals.acknowledged.add(len(acknowledged), len(lost))
	r.totals.confirmed.add(len(acknowledged.Confirmed()), len(confirmedLost))
	r.totals.oldLost += old
	r.note("converged on %s: lost %d of %d writes, %d of them confirmed", master.Name, len(lost), len(acknowledged), len(confirmedLost))
	switch {
	case r.kind != harness.Picket:
	case old > 0:
		r.violation("%d writes of earlier rounds are lost, which every node had", old)
	case r.confirmed > 0 && len(confirmedLost) > 0:
		r.violation("writes that WAIT 1 confirmed are lost: %s", describe(confirmedLost))
	case !r.risky && len(lost) > 0:
		r.violation("writes are lost although no node or link failed: %s", describe(lost))
	}
}

func describe(lost harness.Ledger) string {
	first := slices.MinFunc(lost, func(a, b harness.Write) int { return a.Acked.Compare(b.Acked) })
	return fmt.Sprintf("%d, the first acknowledged by %s at %s", len(lost), first.Node.Name, first.Acked.Format(timeOfDay))
}

func (r *run) violation(format string, args ...any) {
	r.note("VIOLATION: "+format, args...)
	r.t.Errorf(format, args...)
}

type totals struct {
	rounds, failovers       int
	faults                  map[string]int
	acknowledged, confirmed writes
	proxied                 writes
	oldLost, proxyErrors    int
	// slowest is the longest time from healing to convergence.
	slowest time.Duration
}

type writes struct{ made, lost int }

func (w *writes) add(made, lost int) { w.made, w.lost = w.made+made, w.lost+lost }

func newTotals() *totals { return &totals{faults: map[string]int{}} }

func (t *totals) print(to io.Writer) {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nFaults\t")
	for _, name := range slices.Sorted(maps.Keys(t.faults)) {
		fmt.Fprintf(table, "  %s\t%d\n", name, t.faults[name])
	}
	fmt.Fprintf(table, "Rounds\t%d\n", t.rounds)
	fmt.Fprintf(table, "Failovers and switchovers\t%d\n", t.failovers)
	fmt.Fprintf(table, "Slowest convergence\t%v\n", t.slowest.Round(100*time.Millisecond))
	fmt.Fprintf(table, "Acknowledged writes\t%d, lost %d\n", t.acknowledged.made, t.acknowledged.lost)
	fmt.Fprintf(table, "  confirmed by WAIT 1\t%d, lost %d\n", t.confirmed.made, t.confirmed.lost)
	fmt.Fprintf(table, "Lost in a later round\t%d\n", t.oldLost)
	fmt.Fprintf(table, "Acknowledged by proxies\t%d, lost %d; %d errors\n", t.proxied.made, t.proxied.lost, t.proxyErrors)
	table.Flush()
}
