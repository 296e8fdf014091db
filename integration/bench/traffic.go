package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/sandbox"
)

// load is one run of the benchmark tool: by default 50 clients, no pipelining, and a value of 100 bytes.
type load struct {
	command                        string
	requests, clients, depth, size int
}

func (l load) valueSize() int { return cmp.Or(l.size, 100) }

type traffic struct {
	// cpu is in microseconds for each request, and p99 in milliseconds.
	rate, cpu, p99 float64
}

// trafficRow sends a load to one server: directly, and through each proxy.
func trafficRow(name string, l load) *row {
	return &row{
		name: name, picketOnly: true, few: picketOnce, fault: func(t *trial) { t.compareProxies(l) },
		options: harness.Options{
			Nodes: 1, Monitors: harness.None, Auth: harness.NoAuth, NodeConfig: harness.Lines{harness.All: {"tcp-backlog 8192"}},
		},
	}
}

func (t *trial) compareProxies(l load) {
	server := t.old
	server.Must("SET", "key:__rand_int__", strings.Repeat("x", l.valueSize()))
	picket := t.StartProxy(harness.ProxyOptions{})
	twemPort, err := t.Sandbox.FreePort()
	harness.Check(t.t, err)
	twemproxy := t.Twemproxy(fmt.Sprintf("pool:\n  listen: %s:%d\n  redis: true\n  backlog: 8192\n  servers:\n    - %s:1\n",
		sandbox.Loopback, twemPort, server.Addr()))
	haproxy := t.startHAProxy(server)
	paths := []struct {
		name    string
		process *harness.Process
		port    int
	}{
		{"direct", server.Process, server.Addr().Port}, {"Picket", picket.Process, picket.Addr().Port},
		{"twemproxy", twemproxy, twemPort}, {"HAProxy", haproxy, haproxy.Addr().Port},
	}
	results := make([]traffic, len(paths))
	for _, i := range rand.Perm(len(paths)) {
		results[i] = t.benchmark(paths[i].process, paths[i].port, l)
	}
	for i, path := range paths {
		if t.note(path.name+perSecond, results[i].rate); i > 0 {
			t.note(path.name+": CPU for each (µs)", results[i].cpu)
		}
	}
	direct, ours, theirs := results[0], results[1], results[2]
	t.note("Picket for every 100 direct"+perSecond, 100*ours.rate/direct.rate)
	t.note("Picket for every 100 of twemproxy"+perSecond, 100*ours.rate/theirs.rate)
	t.note("Picket's CPU over twemproxy's", ours.cpu/theirs.cpu)
}

// startHAProxy relays bytes and parses nothing.
func (t *trial) startHAProxy(server *harness.Node) *harness.Process {
	p, err := t.Sandbox.Add(sandbox.Spec{Name: "haproxy", Program: "haproxy", Command: []string{"-db", "-f"}})
	harness.Check(t.t, err)
	config := fmt.Sprintf("global\n maxconn 6000\n nbthread 1\ndefaults\n mode tcp\n timeout connect 5s\n timeout client 1m\n"+
		" timeout server 1m\nlisten redis\n bind %s\n server master %s\n", p.Addr(), server.Addr())
	harness.Check(t.t, os.WriteFile(p.ConfigPath, []byte(config), 0o600))
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	harness.Check(t.t, p.Start(ctx))
	return &harness.Process{Process: p}
}

// benchmark sends a load to a port, and charges the process for it.
func (t *trial) benchmark(p *harness.Process, port int, l load) traffic {
	const p99Field = 6
	before := t.cpu(p)
	output, err := t.flood(context.Background(), p, l.requests, "-p", strconv.Itoa(port), "-t", l.command,
		"-c", strconv.Itoa(cmp.Or(l.clients, floodClients)), "-P", strconv.Itoa(max(l.depth, 1)), "-d", strconv.Itoa(l.valueSize())).Output()
	harness.Check(t.t, err)
	cpu := (t.cpu(p) - before).Seconds() * 1e6 / float64(l.requests)
	return traffic{rate: t.rateIn(output), cpu: cpu, p99: t.figureIn(output, p99Field)}
}
