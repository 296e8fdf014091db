// Clients takes unmodified client libraries through a crash and a switchover, under Picket and under real Sentinel.
// It runs from the repository's root, after scripts/install-clients.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func main() {
	kinds := flag.String("kinds", "picket,sentinel", "the monitors to run under")
	verbose := flag.Bool("v", false, "print the errors that each client saw")
	flag.Parse()

	if err := run(strings.Split(*kinds, ","), *verbose); err != nil {
		fmt.Fprintln(os.Stderr, "clients:", err)
		os.Exit(1)
	}
}

func run(kindNames []string, verbose bool) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	trials, err := plan(kindNames)
	if err != nil {
		return err
	}
	if _, err := os.Stat(goProgram); err != nil {
		return fmt.Errorf("the clients are not installed; run make clients: %w", err)
	}
	defer harness.Setup()()
	if err := harness.Run(func(t harness.T) { harness.Binary(t) }); err != nil {
		return err
	}

	var failures []error
	for _, tr := range trials {
		start := time.Now()
		if err := harness.Run(tr.run); err != nil {
			failures = append(failures, fmt.Errorf("%v: %w", tr, err))
		}
		fmt.Fprintf(os.Stderr, "%v: took %v\n", tr, time.Since(start).Round(time.Second))
		if verbose {
			printErrors(os.Stderr, tr)
		}
	}
	report(os.Stdout, trials)
	return errors.Join(failures...)
}

func plan(kindNames []string) ([]*trial, error) {
	for _, name := range kindNames {
		if !slices.Contains([]harness.Kind{harness.Picket, harness.Sentinel}, harness.Kind(name)) {
			return nil, fmt.Errorf("unknown kind %q: choose picket or sentinel", name)
		}
	}
	var trials []*trial
	for _, passwords := range []bool{false, true} {
		for _, f := range []fault{crash, switchover} {
			for _, name := range kindNames {
				trials = append(trials, &trial{kind: harness.Kind(name), fault: f, passwords: passwords})
			}
		}
	}
	return trials, nil
}
