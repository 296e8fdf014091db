package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
)

func newGroupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "group",
		Short: "Add, change or remove a group on every monitor",
		Long: "Each monitor has its own list of groups and its own settings. These commands go to all, and report each.\n" +
			"Monitors that watch nothing yet do not know one another: name them all with --monitor.",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("group takes add, set or remove") },
	}
	cmd.AddCommand(newGroupAddCommand(), newGroupSetCommand(), talking(&cobra.Command{
		Use:     "remove GROUP",
		Short:   "Stop watching a group; its nodes are left as they are",
		Example: "  picket group remove cache",
		Args:    cobra.ExactArgs(1),
	}, removeGroup))
	return cmd
}

func newGroupAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add NAME HOST:PORT [OPTION VALUE]...",
		Short:   "Watch a master and its replicas",
		Long:    "The options are those of SENTINEL SET. A monitor that already watches the group only takes the options.",
		Example: "  picket group add cache 192.0.2.7:6380 down-after-milliseconds 3000 --auth-pass-file /run/secrets/cache",
		Args:    cobra.MinimumNArgs(2),
	}
	quorum := cmd.Flags().Int("quorum", 0, "how many monitors must agree that the master is down (default a majority)")
	passwordFile := addNodePasswordFlag(cmd)
	return talking(cmd, func(c call) error {
		master, err := parseAddr("the master", c.args[1])
		if err != nil {
			return err
		}
		settings, err := readSettings(c.args[2:], *passwordFile)
		if err != nil {
			return err
		}
		survey, err := c.everyone()
		if err != nil {
			return err
		}
		defer survey.Close()
		if !cmd.Flags().Changed("quorum") {
			*quorum = len(survey.Members)/2 + 1
		}
		return c.report(tellEach(survey.Members, func(m *client.Member) (string, error) {
			return addGroup(c, m, master, *quorum, settings)
		}))
	})
}

func addGroup(c call, m *client.Member, master status.Addr, quorum int, settings []string) (result string, err error) {
	name := c.args[0]
	existing := m.Status.Group(name)
	switch {
	case existing == nil:
		result, err = fmt.Sprintf("added, with quorum %d", quorum), m.Client.Watch(c.ctx, name, master, quorum)
	case slices.ContainsFunc(existing.Nodes(), func(n status.Node) bool { return n.Addr == master }):
		result = fmt.Sprintf("already watched, with quorum %d", existing.Quorum)
	default:
		err = fmt.Errorf("it has a group of that name, whose master is %s", existing.Master.Addr)
	}
	if err != nil || len(settings) == 0 {
		return result, err
	}
	if err = m.Client.Set(c.ctx, name, settings); err != nil && existing == nil {
		// Half of the settings could be worse than no group.
		err = errors.Join(err, m.Client.Remove(c.ctx, name))
	}
	return result, err
}

func newGroupSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set GROUP [OPTION VALUE]...",
		Short:   "Change a group's settings",
		Long:    "The options are those of SENTINEL SET.",
		Example: "  picket group set cache quorum 2 down-after-milliseconds 3000\n  picket group set cache --auth-pass-file /run/secrets/cache",
		Args:    cobra.MinimumNArgs(1),
	}
	passwordFile := addNodePasswordFlag(cmd)
	return talking(cmd, func(c call) error {
		settings, err := readSettings(c.args[1:], *passwordFile)
		if err != nil {
			return err
		} else if len(settings) == 0 {
			return usagef("name an option and its value")
		}
		return tellWatchers(c, "set", func(monitor *client.Client) error { return monitor.Set(c.ctx, c.args[0], settings) })
	})
}

func removeGroup(c call) error {
	return tellWatchers(c, "removed", func(monitor *client.Client) error { return monitor.Remove(c.ctx, c.args[0]) })
}

func tellWatchers(c call, result string, tell func(*client.Client) error) error {
	survey, err := c.everyone()
	if err != nil {
		return err
	}
	defer survey.Close()
	if _, _, err := survey.Watcher(c.args[0]); err != nil {
		return err
	}
	return c.report(tellEach(survey.Members, func(m *client.Member) (string, error) {
		if m.Status.Group(c.args[0]) == nil {
			return "does not watch it", nil
		}
		return result, tell(m.Client)
	}))
}

func addNodePasswordFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("auth-pass-file", "", "set auth-pass, the nodes' password, from `FILE`")
}

func readSettings(words []string, passwordFile string) ([]string, error) {
	isPassword := func(word string) bool { return strings.EqualFold(word, "auth-pass") }
	if i := slices.IndexFunc(words, isPassword); i >= 0 && i+1 < len(words) && words[i+1] != "" {
		return nil, usagef("any user can read a command line, so give auth-pass with --auth-pass-file")
	}
	if passwordFile == "" {
		return words, nil
	}
	password, err := readPassword(passwordFile)
	if err != nil {
		return nil, usageError{err}
	}
	// It goes first: after an option that lacks its value it would be taken for one, and be quoted in the error.
	return append([]string{"auth-pass", password}, words...), nil
}
