package main

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/integration/harness"
)

func (f *fleet) crashOneByOne() {
	for _, g := range f.take(f.run.plan.fewRuns * 3) {
		f.time("one crash: writable", g.Writable(nil, g.Nodes[0], g.Nodes[0].Kill))
		time.Sleep(370 * time.Millisecond) // out of step with the monitors' timers
	}
}

func (f *fleet) crashHalf() {
	groups := f.take(len(f.Groups) / 2)
	stopAsking := f.timeLookups(f.Groups[len(f.Groups)-1])
	f.storm(fmt.Sprint(len(groups), " crashes"), groups, func(n *harness.Node) { n.Signal(syscall.SIGKILL) })
	f.time("lookups meanwhile, at p99", stopAsking())
}

func (f *fleet) freezeHalf() {
	groups := f.take(len(f.Groups) / 2)
	f.storm(fmt.Sprint(len(groups), " freezes"), groups, (*harness.Node).Freeze)
}

// storm breaks the masters of the groups at once, and times it until each has a new one that took a write.
func (f *fleet) storm(name string, groups []*harness.Group, fault func(*harness.Node)) {
	var clients []*redis.Client
	for _, m := range f.Monitors {
		clients = append(clients, m.Client())
	}
	var entries float64
	if f.run.kind == harness.Picket {
		entries = f.metric(0, "picket_raft_last_index")
	}
	before, start := f.usage(f.Monitors...), time.Now()
	for _, g := range groups {
		fault(g.Nodes[0])
	}
	left := slices.Clone(groups)
	for turn := 0; len(left) > 0 && time.Since(start) < f.run.plan.patience; turn++ {
		time.Sleep(3*time.Millisecond + min(time.Since(start)/100, 20*time.Millisecond))
		left = stillUnwritable(clients[turn%len(clients)], left)
	}
	f.time(name+": all writable", time.Since(start))
	f.count(name+": not replaced by then", len(left))
	f.note(name+": CPU of all monitors for each (ms)", (f.usage(f.Monitors...).cpu-before.cpu).Seconds()*1e3/float64(len(groups)))
	time.Sleep(time.Second)
	if f.run.kind == harness.Picket {
		f.note(name+": Raft entries for each", (f.metric(0, "picket_raft_last_index")-entries)/float64(len(groups)))
	}
}

// stillUnwritable asks one monitor about all the groups, and writes to each new master that it names.
func stillUnwritable(monitor *redis.Client, groups []*harness.Group) (left []*harness.Group) {
	ctx, pipe := context.Background(), monitor.Pipeline()
	replies := make([]*redis.Cmd, len(groups))
	for i, g := range groups {
		replies[i] = pipe.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", g.Name)
	}
	_, _ = pipe.Exec(ctx) // a failed lookup names no master
	written := make([]bool, len(groups))
	var writers sync.WaitGroup
	for i, g := range groups {
		if addr, _ := replies[i].StringSlice(); len(addr) == 2 {
			if master := g.NodeAt(net.JoinHostPort(addr[0], addr[1])); master != nil && master != g.Nodes[0] {
				writers.Go(func() { written[i] = master.Do("SET", "writable", "yes").Err() == nil })
			}
		}
	}
	writers.Wait()
	for i, g := range groups {
		if !written[i] {
			left = append(left, g)
		}
	}
	return left
}

// timeLookups asks each monitor about a group every 5 ms, until stop returns the 99th percentile.
// A lookup counts from when it was due, so that one stall counts against all that it held up.
// One that fails is tried again.
func (t *trial) timeLookups(g *harness.Group) (stop func() time.Duration) {
	ctx, cancel := context.WithCancel(context.Background())
	var askers sync.WaitGroup
	times := make([][]time.Duration, len(t.Monitors))
	for i, m := range t.Monitors {
		client := m.Client()
		ask := func() error { return client.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", g.Name).Err() }
		harness.Check(t.t, ask())
		askers.Go(func() {
			for due := time.Now(); ctx.Err() == nil; due = due.Add(5 * time.Millisecond) {
				time.Sleep(time.Until(due))
				for ask() != nil && ctx.Err() == nil {
					time.Sleep(time.Millisecond)
				}
				times[i] = append(times[i], time.Since(due))
			}
		})
	}
	return func() time.Duration {
		cancel()
		askers.Wait()
		all := slices.Sorted(slices.Values(slices.Concat(times...)))
		return all[len(all)*99/100]
	}
}
