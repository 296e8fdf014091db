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
	f.storm("crashes", func(n *harness.Node) { n.Signal(syscall.SIGKILL) })
}

func (f *fleet) freezeHalf() { f.storm("freezes", (*harness.Node).Freeze) }

// storm breaks half of the masters at once, and times it until each has a successor that took a write.
// Meanwhile it times lookups of a group that is left alone.
func (f *fleet) storm(faults string, fault func(*harness.Node)) {
	groups, spared := f.take(len(f.Groups)/2), f.Group
	if len(f.unharmed) > 0 {
		spared = f.unharmed[0]
	}
	name, count := fmt.Sprint(len(groups), " ", faults), float64(len(groups))
	clients := f.monitorClients()
	entries, before := f.raftEntries(), f.usage(f.Monitors...)
	stopAsking := timeRequests(f.monitorClients(), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", spared.Name)
	// What the machine does to any answer, while hundreds of processes exit.
	stopPinging, start := timeRequests([]*redis.Client{spared.Nodes[1].Client()}, "PING"), time.Now()
	for _, g := range groups {
		fault(g.Nodes[0])
	}
	left := groups
	for turn := 0; len(left) > 0 && time.Since(start) < f.run.plan.patience; turn++ {
		time.Sleep(3*time.Millisecond + min(time.Since(start)/100, 20*time.Millisecond))
		left = stillUnwritable(clients[turn%len(clients)], left)
	}
	f.time(name+": all writable", time.Since(start))
	f.count(name+": not replaced by then", len(left))
	f.time(name+": lookups at p99", stopAsking())
	f.time(name+": an idle server's PING at p99", stopPinging())
	f.note(name+": CPU of all monitors for each (ms)", (f.usage(f.Monitors...).cpu-before.cpu).Seconds()*1e3/count)
	time.Sleep(time.Second)
	if f.run.kind == harness.Picket {
		f.note(name+": Raft entries for each", (f.raftEntries()-entries)/count)
	}
}

func (f *fleet) monitorClients() (clients []*redis.Client) {
	for _, m := range f.Monitors {
		clients = append(clients, m.Client())
	}
	return clients
}

func (f *fleet) raftEntries() float64 {
	if f.run.kind != harness.Picket {
		return 0
	}
	return f.metric(0, "picket_raft_last_index")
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

// timeRequests sends each client's server a request every 10 ms, until stop returns the 99th percentile.
// No request waits for the one before, so a stall counts against all that it holds up. One that
// fails is tried again.
func timeRequests(clients []*redis.Client, request ...any) (stop func() time.Duration) {
	stopped := make(chan struct{})
	var askers sync.WaitGroup
	var mu sync.Mutex
	var times []time.Duration
	for _, client := range clients {
		ask := func() {
			start := time.Now()
			for client.Do(context.Background(), request...).Err() != nil && time.Since(start) < harness.Patience {
				time.Sleep(10 * time.Millisecond)
			}
			mu.Lock()
			defer mu.Unlock()
			times = append(times, time.Since(start))
		}
		ask()
		askers.Go(func() {
			for tick := time.Tick(10 * time.Millisecond); ; askers.Go(ask) {
				select {
				case <-tick:
				case <-stopped:
					return
				}
			}
		})
	}
	return func() time.Duration {
		close(stopped)
		askers.Wait()
		slices.Sort(times)
		return times[len(times)*99/100]
	}
}
