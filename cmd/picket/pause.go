package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/glob"
)

func newPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause GLOB",
		Short: "Stop promotion, fencing and repair",
		Long: "All monitors leave the matching groups alone, even if a master dies, until the time is up or they are resumed.\n" +
			"An operation under way is finished, and picket switchover still works.",
		Example: "  picket pause mymaster --for 30m\n  picket pause '*'",
		Args:    cobra.ExactArgs(1),
	}
	length := cmd.Flags().Duration("for", 0, "resume after this long (default never)")
	return talking(cmd, func(c call) error {
		until := "until resumed"
		if cmd.Flags().Changed("for") {
			if *length < time.Millisecond {
				return usagef("--for must be at least 1ms")
			}
			until = "until " + clock(time.Now().Add(*length))
		}
		return changeGroups(c, "Paused "+until, func(monitor *client.Client, pattern string) ([]string, error) {
			return monitor.Pause(c.ctx, pattern, *length)
		})
	})
}

func newResumeCommand() *cobra.Command {
	return talking(&cobra.Command{
		Use:     "resume GLOB",
		Short:   "End a pause",
		Example: "  picket resume '*'",
		Args:    cobra.ExactArgs(1),
	}, func(c call) error {
		return changeGroups(c, "Resumed", func(monitor *client.Client, pattern string) ([]string, error) {
			return monitor.Resume(c.ctx, pattern)
		})
	})
}

func changeGroups(c call, result string, change func(monitor *client.Client, pattern string) ([]string, error)) error {
	survey, err := c.inMajority()
	if err != nil {
		return err
	}
	defer survey.Close()
	monitor, pattern := survey.Best(), c.args[0]
	if monitor.Status.Group(pattern) != nil {
		pattern = glob.Quote(pattern)
	}
	names, err := change(monitor.Client, pattern)
	switch {
	case err != nil:
		return err
	case len(names) == 0:
		return noMatch(c.args[0])
	case c.asJSON:
		return c.json(map[string][]string{"groups": names})
	}
	c.line("%s: %s", result, few(names))
	return nil
}

func noMatch(pattern string) error { return fmt.Errorf("no group matches %q", pattern) }
