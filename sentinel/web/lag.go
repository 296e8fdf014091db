package web

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/beat"
	"github.com/picket-ha/picket/internal/status"
)

const (
	lagPeriod  = time.Second
	lagSamples = 300
	// With many groups, samples are up to five periods apart, as their nodes are read no more often.
	groupsPerSkip, maxSkips = 50, 4
)

// lagHistory keeps the replicas' recent lag, so that a dashboard opened after an incident still shows it.
type lagHistory struct {
	mu     sync.Mutex
	times  []int64
	series map[groupNode][]float32
}

type groupNode struct {
	group string
	node  status.Addr
}

// lagChart is one group's history. Each series ends with the last of the times.
type lagChart struct {
	// Times are in Unix milliseconds.
	Times []int64 `json:"times"`
	// Bytes is -1 where the node was not a linked replica.
	Bytes map[status.Addr][]float32 `json:"bytes"`
}

func (h *lagHistory) follow(ctx context.Context, groups func() []*status.Group) {
	skip := 0
	beat.Every(ctx, lagPeriod, func() {
		if skip--; skip < 0 {
			all := groups()
			h.sample(time.Now(), all)
			skip = min(len(all)/groupsPerSkip, maxSkips)
		}
	})
}

// sample also forgets the nodes that are gone.
func (h *lagHistory) sample(now time.Time, groups []*status.Group) {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := make(map[groupNode][]float32, len(h.series))
	for _, g := range groups {
		add := func(n status.Node, lag int64) {
			key := groupNode{g.Name, n.Addr}
			next[key] = pushed(h.series[key], float32(lag))
		}
		add(g.Master, -1)
		for _, n := range g.Replicas {
			add(n, n.Lag)
		}
	}
	h.times, h.series = pushed(h.times, now.UnixMilli()), next
}

func pushed[T any](samples []T, sample T) []T {
	if len(samples) == lagSamples {
		samples = slices.Delete(samples, 0, 1)
	}
	return append(samples, sample)
}

func (h *lagHistory) chart(g *status.Group) lagChart {
	h.mu.Lock()
	defer h.mu.Unlock()
	chart := lagChart{Times: append([]int64{}, h.times...), Bytes: map[status.Addr][]float32{}}
	for _, n := range g.Nodes() {
		chart.Bytes[n.Addr] = append([]float32{}, h.series[groupNode{g.Name, n.Addr}]...)
	}
	return chart
}
