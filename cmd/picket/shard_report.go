package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/words"
	"github.com/picket-ha/picket/proxy/rebalance"
)

func newShardReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show each shard's load, the skew and the hottest keys",
		Long: "Report measures each shard's master. Skew is the largest figure over the mean, so 1.00 is even.\n" +
			"Hot keys come from a sample of at most 5,000 commands a shard, taken with MONITOR.",
		Example: "  picket shard report -c proxy.yml",
		Args:    cobra.NoArgs,
	}
	period := cmd.Flags().Duration("period", time.Second, "how long to measure")
	hottest := cmd.Flags().Int("hot", 10, "how many hot keys to list; 0 takes no sample")
	return onPool(cmd, func(c poolCall) error {
		if *period <= 0 || *hottest < 0 {
			return usagef("--period must be above 0, and --hot at least 0")
		}
		return shardReport(c, *period, *hottest)
	})
}

type loadReport struct {
	Plan   rebalance.Plan     `json:"plan"`
	Shards []rebalance.Load   `json:"shards"`
	Skew   map[string]float64 `json:"skew"`
}

var loadColumns = []struct {
	name   string
	value  func(rebalance.Load) float64
	format func(float64) string
}{
	{"keys", func(l rebalance.Load) float64 { return float64(l.Keys) }, func(n float64) string { return humanize.Comma(int64(n)) }},
	{"memory", func(l rebalance.Load) float64 { return float64(l.Memory) }, func(n float64) string { return humanize.IBytes(uint64(n)) }},
	{"cpu", func(l rebalance.Load) float64 { return l.CPU }, func(n float64) string { return fmt.Sprintf("%.1f%%", 100*n) }},
	{"traffic", func(l rebalance.Load) float64 { return l.Traffic }, func(n float64) string { return humanize.IBytes(uint64(n)) + "/s" }},
	{"requests", func(l rebalance.Load) float64 { return l.Requests }, func(n float64) string { return humanize.Comma(int64(n)) + "/s" }},
}

func shardReport(c poolCall, period time.Duration, hottest int) error {
	plan, err := c.plan()
	if err != nil {
		return err
	}
	report := loadReport{plan, rebalance.Measure(c.ctx, c.pool, c.locate, plan.Groups(), period, hottest), map[string]float64{}}
	// Every server that answered uses some memory.
	measured := slices.DeleteFunc(slices.Clone(report.Shards), func(l rebalance.Load) bool { return l.Memory == 0 })
	for _, column := range loadColumns {
		var largest, sum float64
		for _, load := range measured {
			largest, sum = max(largest, column.value(load)), sum+column.value(load)
		}
		if report.Skew[column.name] = 1; sum > 0 {
			report.Skew[column.name] = largest * float64(len(measured)) / sum
		}
	}
	if c.asJSON {
		err = c.json(report)
	} else {
		c.printPlan(plan)
		c.printLoads(measured, report.Skew)
		c.printHottest(measured, hottest)
	}
	for _, load := range report.Shards {
		if load.Problem != "" {
			err = errors.Join(err, errors.New(load.Problem))
		}
	}
	return err
}

func (p printer) printPlan(plan rebalance.Plan) {
	if p.line("Placement: %s", plan.From); plan.Phase != rebalance.Stable {
		p.line("Rebalance: to %s, in phase %s", plan.To, uneasy(string(plan.Phase)))
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Proxies)) {
		if slices.Contains(plan.Behind(), name) {
			p.line("Proxy:     %s %s", name, bad("has not taken this up"))
		} else {
			p.line("Proxy:     %s", name)
		}
	}
	p.line("")
}

func (p printer) printLoads(loads []rebalance.Load, skew map[string]float64) {
	rows := p.table("", "SHARD", "KEYS", "MEMORY", "CPU", "TRAFFIC", "REQUESTS")
	for _, load := range loads {
		row := []any{load.Shard}
		for _, column := range loadColumns {
			row = append(row, column.format(column.value(load)))
		}
		rows.row(row...)
	}
	row := []any{"skew"}
	for _, column := range loadColumns {
		row = append(row, fmt.Sprintf("%.2f", skew[column.name]))
	}
	rows.row(row...)
	rows.flush()
}

func (p printer) printHottest(loads []rebalance.Load, limit int) {
	type hot struct {
		rebalance.HotKey
		shard string
		rate  float64
	}
	var keys []hot
	for _, load := range loads {
		for _, key := range load.Hottest {
			keys = append(keys, hot{key, load.Shard, key.Share * load.Requests})
		}
	}
	if len(keys) == 0 {
		return
	}
	slices.SortStableFunc(keys, func(a, b hot) int { return cmp.Compare(b.rate, a.rate) })
	p.line("")
	rows := p.table("", "HOT KEY", "DB", "SHARD", "SHARE", "REQUESTS")
	for _, key := range keys[:min(limit, len(keys))] {
		rows.row(fmt.Sprintf("%.80s", words.Quote(key.Key)), key.DB, key.shard, fmt.Sprintf("%.1f%%", 100*key.Share), humanize.Comma(int64(key.rate))+"/s")
	}
	rows.flush()
}
