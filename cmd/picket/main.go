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

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/sentinel/config"
)

func main() {
	os.Exit(execute(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// The exit statuses. A monitor exits with 0 or 1 only, as Sentinel does.
const (
	exitFailed    = 1
	exitUsage     = 2
	exitNoMonitor = 3
)

// usageError is a mistake in a command's arguments.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// execute returns the exit status.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd() // it keeps the output that is set by now
	err := dispatch(ctx, root, args)
	if err == nil {
		return 0
	}
	if _, ok := errors.AsType[*config.Error](err); ok {
		fmt.Fprintln(stderr, "*** FATAL CONFIG FILE ERROR ***")
	}
	fmt.Fprintln(stderr, "picket:", printableLines(err.Error()))
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	} else if errors.Is(err, client.ErrNoMonitor) {
		return exitNoMonitor
	}
	return exitFailed
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "picket FILE [--directive value...]...",
		Short: "Failover for Redis and Valkey, in place of Redis Sentinel",
		Long: "Picket runs one monitor from a sentinel.conf. Each --directive acts as a line added to the file,\n" +
			"and a - as the first or last argument reads more lines from standard input.",
		Example: "  picket /etc/redis/sentinel.conf\n" +
			"  picket sentinel.conf --port 26380 --sentinel announce-ip 192.0.2.7\n" +
			"  picket status --monitor 192.0.2.7:26379",
		DisableFlagsInUseLine: true,
		SilenceErrors:         true,
		SilenceUsage:          true,
		// Only the flags below get this far: see dispatch.
		Run: func(cmd *cobra.Command, _ []string) { printSentinelVersion(cmd.OutOrStdout()) },
	}
	root.Flags().BoolP("version", "v", false, "print the version in redis-sentinel's form")
	addSection(root, "Look", newStatusCommand(), newDoctorCommand(), newEventsCommand(), newHistoryCommand(),
		newExplainCommand(), newWhomCommand())
	addSection(root, "Steer", newSwitchoverCommand(), newDrainCommand(), newUndrainCommand(), newPauseCommand(),
		newResumeCommand(), newGroupCommand(), newShardCommand())
	addSection(root, "Repair", newAdoptCommand(), newForgetCommand(), newRecoverCommand())
	root.AddCommand(newProxyCommand(), newCheckCommand(), newDemoCommand(), newVersionCommand())
	root.InitDefaultHelpCmd()
	root.InitDefaultHelpFlag()
	return root
}

func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// runCommand tells a mistake in the arguments, which cobra finds before it runs anything, from a failure.
func runCommand(ctx context.Context, root *cobra.Command, args []string) error {
	accepted := false
	root.PersistentPreRun = func(*cobra.Command, []string) { accepted = true }
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && cmd.Name() == "whom" {
		// With no arguments at all, the server would start writable.
		cmd.Println(parking.arguments())
	}
	if err != nil && !accepted {
		return usagef("%w\nUsage: %s", err, cmd.UseLine())
	}
	return err
}

// dispatch keeps a monitor's arguments from cobra, which would take a group named "status" for the command.
func dispatch(ctx context.Context, root *cobra.Command, args []string) error {
	if len(args) == 0 {
		root.PrintErrln(root.UsageString())
		return errors.New("name a config file or a command")
	}
	isCommand := slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == args[0] })
	if isCommand || slices.Contains([]string{"-h", "--help", "-v", "--version", cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}, args[0]) {
		return runCommand(ctx, root, args)
	}
	root.SuggestionsMinimumDistance = 2
	if near := root.SuggestionsFor(args[0]); len(near) > 0 {
		if _, err := os.Stat(args[0]); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%q is neither a file nor a command; did you mean %s?", args[0], strings.Join(near, " or "))
		}
	}
	return runMonitor(ctx, args, root.InOrStdin())
}
