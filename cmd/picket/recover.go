package main

import (
	"bufio"
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

func newRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Rebuild a cluster whose majority is gone for good",
		Long: "Recover shows what a surviving monitor would do, asks, and then has it rebuild the cluster.\n" +
			"Use it only if the missing monitors will not come back: were they only cut off, two clusters would act.",
		Args: cobra.NoArgs,
	}
	connection := addConnectionFlags(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "go ahead without asking")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		monitor, _, err := connection.open()
		if err != nil {
			return err
		}
		defer monitor.Close()
		plan, err := monitor.PlanRecovery(cmd.Context())
		if err != nil {
			return err
		}
		cmd.Println(printableLines(plan))
		if !*yes && !confirm(cmd) {
			return errors.New("nothing was changed; answer yes, or pass --yes, to recover")
		}
		result, err := monitor.Recover(cmd.Context())
		if err != nil {
			return err
		}
		cmd.Println(printableLines(result))
		return nil
	}
	return cmd
}

func confirm(cmd *cobra.Command) bool {
	cmd.Print("Go ahead? [y/N] ")
	input := bufio.NewScanner(cmd.InOrStdin())
	input.Scan()
	answer := strings.ToLower(strings.TrimSpace(input.Text()))
	return answer == "y" || answer == "yes"
}
