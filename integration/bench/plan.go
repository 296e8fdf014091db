package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// plan is what to measure, and how often.
type plan struct {
	rows          []*row
	kinds         []harness.Kind
	runs, fewRuns int
	parallel      int

	// The rest is for the rows with many groups or slow surroundings.
	fleetRuns, lookups                    int
	parts                                 []string
	idle, patience, calm, soak, syncDelay time.Duration
}

// run is one fault in a cluster of its own, and what was measured of it.
type run struct {
	plan    *plan
	row     *row
	kind    harness.Kind
	samples []sample
	err     error
}

type sample struct {
	measure string
	value   float64
}

// execute makes all the runs. Those that count milliseconds have the machine to themselves.
func (p plan) execute() []*run {
	var alone, together []*run
	for _, row := range p.rows {
		for _, kind := range p.kinds {
			for range p.count(row, kind) {
				if r := (&run{plan: &p, row: row, kind: kind}); kind == harness.Picket && !row.untimed || row.isFleet() {
					alone = append(alone, r)
				} else {
					together = append(together, r)
				}
			}
		}
	}
	executeAll(alone, 1)
	// The slow rows go first, so that none is left to finish alone.
	slices.SortStableFunc(together, func(a, b *run) int { return cmp.Compare(len(b.row.few), len(a.row.few)) })
	executeAll(together, p.parallel)
	return append(alone, together...)
}

func (p plan) count(row *row, kind harness.Kind) int {
	switch {
	case row.picketOnly && kind != harness.Picket:
		return 0
	case row.isFleet():
		return p.fleetRuns
	case slices.Contains(row.few, kind):
		return p.fewRuns
	}
	return p.runs
}

func executeAll(runs []*run, parallel int) {
	slots := make(chan struct{}, parallel)
	var wg sync.WaitGroup
	for _, r := range runs {
		slots <- struct{}{}
		wg.Go(func() {
			if r.err = harness.Run(r.execute); r.err != nil {
				fmt.Fprintf(os.Stderr, "%s, %s: FAILED after %v: %s\n", r.row.name, r.kind, r.samples, abridged(r.err.Error()))
			} else {
				fmt.Fprintf(os.Stderr, "%s, %s: %v\n", r.row.name, r.kind, r.samples)
			}
			<-slots
		})
		if parallel > 1 {
			time.Sleep(200 * time.Millisecond) // starting a cluster is the only hard work in a run
		}
	}
	wg.Wait()
}

// abridged keeps the cause of a failure and the monitors' logs, and drops those of a fleet's many nodes.
func abridged(log string) string {
	const head, tail = 8 << 10, 96 << 10
	if len(log) <= head+tail {
		return log
	}
	return log[:head] + "\n[...]\n" + log[len(log)-tail:]
}

func (r *run) execute(t harness.T) {
	options := r.row.options
	options.Kind = r.kind
	options.DownAfter = cmp.Or(options.DownAfter, time.Second)
	c := harness.Prepare(t, options)
	// Sentinels that split their votes try again after twice this: by default, six minutes.
	var timeouts []string
	for _, g := range c.Groups {
		timeouts = append(timeouts, "sentinel failover-timeout "+g.Name+" 10000")
	}
	for _, m := range c.Monitors {
		m.AppendConfig(timeouts...)
	}

	trial := &trial{Cluster: c, t: t, run: r, old: c.Nodes[0]}
	if r.row.start != nil {
		r.row.start(trial)
	} else {
		trial.startMonitors()
	}
	// The monitors' timers started together. A fault comes at any point of their one-second period.
	time.Sleep(rand.N(time.Second))
	r.row.fault(trial)
}

func (t *trial) startMonitors() {
	start := time.Now()
	harness.Start(t.Monitors...)
	t.WaitReady()
	t.ready = time.Since(start)
}

// trial is a run in progress.
type trial struct {
	*harness.Cluster
	t   harness.T
	run *run
	// old is the master before the fault.
	old *harness.Node
	// ready is the time from starting the monitors until they were able to fail over.
	ready time.Duration
	// client is where the client of a crash, a freeze or a switchover runs; nil for the observer.
	client *harness.Host
	// metrics holds the URL of each monitor's, in the rows that serve them.
	metrics []string
}

func (t *trial) note(measure string, value float64) {
	t.run.samples = append(t.run.samples, sample{measure, value})
}

func (t *trial) count(measure string, n int) { t.note(measure, float64(n)) }

func (t *trial) time(measure string, d time.Duration) {
	t.note(measure+" (ms)", float64(d.Microseconds())/1000)
}

// until returns how long after start check first passes. It polls faster than the harness's waits.
func (t *trial) until(start time.Time, check func() error) time.Duration {
	for err := check(); err != nil; err = check() {
		if time.Since(start) > harness.Patience+t.Options.DownAfter {
			t.t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(max(time.Millisecond, time.Since(start)/200))
	}
	return time.Since(start)
}
