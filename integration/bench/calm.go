package main

import (
	"context"
	"runtime"
	"strings"
	"sync"
)

// calm saturates every core and floods every monitor, and counts what should not happen.
func calm(t *trial) {
	ctx, cancel := context.WithTimeout(context.Background(), t.run.plan.calm)
	defer cancel()
	logged := make([]int, len(t.Monitors))
	for i, m := range t.Monitors {
		logged[i] = len(m.Log())
	}
	roleChanges := t.roleChanges()

	var load sync.WaitGroup
	spinners := 2 * runtime.NumCPU()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(spinners + 1))
	for range spinners {
		load.Go(func() {
			for ctx.Err() == nil {
			}
		})
	}
	cutShort := make([]int, len(t.Monitors))
	for i, m := range t.Monitors {
		load.Go(func() {
			for t.flood(ctx, m.Process, 2e9, append([]string{"-P", "32"}, lookup...)...).Run() != nil && ctx.Err() == nil {
				cutShort[i]++
			}
		})
	}
	load.Wait()

	var logs string
	for i, m := range t.Monitors {
		logs += m.Log()[logged[i]:]
		t.count("floods that a monitor cut short", cutShort[i])
	}
	t.count("failovers", strings.Count(logs, "+switch-master")/len(t.Monitors))
	t.count("role changes, fences included", t.roleChanges()-roleChanges)
	t.count("elections", strings.Count(logs, "calling an election")+strings.Count(logs, "+try-failover"))
	t.count("+sdown events", strings.Count(logs, "+sdown"))
	t.count("+tilt events", strings.Count(logs, "+tilt"))
}

// roleChanges counts what the nodes themselves have logged.
func (t *trial) roleChanges() (count int) {
	for _, g := range t.Groups {
		for _, n := range g.Nodes {
			count += strings.Count(n.Log(), "enabled (user request from")
		}
	}
	return count
}
