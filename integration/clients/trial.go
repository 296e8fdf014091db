package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

type fault string

const (
	crash      fault = "crash"
	switchover fault = "switchover"
)

const (
	// steadyWrites is how many writes show that a client works, before the fault and after it.
	steadyWrites = 50
	// recoveryLimit is how long clients get once the group has converged on its new master.
	recoveryLimit = 30 * time.Second
	pollInterval  = 200 * time.Millisecond
)

// trial is one fault on one new cluster, with all the clients writing to it.
type trial struct {
	kind      harness.Kind
	fault     fault
	passwords bool

	// results are in the order of clients, and nil if the trial broke off.
	results []result
}

// result is how one client fared.
type result struct {
	output
	recovered bool
	// outage is the longest time between two acknowledgements, from the fault on.
	outage time.Duration
	// lost counts the acknowledged writes that the new master lacks.
	lost int
}

func (tr *trial) String() string {
	return fmt.Sprintf("%s, %s, %s", tr.kind, tr.fault, passwordsLabel(tr.passwords))
}

func passwordsLabel(passwords bool) string {
	if passwords {
		return "with passwords"
	}
	return "without passwords"
}

func (tr *trial) run(t harness.T) {
	options := harness.Options{Kind: tr.kind, Auth: harness.NoAuth}
	if tr.passwords {
		options.Auth, options.MonitorPassword = harness.RequirePass, "monitor-secret"
	}
	c := harness.New(t, options)
	old := c.Master()
	writers := startWriters(t, c)

	start := time.Now()
	if tr.fault == crash {
		old.Kill()
	} else {
		c.Monitors[0].Must("SENTINEL", "FAILOVER", c.Name)
	}
	c.WaitFailover(old)
	// From here on no other node takes writes, so every acknowledgement is the new master's.
	master, converged := c.WaitConverged(), time.Now()
	awaitWrites(writers, converged, recoveryLimit)

	var results []result
	for _, w := range writers {
		r := measure(t, w, master, start, converged)
		if err := tr.judge(r); err != nil {
			t.Errorf("%s %v. Its last errors:\n%s", w.name, err, r.lastRemarks())
		}
		results = append(results, r)
	}
	tr.results = results
}

func startWriters(t harness.T, c *harness.Cluster) []*writer {
	start := time.Now()
	var writers []*writer
	for _, cl := range clients {
		writers = append(writers, cl.start(t, c))
	}
	awaitWrites(writers, start, harness.Patience)
	for _, w := range writers {
		if out := w.output(); len(out.acked) < steadyWrites || !w.process.Running() {
			t.Fatalf("%s does not write to a healthy group:\n%s", w.name, out.lastRemarks())
		}
	}
	return writers
}

// awaitWrites returns once each writer has made steadyWrites since the moment or has exited, or at the limit.
func awaitWrites(writers []*writer, since time.Time, limit time.Duration) {
	behind := func(w *writer) bool { return w.process.Running() && len(w.output().since(since)) < steadyWrites }
	for slices.ContainsFunc(writers, behind) && time.Since(since) < limit {
		time.Sleep(pollInterval)
	}
}

func measure(t harness.T, w *writer, master *harness.Node, start, converged time.Time) result {
	// The output is read first, so that no write in it can still be on its way to the master.
	out := w.output()
	members, err := master.Must("SMEMBERS", w.name).StringSlice()
	harness.Check(t, err)
	return result{
		output:    out,
		recovered: w.process.Running() && len(out.since(converged)) >= steadyWrites,
		outage:    out.acked.LongestPause(start),
		lost:      len(missing(out.acked, members)),
	}
}

// judge holds Picket to its promises. Sentinel's results are only there for comparison.
func (tr *trial) judge(r result) error {
	switch {
	case tr.kind != harness.Picket:
		return nil
	case !r.recovered:
		return fmt.Errorf("did not recover within %v", recoveryLimit)
	case tr.fault == switchover && r.lost > 0:
		return fmt.Errorf("lost %d acknowledged writes", r.lost)
	}
	return nil
}
