package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/doctor"
)

func newExplainCommand() *cobra.Command {
	return talking(&cobra.Command{
		Use:     "explain [GROUP] [EPOCH]",
		Short:   "Show why and how a failover happened",
		Long:    "Explain shows the timeline, the votes, why each node won or lost, and what was left behind.\nThe default is the latest operation.",
		Example: "  picket explain\n  picket explain mymaster 7",
		Args:    cobra.MaximumNArgs(2),
	}, explain)
}

func explain(c call) error {
	wanted := func(operation) bool { return true }
	if len(c.args) == 2 {
		epoch, err := strconv.ParseUint(c.args[1], 10, 64)
		if err != nil {
			return usagef("the epoch must be a number, not %q", c.args[1])
		}
		wanted = func(op operation) bool { return op.Epoch == epoch }
	}
	survey, err := c.prompt()
	if err != nil {
		return err
	}
	defer survey.Close()
	groups := survey.Groups()
	if len(c.args) > 0 {
		_, g, err := survey.Watcher(c.args[0])
		if err != nil {
			return err
		}
		groups = []*status.Group{g}
	}
	if len(c.args) < 2 {
		noteUnreplaced(c.notes, survey, groups)
	}
	names := map[string]string{}
	for _, m := range survey.Members {
		names[m.ID] = m.Addr.String()
	}
	for _, op := range slices.Backward(operationsOf(groups)) {
		if wanted(op) && c.asJSON {
			return c.json(op)
		} else if wanted(op) {
			printOperation(c.printer, op, names)
			return nil
		}
	}
	return errors.New("no such failover or switchover is on record; picket history lists them, and picket doctor says what holds one up")
}

// noteUnreplaced keeps an earlier operation from being taken for the story of an outage that is still going on.
func noteUnreplaced(p printer, survey *client.Survey, groups []*status.Group) {
	for _, outlook := range doctor.Examine(survey.Views()...).Groups {
		i := slices.IndexFunc(groups, func(g *status.Group) bool { return g.Name == outlook.Group })
		if i < 0 || groups[i].Master.DownSince.IsZero() || groups[i].Deciding() {
			continue
		}
		master := groups[i].Master
		p.line("%s %s, the master of %s, has been down since %s and is not replaced: %s. See picket doctor.\n",
			bad("Now:"), master.Addr, outlook.Group, clock(master.DownSince), cmp.Or(outlook.Obstacle, "too few monitors agree that it is down"))
	}
}

var causes = map[string]string{
	string(failover.Gone):      "the master's process was gone: it refused connections",
	string(failover.Silent):    "the master gave no valid reply for down-after",
	string(failover.Restarted): "the master had restarted",
	string(failover.Deposed):   "the master had been made a replica",
	string(failover.Parked):    "the master was parked",
	"requested":                "an operator asked for it",
	"drained":                  "the master's host was drained",
}

// printOperation calls monitors by their names, where their ids have one.
func printOperation(p printer, op operation, names map[string]string) {
	p.line("%s, epoch %d: %s from %s to %s, %s", strong(op.Group), op.Epoch, op.Kind, addrOrDash(op.From), addrOrDash(op.To), op.outcome())
	t := p.table("  ")
	t.row("Began", clock(op.Began()))
	t.row("Cause", cmp.Or(causes[op.Cause], op.Cause))
	if op.Reason != "" {
		t.row("Reason", op.Reason)
	}
	t.row("Driver", cmp.Or(names[op.Driver], op.Driver))
	if op.Outcome == failover.OutcomePromoted {
		t.row("Left behind", describeLoss(op))
	}
	t.flush()
	printTimeline(p, op)
	if len(op.Votes) > 0 {
		p.line("")
		t = p.table("  ", "MONITOR", "VOTE")
		for _, v := range op.Votes {
			t.row(cmp.Or(names[v.Monitor], v.Monitor), v.Verdict)
		}
		t.flush()
	}
	printCandidates(p, op.Operation)
}

func describeLoss(op operation) tinted {
	switch {
	case op.Kind == failover.KindSwitchover:
		return good("nothing: the new master had every write")
	case op.LeftBehind > 0:
		return bad(fmt.Sprintf("at least %d bytes of the replication stream", op.LeftBehind))
	}
	return good("0 bytes known; a write that reached no replica cannot be seen")
}

func printTimeline(p printer, op operation) {
	type step struct {
		at   time.Time
		what string
	}
	agreed := "enough monitors agree"
	if len(op.Votes) == 0 {
		agreed = "it begins"
	}
	steps := slices.DeleteFunc([]step{
		{op.Down, "the driver judges the master down"}, {op.Agreed, agreed}, {op.Chosen, "the nodes are read, and one is chosen"},
		{op.Promoted, "the master takes writes, and is announced"}, {op.Ended, "it ends"},
	}, func(s step) bool { return s.at.IsZero() })
	slices.SortStableFunc(steps, func(a, b step) int { return a.at.Compare(b.at) })
	p.line("")
	for _, s := range steps {
		p.line("  %10s  %s", milliseconds(s.at.Sub(op.Began())), s.what)
	}
}

func printCandidates(p printer, op status.Operation) {
	if len(op.Candidates) == 0 {
		return
	}
	p.line("")
	t := p.table("  ", "NODE", "HISTORY", "OFFSET", "PRIORITY", "RESULT")
	for _, c := range op.Candidates {
		var reason any = c.Reason
		if c.Node == op.To {
			reason = good(c.Reason)
		}
		t.row(c.Node, fmt.Sprintf("%.8s", cmp.Or(c.ReplID, "-")), c.Offset, c.Priority, reason)
	}
	t.flush()
}
