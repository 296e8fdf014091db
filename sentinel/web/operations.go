package web

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/status"
)

// result is the labels that operations are counted by.
type result struct{ kind, outcome string }

// usualResults are exported as zero from the start, or increase() would miss the first of each.
var usualResults = []result{
	{failover.KindFailover, failover.OutcomePromoted},
	{failover.KindFailover, failover.OutcomeRefused},
	{failover.KindSwitchover, failover.OutcomePromoted},
	{failover.KindSwitchover, failover.OutcomeUndone},
}

// operationCounts counts each operation as it enters a group's history, which keeps only the latest few.
type operationCounts struct {
	// since tells news from the log that is replayed at a start.
	since     time.Time
	durations *prometheus.HistogramVec

	mu      sync.Mutex
	byGroup map[string]*groupCounts
}

type groupCounts struct {
	seen   []status.Operation
	counts map[result]float64
}

func newOperationCounts(since time.Time) *operationCounts {
	c := &operationCounts{since: since, byGroup: map[string]*groupCounts{}}
	c.durations = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "picket_operation_duration_seconds",
		Help:    "How long the operations that promoted a node took, by phase. The total runs up to the promotion.",
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300},
	}, []string{"kind", "phase"})
	for _, kind := range []string{failover.KindFailover, failover.KindSwitchover} {
		for _, p := range phases(status.Operation{}) {
			c.durations.WithLabelValues(kind, p.name)
		}
	}
	return c
}

// Observe takes a group's history of ended operations each time that it may have changed.
func (s *Server) Observe(group string, history []status.Operation) {
	s.operations.observe(group, history)
}

func (c *operationCounts) observe(group string, history []status.Operation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.byGroup[group]
	if g == nil && len(history) == 0 {
		return
	}
	if g == nil {
		g = &groupCounts{counts: map[result]float64{}}
		c.byGroup[group] = g
	}
	for _, op := range history {
		same := func(old status.Operation) bool {
			return old.Epoch == op.Epoch && old.Outcome == op.Outcome && old.Ended.Equal(op.Ended)
		}
		if !slices.ContainsFunc(g.seen, same) && lastStep(op).After(c.since) {
			g.counts[result{op.Kind, op.Outcome}]++
			c.time(op)
		}
	}
	// A history is emptied while Raft starts over, and then comes back.
	if len(history) > 0 {
		g.seen = history
	}
}

func (c *operationCounts) time(op status.Operation) {
	if op.Outcome != failover.OutcomePromoted {
		return
	}
	for _, p := range phases(op) {
		if !p.from.IsZero() && !p.to.IsZero() {
			// An operation that changed drivers has times from two clocks.
			c.durations.WithLabelValues(op.Kind, p.name).Observe(max(p.to.Sub(p.from), 0).Seconds())
		}
	}
}

func (c *operationCounts) of(group string) map[result]float64 {
	counts := map[result]float64{}
	for _, r := range usualResults {
		counts[r] = 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.byGroup[group]; g != nil {
		maps.Copy(counts, g.counts)
	}
	return counts
}

type phase struct {
	name     string
	from, to time.Time
}

func phases(op status.Operation) []phase {
	return []phase{
		{"agree", op.Down, op.Agreed},
		{"choose", op.Agreed, op.Chosen},
		{"promote", op.Chosen, op.Promoted},
		{"repoint", op.Promoted, op.Ended},
		{"total", op.Began(), op.Promoted},
	}
}

func lastStep(op status.Operation) time.Time {
	return slices.MaxFunc([]time.Time{op.Down, op.Agreed, op.Chosen, op.Promoted, op.Ended}, time.Time.Compare)
}
