package main

import (
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/sentinel/acl"
	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/certs"
	"github.com/picket-ha/picket/sentinel/config"
	"github.com/picket-ha/picket/sentinel/process"
)

func newCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE [--directive value...]...",
		Short: "Check a configuration, and show what a monitor would start with",
		Long: "Check reads the configuration, its users, its certificates and any saved state as a start does.\n" +
			"It writes nothing and opens no port, so it is safe beside a running monitor.",
		Example:               "  picket check /etc/picket/sentinel.conf",
		Args:                  cobra.MinimumNArgs(1),
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "-h" || args[0] == "--help" {
				return cmd.Help()
			}
			if isProxyFile(args[0]) {
				return checkProxyFile(newPrinter(cmd.OutOrStdout()), args)
			}
			store, _, err := load(args, cmd.InOrStdin())
			if err != nil {
				return err
			}
			printConfig(newPrinter(cmd.OutOrStdout()), store)
			return nil
		},
	}
}

// load reads and checks all that a monitor is started with. There are no certificates unless TLS is on.
func load(args []string, stdin io.Reader) (*config.Store, *certs.Certs, error) {
	store, err := config.Load(args, stdin)
	if err != nil {
		return nil, nil, err
	}
	c := &store.Config
	if err := checkAccess(c); err != nil {
		return nil, nil, err
	}
	if err := process.CheckEndpoints(process.MonitorEndpoints(c)); err != nil {
		return nil, nil, err
	}
	if c.Network.TLSPort == 0 && !c.TLS.Replication {
		return store, nil, nil
	}
	certificates, err := certs.Load(c.TLS)
	return store, certificates, err
}

// checkAccess tries the users and the renamed commands on a server that never listens.
func checkAccess(c *config.Config) error {
	users, err := c.NewUsers(api.Commands())
	if err != nil {
		return err
	}
	server, err := api.New(api.Options{Users: users, Renamed: c.Access.Renamed})
	if err != nil {
		return err
	}
	server.Close()
	return nil
}

// warningsOf adds the lines that are valid, and do not do what their author would expect.
func warningsOf(store *config.Store) []string {
	c, warnings := &store.Config, slices.Clone(store.Warnings)
	if users, err := c.NewUsers(api.Commands()); err == nil && c.Access.RequirePass != "" && users.Default().Line()[1] == "on" {
		if _, ok := users.Authenticate(acl.DefaultName, c.Access.RequirePass); !ok {
			warnings = append(warnings, `requirepass has no effect: a "user default" line sets other passwords, which stay valid. Delete that line`)
		}
	}
	if c.AnnouncedPort() == 0 {
		warnings = append(warnings, "Other monitors cannot reach this one, as it announces port 0. With tls-port, set tls-replication yes")
	}
	return warnings
}

func printConfig(p printer, store *config.Store) {
	c := &store.Config
	for _, warning := range warningsOf(store) {
		p.line("Warning: %s", warning)
	}
	p.line("The configuration is valid.")
	rewritten := "left alone"
	if store.Rewrites() {
		rewritten = "rewritten"
	}
	p.line("Port %d, TLS port %d. State is kept in %s, and the config file is %s.",
		c.Network.Port, c.Network.TLSPort, c.StateDir(), rewritten)
	if len(c.Groups) == 0 {
		p.line("No group is watched until a SENTINEL MONITOR command arrives.")
		return
	}
	t := p.table("", "GROUP", "MASTER", "EPOCH", "QUORUM", "DOWN-AFTER", "FAILOVER-TIMEOUT", "REPLICAS", "PEERS")
	for _, g := range c.Groups {
		t.row(g.Name, g.Master, g.ConfigEpoch, g.Quorum, g.DownAfter, g.FailoverTimeout, len(g.Replicas), len(g.Peers))
	}
	t.flush()
}
