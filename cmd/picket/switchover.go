package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
)

func newSwitchoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "switchover GROUP",
		Short: "Hand the master's role to a replica, and lose no write",
		Long: "The master stops taking writes, the replica catches up and is promoted. If it cannot catch up, the master stays.\n" +
			"If the master does not answer, this starts a failover instead; --dry-run says which it would be.",
		Example: "  picket switchover mymaster --dry-run\n  picket switchover mymaster --to 192.0.2.8:6379",
		Args:    cobra.ExactArgs(1),
	}
	target := cmd.Flags().String("to", "", "the replica's `HOST:PORT` (default the best one)")
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would happen, and change nothing")
	patience := cmd.Flags().Duration("wait", time.Minute, "how long to wait for the end")
	return talking(cmd, func(c call) (err error) {
		var to status.Addr
		if cmd.Flags().Changed("to") {
			if to, err = parseAddr("--to", *target); err != nil {
				return err
			}
		}
		survey, err := c.informedOf(c.args[0])
		if err != nil {
			return err
		}
		defer survey.Close()
		watcher, g, err := survey.Watcher(c.args[0])
		if err != nil {
			return err
		}
		if *dryRun {
			return planSwitchover(c, watcher.Client, to)
		}
		return switchOver(c, watcher.Client, g, to, *patience)
	})
}

func planSwitchover(c call, monitor *client.Client, to status.Addr) error {
	plan, err := monitor.Plan(c.ctx, c.args[0], to)
	if err != nil {
		return err
	}
	if c.asJSON {
		return c.json(operation{Group: c.args[0], Operation: plan})
	}
	c.line("A %s would move %s from %s to %s. Nothing was changed.", plan.Kind, c.args[0], plan.From, strong(plan.To.String()))
	if plan.Reason != "" {
		c.line("It would wait first: %s.", plan.Reason)
	}
	printCandidates(c.printer, plan)
	return nil
}

func switchOver(c call, monitor *client.Client, before *status.Group, to status.Addr, patience time.Duration) error {
	if err := monitor.Switchover(c.ctx, before.Name, to); err != nil {
		return err
	}
	op, deadline := operation{Group: before.Name}, time.Now().Add(patience)
	err := poll(c.ctx, func() (bool, error) {
		view, err := monitor.Status(c.ctx)
		if err != nil {
			return false, fmt.Errorf("it has begun, and picket explain tells how it ends: %w", err)
		}
		if g := view.Group(before.Name); g != nil && g.LastOperation().Epoch > before.LastOperation().Epoch {
			op = newOperation(g.Name, g.LastOperation())
		}
		return !op.Ended.IsZero() || time.Now().After(deadline), nil
	})
	if err != nil {
		return err
	}
	if c.asJSON {
		err = c.json(op)
	}
	asked, _ := sameNode(c.ctx, op.To, cmp.Or(to, op.To))
	switch {
	case op.Outcome == "":
		return fmt.Errorf("it has not ended after %s; picket explain tells how it does", patience)
	case op.Outcome != failover.OutcomePromoted:
		return fmt.Errorf("the %s was %s: %s", op.Kind, op.Outcome, cmp.Or(op.Reason, "see picket explain"))
	case !asked, op.To == op.From:
		return fmt.Errorf("%s was promoted instead; picket explain tells why", op.To)
	case !c.asJSON:
		c.line("The master of %s is now %s, in place of %s. The %s took %s.", op.Group, good(op.To.String()), op.From, op.Kind, op.took())
	}
	return err
}
