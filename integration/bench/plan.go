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
}

// run is one fault in a cluster of its own, and what was measured of it.
type run struct {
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
			count := p.runs
			if slices.Contains(row.few, kind) {
				count = p.fewRuns
			}
			for range count {
				if r := (&run{row: row, kind: kind}); kind == harness.Picket && !row.untimed {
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

func executeAll(runs []*run, parallel int) {
	slots := make(chan struct{}, parallel)
	var wg sync.WaitGroup
	for _, r := range runs {
		slots <- struct{}{}
		wg.Go(func() {
			if r.err = harness.Run(r.execute); r.err != nil {
				fmt.Fprintf(os.Stderr, "%s, %s: FAILED: %v\n", r.row.name, r.kind, r.err)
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

func (r *run) execute(t harness.T) {
	options := r.row.options
	options.Kind = r.kind
	options.DownAfter = cmp.Or(options.DownAfter, time.Second)
	// Sentinels that split their votes try again after twice this: by default, six minutes.
	options.MonitorConfig = harness.Lines{harness.All: {"sentinel failover-timeout mymaster 10000"}}
	c := harness.Prepare(t, options)

	start := time.Now()
	harness.Start(c.Monitors...)
	c.WaitReady()
	ready := time.Since(start)

	// The monitors' timers started together. A fault comes at any point of their one-second period.
	time.Sleep(rand.N(time.Second))
	r.row.fault(&trial{Cluster: c, t: t, run: r, old: c.Nodes[0], ready: ready})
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
}

func (t *trial) count(measure string, n int) {
	t.run.samples = append(t.run.samples, sample{measure, float64(n)})
}

func (t *trial) time(measure string, d time.Duration) {
	t.run.samples = append(t.run.samples, sample{measure + " (ms)", float64(d.Microseconds()) / 1000})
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
