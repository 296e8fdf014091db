package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
)

func newRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Rebuild a cluster whose majority is gone for good",
		Long: "Recover shows what a surviving monitor would do, asks, and then has it rebuild the cluster.\n" +
			"Use it only if the missing monitors will not come back: were they only cut off, two clusters would act.",
		Example: "  picket recover --monitor 192.0.2.7:26379",
		Args:    cobra.NoArgs,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "go ahead without asking")
	return talking(cmd, func(c call) error { return recoverCluster(c, *yes, cmd.InOrStdin()) })
}

func recoverCluster(c call, confirmed bool, answers io.Reader) error {
	survey, err := c.find(client.Search{Enough: func(*status.Monitor) bool { return true }})
	if err != nil {
		return err
	}
	defer survey.Close()
	monitor := survey.Best().Client
	plan, err := monitor.PlanRecovery(c.ctx)
	if err != nil {
		return err
	}
	dialogue := c.out
	if c.asJSON {
		dialogue = c.notes.out
	}
	fmt.Fprintln(dialogue, printableLines(plan))
	if !confirmed && !confirm(dialogue, answers) {
		return errors.New("nothing was changed; answer yes, or pass --yes, to recover")
	}
	result, err := monitor.Recover(c.ctx)
	if err != nil {
		return err
	}
	if c.asJSON {
		return c.json(map[string]string{"plan": plan, "result": result})
	}
	fmt.Fprintln(c.out, printableLines(result))
	return nil
}

func confirm(dialogue io.Writer, answers io.Reader) bool {
	fmt.Fprint(dialogue, "Go ahead? [y/N] ")
	input := bufio.NewScanner(answers)
	input.Scan()
	answer := strings.ToLower(strings.TrimSpace(input.Text()))
	return answer == "y" || answer == "yes"
}
