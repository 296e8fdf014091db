// Picket keeps Redis and Valkey writable. It runs one monitor, or a command that inspects or steers monitors.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/sentinel/config"
)

func main() {
	os.Exit(execute(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// execute returns the exit status: 0, or 1 for any failure, as Sentinel does.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := dispatch(ctx, root, args)
	if err == nil {
		return 0
	}
	if _, ok := errors.AsType[*config.Error](err); ok {
		fmt.Fprintln(stderr, "*** FATAL CONFIG FILE ERROR ***")
	}
	fmt.Fprintln(stderr, "picket:", printableLines(err.Error()))
	return 1
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "picket FILE [--directive value...]...",
		Short: "Failover for Redis and Valkey, in place of Redis Sentinel",
		Long: "Picket runs one monitor from a sentinel.conf. Each --directive acts as a line added to the file,\n" +
			"and a - as the first or last argument reads more lines from standard input.",
		Example: "  picket /etc/redis/sentinel.conf\n" +
			"  picket sentinel.conf --port 26380 --sentinel announce-ip 192.0.2.7",
		DisableFlagsInUseLine: true,
		SilenceErrors:         true,
		SilenceUsage:          true,
		CompletionOptions:     cobra.CompletionOptions{DisableDefaultCmd: true},
		// Only the flags below get this far: see dispatch.
		Run: func(cmd *cobra.Command, _ []string) { printSentinelVersion(cmd.OutOrStdout()) },
	}
	root.Flags().BoolP("version", "v", false, "print the version in redis-sentinel's form")
	root.AddCommand(newCheckCommand(), newStatusCommand(), newAdoptCommand(), newForgetCommand(),
		newRecoverCommand(), newDemoCommand(), newVersionCommand())
	root.InitDefaultHelpCmd()
	root.InitDefaultHelpFlag()
	return root
}

// dispatch keeps a monitor's arguments from cobra, which would take a group named "status" for the command.
func dispatch(ctx context.Context, root *cobra.Command, args []string) error {
	if len(args) == 0 {
		root.PrintErrln(root.UsageString())
		return errors.New("name a config file or a command")
	}
	isCommand := slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == args[0] })
	if isCommand || slices.Contains([]string{"-h", "--help", "-v", "--version"}, args[0]) {
		root.SetArgs(args)
		return root.ExecuteContext(ctx)
	}
	root.SuggestionsMinimumDistance = 2
	if near := root.SuggestionsFor(args[0]); len(near) > 0 {
		if _, err := os.Stat(args[0]); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%q is neither a file nor a command; did you mean %s?", args[0], strings.Join(near, " or "))
		}
	}
	return runMonitor(ctx, args, root.InOrStdin())
}
