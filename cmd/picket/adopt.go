package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/status"
)

func newAdoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt GROUP HOST:PORT",
		Short: "Let a node that holds unknown data into a group",
		Long: "Picket leaves a node alone if it holds data from outside the group.\n" +
			"Adopt makes it a replica, and the master's data replaces its own.",
		Args: cobra.ExactArgs(2),
	}
	connection := addConnectionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		node, err := status.ParseAddr(args[1])
		if err != nil {
			return fmt.Errorf("the node must be HOST:PORT: %w", err)
		}
		monitor, _, err := connection.open()
		if err != nil {
			return err
		}
		defer monitor.Close()
		if err := monitor.Adopt(cmd.Context(), args[0], node); err != nil {
			return err
		}
		cmd.Printf("%s is adopted into %s.\n", node, args[0])
		return nil
	}
	return cmd
}
