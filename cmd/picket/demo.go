package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/demo"
)

func newDemoCommand() *cobra.Command {
	var options demo.Options
	command := &cobra.Command{
		Use:   "demo",
		Short: "Watch a failover on this machine",
		Long: "Starts a master, two replicas, three monitors and a proxy on loopback, kills the master under two writers,\n" +
			"shows what happened and cleans up. It needs redis-server or valkey-server on PATH.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if options.Picket, err = os.Executable(); err != nil {
				return err
			}
			// With SIGPIPE caught, a closed terminal or pipe does not end the demo before it has cleaned up.
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			return demo.Run(ctx, command.OutOrStdout(), options)
		},
	}
	command.Flags().BoolVar(&options.Keep, "keep", false, "leave the cluster up to play with, until Ctrl-C")
	return command
}
