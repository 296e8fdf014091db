// Shards measures a sharded proxy: a rebalance through kills, its speed, and throughput beside twemproxy.
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/picket-ha/picket/integration/growth"
	"github.com/picket-ha/picket/integration/harness"
)

var (
	keys     = flag.Int("keys", 1_000_000, "keys in a pool that is rebalanced")
	runs     = flag.Int("runs", 3, "runs of each throughput figure")
	replicas = flag.Int("replicas", 1, "replicas of each master during the timed move")
	expire   = flag.Bool("expire", false, "give the keys of the timed move an expiry")
	load     = flag.Int("load", 1000, "clients' requests a second during the timed move")
)

var rows = map[string]func(harness.T){
	"grow-ketama": func(t harness.T) { grow(t, "ketama", 0) },
	"grow-slots":  func(t harness.T) { grow(t, "slots", 3) },
	"move":        move,
	"throughput":  throughput,
}

func main() {
	names := flag.String("rows", "grow-ketama,grow-slots,move,throughput", "the rows to measure")
	flag.Parse()
	cleanup := harness.Setup()
	err := measure(strings.Split(*names, ","))
	if cleanup(); err != nil {
		fmt.Fprintln(os.Stderr, "shards:", err)
		os.Exit(1)
	}
}

func measure(names []string) error {
	for _, name := range names {
		if rows[name] == nil {
			return fmt.Errorf("unknown row %q: -h lists them", name)
		}
		start := time.Now()
		fmt.Println(name)
		if err := harness.Run(rows[name]); err != nil {
			return err
		}
		fmt.Printf("  took %v\n", time.Since(start).Round(time.Second))
	}
	return nil
}

// grow kills the master of a source or of the target, a proxy and the mover.
func grow(t harness.T, distribution string, victim int) {
	result := growth.Trial{
		Distribution: distribution, Keys: *keys, Counters: *keys / 20, Nodes: 3, Rate: *keys / 60, Step: *keys / 50, Victims: []int{victim},
	}.Run(t)
	fmt.Printf("  %d keys intact, %.1f%% of them moved; %d acknowledged commands and %d of unknown fate are linearizable\n",
		*keys, 100*result.Share, result.Acknowledged, result.Unknown)
}
