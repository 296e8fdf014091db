package main

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/integration/harness"
)

// The rows in slow surroundings come before the fleets.
func init() {
	var slow []*row
	for _, where := range []row{
		{name: "1ms", start: farApart(time.Millisecond), options: harness.Options{Hosts: true}},
		{name: "30ms", start: farApart(30 * time.Millisecond), options: harness.Options{Hosts: true}},
		{name: "slow-disk", start: onSlowDisks, needsRoot: true},
	} {
		for _, what := range []row{{name: "crash", fault: crash}, {name: "freeze", fault: freeze}, {name: "switchover", fault: switchover}} {
			r := where
			r.name, r.fault, r.few = what.name+"-"+where.name, what.fault, bothKinds
			slow = append(slow, &r)
		}
	}
	rows = slices.Insert(rows, slices.IndexFunc(rows, (*row).isFleet), slow...)
}

// farApart puts that round trip between any two hosts. The client has a host of its own.
func farApart(roundTrip time.Duration) func(*trial) {
	return func(t *trial) {
		t.client = t.AddHost()
		t.Distance(roundTrip)
		t.startMonitors()

		client := redis.NewClient(&redis.Options{Addr: t.Monitors[0].Addr().String(), Dialer: t.client.Dial})
		defer client.Close()
		var pings []time.Duration
		for range 9 {
			start := time.Now()
			harness.Check(t.t, client.Ping(context.Background()).Err())
			pings = append(pings, time.Since(start))
		}
		slices.Sort(pings)
		t.time("round trip", pings[len(pings)/2])
	}
}

// onSlowDisks slows the monitors' disks from before they meet, so that they also found their cluster on them.
func onSlowDisks(t *trial) {
	t.old.Freeze()
	for _, m := range t.Monitors {
		m.StartOnSlowDisk().SetDelay(t.run.plan.syncDelay)
	}
	t.old.Thaw()
	t.WaitReady()
}
