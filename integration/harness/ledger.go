package harness

import (
	"slices"
	"time"
)

// Write is one acknowledged write.
type Write struct {
	Value       int
	Node        *Node
	Sent, Acked time.Time
	// Confirmed means that WAIT counted enough replicas.
	Confirmed bool
}

// Ledger is one writer's acknowledged writes, oldest first.
type Ledger []Write

// Where returns the writes that keep accepts.
func (l Ledger) Where(keep func(Write) bool) Ledger {
	return slices.DeleteFunc(slices.Clone(l), func(w Write) bool { return !keep(w) })
}

// Confirmed returns the writes that WAIT confirmed.
func (l Ledger) Confirmed() Ledger { return l.Where(func(w Write) bool { return w.Confirmed }) }

// On returns the writes that the node acknowledged.
func (l Ledger) On(n *Node) Ledger { return l.Where(func(w Write) bool { return w.Node == n }) }

// LongestPause is the longest time from one acknowledgement to the next that ended after since.
func (l Ledger) LongestPause(since time.Time) time.Duration {
	var longest time.Duration
	for i := 1; i < len(l); i++ {
		if l[i].Acked.After(since) {
			longest = max(longest, l[i].Acked.Sub(l[i-1].Acked))
		}
	}
	return longest
}
