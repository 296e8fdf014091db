package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

var picketOnce = []harness.Kind{harness.Picket}

var proxyRows = []*row{
	{name: "proxy-switchover", picketOnly: true, fault: func(t *trial) {
		t.throughProxy(func() { t.Monitors[0].Must("SENTINEL", "FAILOVER", t.Name) })
	}},
	{name: "proxy-crash", picketOnly: true, fault: func(t *trial) { t.throughProxy(t.old.Kill) }},
	{
		name: "proxy-slow-replica", picketOnly: true, few: picketOnce, start: startBehindRelays, fault: slowReplica,
		options: harness.Options{Nodes: 4, Auth: harness.NoAuth},
	},
	trafficRow("proxy-get", load{command: "get", requests: 60_000}),
	trafficRow("proxy-get-pipelined", load{command: "get", requests: 1_000_000, depth: 32}),
	trafficRow("proxy-set", load{command: "set", requests: 60_000}),
	trafficRow("proxy-set-pipelined", load{command: "set", requests: 600_000, depth: 32}),
	trafficRow("proxy-get-64kb", load{command: "get", requests: 10_000, size: 64 << 10}),
	trafficRow("proxy-set-64kb", load{command: "set", requests: 10_000, size: 64 << 10}),
	trafficRow("proxy-1-client", load{command: "get", requests: 8_000, clients: 1}),
	trafficRow("proxy-5000-clients", load{command: "get", requests: 100_000, clients: 5000}),
	{name: "proxy-confirm", picketOnly: true, few: picketOnce, fault: costOfConfirm, options: harness.Options{Auth: harness.NoAuth}},
}

// throughProxy shows a fault as a client sees it that has one connection and never tries again.
func (t *trial) throughProxy(fault func()) {
	w := t.StartProxy(harness.ProxyOptions{}).StartWriter(harness.PlainWriterOptions{})
	w.WaitWrites(100)
	start := time.Now()
	fault()
	// The harness's polling would compete with the failover.
	time.Sleep(200 * time.Millisecond)
	master := t.WaitFailover(t.old)
	w.WaitWrites(100)
	audit := w.Audit(master)
	t.time("longest pause", audit.Ledger.LongestPause(start))
	t.count("errors", len(audit.Errors))
	t.count("lost", len(audit.Lost))
	t.count("doubled or out of order", len(audit.Wrong))
}

// startBehindRelays has each replica announce a relay, so that all have the same path and one can be slowed.
func startBehindRelays(t *trial) {
	const delay = 5 * time.Millisecond
	for i, n := range t.Nodes[1:] {
		relay := n.Relay()
		if i == 0 {
			relay.Slow(delay)
		}
		n.Must("CONFIG", "SET", "replica-announce-port", relay.Addr.Port)
		n.Must("CLIENT", "KILL", "TYPE", "master")
	}
	t.WaitReplicated(t.old)
	harness.Start(t.Monitors...)
}

func slowReplica(t *trial) {
	p99 := map[string]float64{}
	for _, policy := range []string{"round-robin", "least-load"} {
		p := t.StartProxy(harness.ProxyOptions{Config: []string{"reads: " + policy}})
		harness.Eventually(t.t, "every node to be in use", func() error {
			if info := p.Do("INFO", "proxy").String(); strings.Count(info, "in_use=1") != len(t.Nodes) {
				return fmt.Errorf("got %s", info)
			}
			return nil
		})
		result := t.benchmark(p.Process, p.Addr().Port, load{command: "get", requests: 10_000, clients: 10})
		p99[policy] = result.p99
		t.note(policy+": p99 (ms)", result.p99)
		t.note(policy+perSecond, result.rate)
		p.Stop()
	}
	t.note("p99 of least-load over round robin's", p99["least-load"]/p99["round-robin"])
}

func costOfConfirm(t *trial) {
	for confirm := range 2 {
		p := t.StartProxy(harness.ProxyOptions{Config: []string{"confirm: " + strconv.Itoa(confirm)}})
		for _, l := range []load{
			{command: "set", requests: 3000, clients: 1, depth: 1},
			{command: "set", requests: 40_000, clients: 50, depth: 1},
			{command: "set", requests: 300_000, clients: 50, depth: 32},
		} {
			name := fmt.Sprintf("confirm %d: %d clients, pipelined by %d", confirm, l.clients, l.depth)
			t.note(name+perSecond, t.benchmark(p.Process, p.Addr().Port, l).rate)
		}
		p.Stop()
	}
}
