package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/proxy/rebalance"
	"github.com/picket-ha/picket/proxy/shard"
)

type rebalanceFlags struct {
	dryRun, reverse, noMove, deleteStrays, force bool
	rate, replicas                               int
}

func newShardRebalanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Move a pool's keys to the placement in its file, while it serves",
		Long: "Edit the pool's servers, weights or distribution, and run this. The proxies follow with no reload.\n" +
			"If it is interrupted, the pool keeps working: run it again to go on, or with --reverse to go back.",
		Example: "  picket shard rebalance -c proxy.yml --dry-run\n  picket shard rebalance -c proxy.yml --rate 20000",
		Args:    cobra.NoArgs,
	}
	var f rebalanceFlags
	flags := cmd.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "say how much would move, and change nothing")
	flags.IntVar(&f.rate, "rate", 0, "move at most `N` keys a second (default no limit)")
	flags.BoolVar(&f.reverse, "reverse", false, "undo the rebalance that is under way, or else the last one")
	flags.IntVar(&f.replicas, "replicas", 0, "have `K` replicas confirm each step (default picket-confirmed-replicas, or else all that are up)")
	flags.BoolVar(&f.deleteStrays, "delete-strays", false, "delete keys that are hidden now and that the new placement would serve")
	flags.BoolVar(&f.force, "force", false, "go ahead although a group may evict keys, or a new one lacks users")
	flags.BoolVar(&f.noMove, "no-move", false, "change the placement only, as twemproxy would: keys that change shard are no longer found")
	cmd.MarkFlagsMutuallyExclusive("no-move", "dry-run")
	cmd.MarkFlagsMutuallyExclusive("no-move", "reverse")
	return onPool(cmd, func(c poolCall) error {
		if f.rate < 0 || f.replicas < 0 {
			return usagef("--rate and --replicas must be at least 0")
		}
		m := &rebalance.Mover{Pool: c.pool, Monitors: c.monitors, Goal: c.pool.Placement, Reversal: f.reverse, Rate: f.rate, DeleteStrays: f.deleteStrays, Force: f.force}
		if flags.Changed("replicas") {
			m.Replicas = &f.replicas
		}
		return shardRebalance(c, m, f)
	})
}

func shardRebalance(c poolCall, m *rebalance.Mover, f rebalanceFlags) (err error) {
	if err := c.needMonitors(); err != nil {
		return err
	}
	if f.reverse {
		plan, err := c.monitors.Plan(c.ctx)
		if err != nil {
			return err
		}
		if m.Goal = plan.Reversed(); len(m.Goal.Servers) == 0 {
			return errors.New("there is no rebalance to reverse")
		}
		if f.noMove = plan.Unmoved && plan.Phase == rebalance.Stable; f.noMove && f.dryRun {
			c.notes.line("The last change moved no keys, so neither would its reversal.")
			return nil
		}
	}
	if f.dryRun {
		census, err := m.DryRun(c.ctx)
		if census != nil {
			err = errors.Join(err, c.printCensus(census))
		}
		return err
	}
	start := time.Now()
	if f.noMove {
		_, err = m.Replace(c.ctx)
	} else {
		err = c.runMover(m)
	}
	if err != nil {
		return err
	}
	stage, moved, _ := m.Progress()
	if len(stage.Waiting) > 0 {
		c.notes.line("These proxies have not heard that the move has ended, and use the old groups until they do: %s", few(stage.Waiting))
	}
	if c.asJSON {
		return c.json(rebalanced{m.Goal, moved, time.Since(start).Seconds()})
	}
	c.line("The placement is %s. Moved %s keys in %s.", m.Goal, humanize.Comma(moved), time.Since(start).Round(time.Millisecond))
	return nil
}

type rebalanced struct {
	Placement shard.Spec `json:"placement"`
	Moved     int64      `json:"moved"`
	Seconds   float64    `json:"seconds"`
}

func (c poolCall) printCensus(census *rebalance.Census) error {
	if c.asJSON {
		return c.json(census)
	}
	c.line("From %s\nTo   %s\n", census.From, census.To)
	if len(census.Flows) > 0 {
		rows := c.table("", "SOURCE", "TARGET", "KEYS", "MEMORY")
		for _, flow := range census.Flows {
			rows.row(flow.Source, flow.Target, humanize.Comma(flow.Keys), humanize.IBytes(uint64(flow.Bytes)))
		}
		rows.flush()
		c.line("")
	}
	c.line("%s of %s keys would move (%s), with about %s.", humanize.Comma(census.Moving), humanize.Comma(census.Keys),
		fmt.Sprintf("%.1f%%", 100*float64(census.Moving)/float64(max(census.Keys, 1))), humanize.IBytes(uint64(census.Bytes)))
	if census.Strays > 0 {
		c.line("%s stray keys would have to be deleted.", humanize.Comma(census.Strays))
	}
	return nil
}

// runMover tells of the progress once a second, on standard error.
func (c poolCall) runMover(m *rebalance.Mover) error {
	ctx, stop := signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	done := make(chan error, 1)
	go func() {
		_, err := m.Run(ctx)
		done <- err
	}()
	for last := ""; ; {
		select {
		case <-time.After(time.Second):
			if text := describeProgress(m.Progress()); text != last {
				last = text
				c.notes.line("%s", text)
			}
		case err := <-done:
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			if stage, _, _ := m.Progress(); err != nil && stage.Phase != rebalance.Stable && stage.Phase != "" {
				return fmt.Errorf("%w\nThe pool keeps serving. Run this again to go on, or with --reverse to go back", err)
			}
			return err
		}
	}
}

func describeProgress(stage rebalance.Stage, moved, total int64) string {
	switch {
	case len(stage.Waiting) > 0:
		return fmt.Sprintf("Waiting for %s. A proxy must be up and reach every group; picket shard forget drops one that is gone for good.", few(stage.Waiting))
	case stage.Phase != rebalance.Moving:
		return "Counting and checking"
	}
	total = max(total, moved, 1)
	text := fmt.Sprintf("Moved %s of %s keys (%d%%)", humanize.Comma(moved), humanize.Comma(total), 100*moved/total)
	if stage.Problem != nil {
		return text + "; retrying: " + stage.Problem.Error()
	}
	if rate := float64(moved) / time.Since(stage.Since).Seconds(); moved > 0 {
		text += fmt.Sprintf(", %s a second, about %s left", humanize.Comma(int64(rate)), time.Duration(float64(total-moved)/rate+0.5)*time.Second)
	}
	return text
}
