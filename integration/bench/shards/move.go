package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/integration/growth"
	"github.com/picket-ha/picket/integration/harness"
)

// keyName is what redis-benchmark makes of key:__rand_int__.
func keyName(i int) string { return fmt.Sprintf("key:%012d", i) }

func fill(t harness.T, client *redis.Client, count, valueBytes int) {
	value := fmt.Sprintf("%0*d", valueBytes, 0)
	for start := 0; start < count; start += 1000 {
		var pairs []any
		for i := start; i < min(start+1000, count); i++ {
			pairs = append(pairs, keyName(i), value)
		}
		harness.Check(t, client.MSet(context.Background(), pairs...).Err())
	}
}

func expireAll(t harness.T, client *redis.Client, count int) {
	for start := 0; start < count; start += 1000 {
		pipe := client.Pipeline()
		for i := start; i < min(start+1000, count); i++ {
			pipe.Expire(context.Background(), keyName(i), time.Hour)
		}
		_, err := pipe.Exec(context.Background())
		harness.Check(t, err)
	}
}

// move times a growth from three groups to four, and back, with no rate limit.
func move(t harness.T) {
	p := growth.NewPool(t, harness.Options{Groups: 4, Nodes: 1 + *replicas, Kind: harness.Picket}, 2, "distribution: slots")
	clients := []*redis.Client{p.Client(0, 0), p.Client(1, 0)}
	fill(t, clients[0], *keys, 16)
	if *expire {
		expireAll(t, clients[0], *keys)
	}
	moving := p.Census().Moving
	fmt.Printf("  at rest: %s\n", underLoad(t, clients, func() { time.Sleep(time.Second) }))
	for _, args := range [][]string{{"rebalance"}, {"rebalance", "--reverse"}} {
		var took time.Duration
		var peak string
		latency := underLoad(t, clients, func() {
			start := time.Now()
			mover := p.Start(args...)
			done := make(chan error, 1)
			go func() { done <- mover.Wait() }()
			peak = watchMemory(mover.Process.Pid, done, func(err error) { harness.Check(t, err) })
			took = time.Since(start)
		})
		fmt.Printf("  %v: %d of %d keys in %v from start to exit, %.0f a second; %s; peak memory: mover %s, proxy %s\n",
			args, moving, *keys, took.Round(time.Millisecond), float64(moving)/took.Seconds(), latency, peak, peakMemory(p.Proxies[0].PID()))
	}
	p.ExpectKeys(*keys)
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory is empty where there is no /proc, or the process has ended.
func peakMemory(pid int) string {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	match := highWater.FindSubmatch(status)
	if match == nil {
		return ""
	}
	kilobytes, _ := strconv.Atoi(string(match[1]))
	return fmt.Sprintf("%d MiB", kilobytes>>10)
}

// watchMemory polls, because the kernel's own figure for a child starts at its parent's.
func watchMemory(pid int, done <-chan error, ended func(error)) (peak string) {
	for {
		select {
		case err := <-done:
			ended(err)
			return peak
		case <-time.After(50 * time.Millisecond):
			peak = cmp.Or(peakMemory(pid), peak)
		}
	}
}

// underLoad sends GET and SET of random keys on a fixed schedule while f runs. A latency counts from
// when its request was due, if an earlier one made it late.
func underLoad(t harness.T, clients []*redis.Client, f func()) string {
	const senders = 200
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	interval := time.Second * senders / time.Duration(*load)
	latencies := make([][]time.Duration, senders)
	var running sync.WaitGroup
	for i := range senders {
		running.Go(func() {
			for due := time.Now().Add(rand.N(interval)); ctx.Err() == nil; due = due.Add(interval) {
				start := due
				if wait := time.Until(due); wait > 0 {
					time.Sleep(wait)
					start = time.Now()
				}
				args := []any{"SET", keyName(rand.IntN(*keys)), "0123456789abcdef"}
				if rand.IntN(2) == 0 {
					args = []any{"GET", args[1]}
				}
				if err := clients[i%len(clients)].Do(context.Background(), args...).Err(); err != nil {
					t.Errorf("%v: %v", args, err)
				}
				latencies[i] = append(latencies[i], time.Since(start))
			}
		})
	}
	f()
	stop()
	running.Wait()
	all := slices.Concat(latencies...)
	slices.Sort(all)
	at := func(share float64) float64 { return all[int(share*float64(len(all)-1))].Seconds() * 1000 }
	return fmt.Sprintf("%d requests, p50 %.2f ms, p99 %.2f ms, worst %.1f ms", len(all), at(0.5), at(0.99), at(1))
}
