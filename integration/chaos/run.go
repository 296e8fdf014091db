package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// run is one cluster of three hosts, each with a node, a monitor, a proxy and two writers.
type run struct {
	*harness.Cluster
	settings
	t         harness.T
	totals    *totals
	journal   io.Writer
	announced *announcements
	proxies   []*harness.Proxy
	// audited holds the writers of the latest rounds, whose writes every node has had.
	audited []auditedWriter
}

func newRun(t harness.T, s settings, totals *totals, logs string) *run {
	journal, err := os.Create(filepath.Join(logs, "journal.log"))
	harness.Check(t, err)
	t.Cleanup(func() { journal.Close() })
	c := harness.Prepare(t, s.clusterOptions())
	t.Cleanup(func() { keepLogs(t, c, logs) })

	r := &run{Cluster: c, settings: s, t: t, totals: totals, journal: io.MultiWriter(os.Stdout, journal)}
	if c.Nodes[0].BeforeRedis7() {
		c.GrantPause()
	}
	for _, n := range c.Nodes {
		n.Must("CONFIG", "SET", "repl-diskless-sync-delay", syncDelay)
		n.Must("CONFIG", "REWRITE")
		r.note("%s restarts from %s", n, r.persistence(n))
	}
	harness.Start(c.Monitors...)
	c.WaitReady()
	r.startProxies()
	r.announced = newAnnouncements(r)
	return r
}

// syncDelay is in seconds. Servers wait five by default, in which the monitors can get between a master
// that restarted empty and its replicas; a shorter time makes for more rounds.
const syncDelay = 2

func (s settings) clusterOptions() harness.Options {
	options := harness.Options{
		Hosts: true, Kind: s.kind, DownAfter: s.downAfter,
		NodeConfig: harness.Lines{harness.All: {"repl-diskless-sync yes"}},
		// Sentinel waits twice this after an attempt that failed.
		MonitorConfig: harness.Lines{harness.All: {"sentinel failover-timeout mymaster 10000"}},
	}
	// One or two of the nodes keep an AOF, and the others snapshots.
	for i := range 1 + int(s.seed%2) {
		options.NodeConfig[i] = []string{"appendonly yes", "appendfsync no"}
	}
	if s.kind == harness.Picket {
		options.MonitorConfig[harness.All] = append(options.MonitorConfig[harness.All],
			fmt.Sprintf("picket-confirmed-replicas mymaster %d", s.confirmed))
	}
	return options
}

func (r *run) persistence(n *harness.Node) string {
	if slices.Contains(n.Config, "appendonly yes") {
		return "AOF"
	}
	return "RDB"
}

func keepLogs(t harness.T, c *harness.Cluster, dir string) {
	for _, p := range c.Sandbox.Processes() {
		harness.Check(t, os.WriteFile(filepath.Join(dir, p.Name+".log"), []byte(p.Log()), 0o600))
	}
	for _, m := range harness.Up(c.Monitors) {
		if text, err := m.Do("PICKET", "STATUS").Text(); err == nil {
			harness.Check(t, os.WriteFile(filepath.Join(dir, m.Name+".json"), []byte(text), 0o600))
		}
	}
}

const timeOfDay = "15:04:05.000"

func (r *run) note(format string, args ...any) {
	fmt.Fprintf(r.journal, "%s %s\n", time.Now().Format(timeOfDay), fmt.Sprintf(format, args...))
}

// play stops at the first round with a violation, so that the logs end with it.
func (r *run) play() {
	for start := time.Now(); time.Since(start) < r.duration && !r.t.Failed(); {
		r.totals.rounds++
		// Each round has its own generator, so that what an earlier one met does not shift its choices.
		(&round{run: r, random: rand.New(rand.NewPCG(r.seed, uint64(r.totals.rounds)))}).play()
	}
}
