// Bench measures Picket and real Sentinel side by side, from the same config text.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/sandbox"
)

func main() {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	var p plan
	rowList := flag.String("rows", strings.Join(names, ","), "the rows to measure")
	kindList := flag.String("kinds", "picket,sentinel", "the monitors to measure")
	flag.IntVar(&p.runs, "runs", 20, "runs of each speed row")
	flag.IntVar(&p.fewRuns, "few-runs", 3, "runs of each loss row, and of Sentinel's slowest rows")
	flag.IntVar(&p.parallel, "parallel", 12, "runs at once, of those that only wait for timers")
	flag.IntVar(&p.fleetRuns, "fleet-runs", 1, "runs of each fleet row")
	partList := flag.String("parts", strings.Join(partNames(), ","), "what the fleet rows measure")
	flag.DurationVar(&p.idle, "idle", 10*time.Second, "how long an idle fleet is watched")
	flag.IntVar(&p.lookups, "lookups", 100_000, "lookups in a plain flood; the other floods are in proportion")
	flag.DurationVar(&p.patience, "patience", time.Minute, "how long a fleet gets to be ready, or to replace its masters")
	flag.DurationVar(&p.calm, "calm", 30*time.Second, "the length of the calm row")
	flag.DurationVar(&p.soak, "soak", time.Minute, "the length of the soak row")
	flag.DurationVar(&p.syncDelay, "fsync", 20*time.Millisecond, "how long a slow disk takes to sync")
	flag.Parse()
	p.parts = strings.Split(*partList, ",")

	err := p.choose(strings.Split(*rowList, ","), strings.Split(*kindList, ","))
	if err == nil {
		err = bench(p)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (p *plan) choose(rowNames, kindNames []string) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if min(p.runs, p.fewRuns, p.fleetRuns, p.parallel) < 1 {
		return errors.New("-runs, -few-runs, -fleet-runs and -parallel must be at least 1")
	}
	if min(p.idle, p.patience, p.calm, p.soak) < time.Second || p.lookups < 10_000 {
		return errors.New("-idle, -patience, -calm and -soak must be at least 1s, and -lookups 10000")
	}
	for _, name := range p.parts {
		if !slices.Contains(partNames(), name) {
			return fmt.Errorf("unknown part %q: -h lists them", name)
		}
	}
	for _, name := range kindNames {
		kind := harness.Kind(name)
		if kind != harness.Picket && kind != harness.Sentinel {
			return fmt.Errorf("unknown kind %q: choose picket or sentinel", name)
		}
		p.kinds = append(p.kinds, kind)
	}
	for _, name := range rowNames {
		at := slices.IndexFunc(rows, func(r *row) bool { return r.name == name })
		switch {
		case at < 0:
			return fmt.Errorf("unknown row %q: -h lists them", name)
		case (rows[at].options.Hosts || rows[at].needsRoot) && os.Geteuid() != 0:
			fmt.Fprintf(os.Stderr, "Leaving out %s, which needs Linux and root.\n", name)
		default:
			p.rows = append(p.rows, rows[at])
		}
	}
	return nil
}

func bench(p plan) error {
	server, err := sandbox.FindServer()
	if err != nil {
		return err
	}
	version, err := exec.Command(server, "--version").Output()
	if err != nil {
		return err
	}
	fmt.Printf("Servers and Sentinel: %s\n", version)

	defer harness.Setup()()
	if slices.Contains(p.kinds, harness.Picket) {
		if err := harness.Run(func(t harness.T) { harness.Binary(t) }); err != nil {
			return err
		}
	}
	start := time.Now()
	results := p.execute()
	if err := report(os.Stdout, p.rows, results); err != nil {
		return err
	}
	fmt.Printf("\nTook %v.\n", time.Since(start).Round(time.Second))
	for _, r := range results {
		if r.err != nil {
			return errors.New("some runs failed; their logs are above")
		}
	}
	return nil
}
