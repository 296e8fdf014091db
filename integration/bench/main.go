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
	flag.Parse()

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
	if min(p.runs, p.fewRuns, p.parallel) < 1 {
		return errors.New("-runs, -few-runs and -parallel must be at least 1")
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
		case rows[at].options.Hosts && os.Geteuid() != 0:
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
