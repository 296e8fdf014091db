// Chaos breaks real servers and monitors at random, in network namespaces of its own, and checks the promises.
//
// It works in rounds. Each starts writers, injects a few faults, heals them all, demands that the
// group converge, and compares what the master holds with what the writers were told.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

type settings struct {
	duration  time.Duration
	seed      uint64
	kind      harness.Kind
	confirmed int
	downAfter time.Duration
}

func main() {
	var s settings
	flag.DurationVar(&s.duration, "duration", 2*time.Minute, "how long to go on starting rounds")
	flag.Uint64Var(&s.seed, "seed", rand.Uint64N(1e6), "chooses the faults; timing still differs from run to run")
	flag.StringVar((*string)(&s.kind), "kind", string(harness.Picket), "the monitors: picket or sentinel")
	flag.IntVar(&s.confirmed, "confirmed-replicas", 1, "picket-confirmed-replicas and the proxies' confirm, 0 or 1; with 1 no confirmed write may be lost")
	flag.DurationVar(&s.downAfter, "down-after", 3*time.Second, "down-after-milliseconds")
	flag.Parse()

	err := s.validate()
	if err == nil {
		err = chaos(s)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func (s settings) validate() error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case s.kind != harness.Picket && s.kind != harness.Sentinel:
		return fmt.Errorf("unknown kind %q: choose picket or sentinel", s.kind)
	case s.confirmed != 0 && s.confirmed != 1:
		return errors.New("-confirmed-replicas must be 0 or 1")
	case s.duration <= 0:
		return errors.New("-duration must be positive")
	case s.downAfter < 100*time.Millisecond || s.downAfter > 20*time.Second:
		return errors.New("-down-after must be between 100ms and 20s")
	}
	return nil
}

func chaos(s settings) error {
	defer harness.Setup()()
	logs, err := os.MkdirTemp("", "picket-chaos-")
	if err != nil {
		return err
	}
	fmt.Printf("Chaos for %v with %s, seed %d.\n", s.duration, s.kind, s.seed)
	totals := newTotals()
	err = harness.Run(func(t harness.T) { newRun(terse{t}, s, totals, logs).play() })
	totals.print(os.Stdout)
	if err != nil {
		return fmt.Errorf("seed %d failed, and its logs are in %s:\n%w", s.seed, logs, err)
	}
	fmt.Println("\nNo violation.")
	return os.RemoveAll(logs)
}

// terse drops the ends of the logs that the harness adds to a failure, as they are kept whole.
type terse struct{ harness.T }

func (terse) Logf(string, ...any) {}
