package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/proxy/config"
	"github.com/picket-ha/picket/proxy/rebalance"
	"github.com/picket-ha/picket/proxy/shard"
)

func newShardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shard",
		Short: "Inspect and rebalance a proxy's shards",
		Long:  "Each of these reads the proxy's file, for the pool's monitors, servers and credentials.",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("name one of where, report, rebalance and forget") },
	}
	cmd.AddCommand(newShardWhereCommand(), newShardReportCommand(), newShardRebalanceCommand(), newShardForgetCommand())
	return cmd
}

// poolCall is one run of a command on one pool of a proxy's file.
type poolCall struct {
	printer
	notes  printer
	ctx    context.Context
	args   []string
	asJSON bool
	pool   *config.Pool
	// monitors has none if the servers are fixed.
	monitors *rebalance.Monitors
}

// onPool gives a command the flags that choose a pool, and run as its body.
func onPool(cmd *cobra.Command, run func(poolCall) error) *cobra.Command {
	flags := cmd.Flags()
	file := flags.StringP("config", "c", "", "the proxy's `FILE` (default $PICKET_PROXY_FILE)")
	name := flags.StringP("pool", "p", "", "the pool's `NAME`, if the file has several")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		pool, err := loadPool(cmp.Or(*file, os.Getenv("PICKET_PROXY_FILE")), *name)
		if err != nil {
			return err
		}
		silenceRedis()
		monitors := rebalance.NewMonitors(pool)
		defer monitors.Close()
		return run(poolCall{newPrinter(cmd.OutOrStdout()), newPrinter(cmd.ErrOrStderr()), cmd.Context(), args, *asJSON, pool, monitors})
	}
	return cmd
}

func loadPool(file, name string) (*config.Pool, error) {
	if file == "" {
		return nil, usagef("name the proxy's file with --config, or in $PICKET_PROXY_FILE")
	}
	pools, err := config.Load(file)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, pool := range pools {
		if pool.Name == name || name == "" && len(pools) == 1 {
			return pool, nil
		}
		names = append(names, pool.Name)
	}
	return nil, usagef("choose one of the file's pools with --pool: %s", few(names))
}

// plan returns the placement that the pool's proxies serve by.
func (c poolCall) plan() (rebalance.Plan, error) {
	file := rebalance.Settled(c.pool.Placement)
	if !c.pool.Supervised() {
		return file, nil
	}
	plan, err := c.monitors.Plan(c.ctx)
	if err == nil && plan.Round == 0 || errors.Is(err, rebalance.ErrSentinel) {
		return file, nil
	}
	if err == nil && !plan.To.Equal(c.pool.Placement) {
		c.notes.line("The file says %s. The monitors say %s, and they outrank it.", c.pool.Placement, plan.To)
	}
	return plan, err
}

// locate returns the address of a shard's master.
func (c poolCall) locate(ctx context.Context, name string) (string, error) {
	if c.pool.Supervised() {
		return c.monitors.Master(ctx, name)
	}
	return c.pool.Servers[slices.Index(c.pool.Placement.Names(), name)].Addr(), nil
}

func (c poolCall) needMonitors() error {
	if !c.pool.Supervised() {
		return fmt.Errorf("the pool %s has no sentinels, and only a supervised pool has a stored placement", c.pool.Name)
	}
	return nil
}

func newShardWhereCommand() *cobra.Command {
	return onPool(&cobra.Command{
		Use:     "where KEY...",
		Short:   "Say which shard holds a key",
		Example: "  picket shard where -c proxy.yml user:42",
		Args:    cobra.MinimumNArgs(1),
	}, shardWhere)
}

type whereabouts struct {
	Key    string `json:"key"`
	Shard  string `json:"shard"`
	Master string `json:"master"`
	Slot   *int   `json:"slot,omitempty"`
	// From is where the key may still be during a move.
	From string `json:"moving_from,omitempty"`
}

func shardWhere(c poolCall) error {
	plan, err := c.plan()
	if err != nil {
		return err
	}
	if !plan.Underway() {
		plan.To = plan.From
	}
	if plan.To.Distribution == shard.Random {
		return errors.New("with distribution random, a key may be on any shard")
	}
	route := plan.Route()
	var found []whereabouts
	groups, rows := plan.Groups(), c.table("")
	for _, key := range c.args {
		w := whereabouts{Key: key, Shard: groups[route.Target([]byte(key))]}
		if w.Master, err = c.locate(c.ctx, w.Shard); err != nil {
			return err
		}
		row := []any{w.Key, w.Shard, w.Master}
		if plan.To.Distribution == shard.Slots {
			w.Slot = new(shard.Slot([]byte(key)))
			row = append(row, fmt.Sprint("slot ", *w.Slot))
		}
		if source := groups[route.Source([]byte(key))]; source != w.Shard {
			w.From, row = source, append(row, "moving from "+source)
		}
		found = append(found, w)
		rows.row(row...)
	}
	if c.asJSON {
		return c.json(found)
	}
	rows.flush()
	return nil
}

func newShardForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget PROXY... | --silent",
		Short: "Drop dead proxies, so that a rebalance no longer waits for them",
		Long: "Forget takes names as picket shard report shows them, and refuses a proxy that answers within 2 s.\n" +
			"Make sure that the process has ended: one that is only frozen or cut off would write keys where they no longer are.",
		Example: "  picket shard forget -c proxy.yml web1/0.0.0.0:22121/k3x7qa",
	}
	silent := cmd.Flags().Bool("silent", false, "drop every proxy that does not answer")
	return onPool(cmd, func(c poolCall) error {
		if *silent == (len(c.args) > 0) {
			return usagef("give either the proxies' names or --silent")
		}
		if err := c.needMonitors(); err != nil {
			return err
		}
		forgotten, err := (&rebalance.Mover{Pool: c.pool, Monitors: c.monitors}).Forget(c.ctx, c.args...)
		if err != nil {
			return err
		}
		if c.asJSON {
			return c.json(map[string][]string{"forgotten": forgotten})
		}
		c.line("Forgot %s.", cmp.Or(few(forgotten), "no proxy"))
		return nil
	})
}
