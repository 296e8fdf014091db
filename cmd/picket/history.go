package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/status"
)

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history [GLOB]",
		Short:   "List the latest failovers and switchovers",
		Long:    "The monitors keep the last 16 operations of each group. Picket explain shows one in full.",
		Example: "  picket history\n  picket history 'cache-*' --last 100",
		Args:    cobra.MaximumNArgs(1),
	}
	last := cmd.Flags().Uint("last", 20, "show this many; 0 shows all")
	return talking(cmd, func(c call) error { return history(c, int(min(*last, 1<<30))) })
}

func history(c call, last int) error {
	survey, err := c.prompt()
	if err != nil {
		return err
	}
	defer survey.Close()
	groups, err := c.matching(survey.Groups())
	if err != nil {
		return err
	}
	all := operationsOf(groups)
	if last > 0 {
		all = all[max(0, len(all)-last):]
	}
	if c.asJSON {
		return c.json(all)
	}
	if len(all) == 0 {
		c.line("There has been no failover or switchover.")
		return nil
	}
	t := c.table("", "TIME", "GROUP", "EPOCH", "KIND", "CAUSE", "FROM", "TO", "OUTCOME", "TOOK")
	for _, op := range all {
		t.row(clock(op.Began()), op.Group, op.Epoch, op.Kind, op.Cause, addrOrDash(op.From), addrOrDash(op.To), op.outcome(), op.took())
	}
	t.flush()
	return nil
}

// operation is one entry of a group's history.
type operation struct {
	Group string `json:"group"`
	status.Operation
	// LeftBehind is how many bytes of the replication stream a node was seen to have, and the new master lacks.
	LeftBehind int64 `json:"left_behind"`
}

func newOperation(group string, op status.Operation) operation {
	return operation{Group: group, Operation: op, LeftBehind: leftBehind(op)}
}

// operationsOf returns them oldest first.
func operationsOf(groups []*status.Group) []operation {
	all := []operation{}
	for _, g := range groups {
		for _, op := range g.History {
			all = append(all, newOperation(g.Name, op))
		}
	}
	slices.SortStableFunc(all, func(a, b operation) int { return a.Began().Compare(b.Began()) })
	return all
}

// leftBehind compares offsets only within one replication id, as those of two mean nothing to each other.
func leftBehind(op status.Operation) (bytes int64) {
	if op.Kind != failover.KindFailover || op.Outcome != failover.OutcomePromoted {
		return 0
	}
	var kept status.Candidate
	for _, c := range op.Candidates {
		if c.Source {
			kept = c
		}
	}
	for _, c := range op.Candidates {
		if c.ReplID == kept.ReplID {
			bytes = max(bytes, c.Offset-kept.Offset)
		}
	}
	return bytes
}

// took is the time until there was a master again.
func (op operation) took() string {
	if op.Promoted.IsZero() {
		return "-"
	}
	return milliseconds(op.Promoted.Sub(op.Began()))
}

func (op operation) outcome() tinted {
	switch op.Outcome {
	case failover.OutcomePromoted, failover.OutcomeKept, failover.OutcomeAdopted:
		return good(op.Outcome)
	case failover.OutcomeRefused, failover.OutcomeUndone:
		return bad(op.Outcome)
	}
	return uneasy(cmp.Or(op.Outcome, "running"))
}
