// Simulate plays a range of the simulator's schedules, or prints the trace of one.
//
//	go run ./failover/sim/simulate -count 1000000
//	go run ./failover/sim/simulate -seed 42
package main

import (
	"bufio"
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/picket-ha/picket/failover/sim"
)

func main() {
	seed := flag.Uint64("seed", 0, "print the trace of this one schedule")
	from := flag.Uint64("from", 1, "the first seed")
	count := flag.Uint64("count", 10000, "how many schedules to play")
	parallel := flag.Int("parallel", runtime.NumCPU(), "how many to play at once")
	first := flag.Bool("first", false, "stop at the first violation")
	limit := flag.Duration("for", 0, "stop after this long, if the schedules last longer")
	flag.Parse()
	// A schedule leaves only garbage, so the default would collect all the time.
	debug.SetGCPercent(2000)

	var passed bool
	if *seed != 0 {
		passed = trace(*seed)
	} else {
		s := &survey{next: *from, end: *from + *count, first: *first, failed: map[string][]uint64{}}
		if *limit > 0 {
			time.AfterFunc(*limit, s.stop)
		}
		passed = s.play(max(*parallel, 1))
	}
	if !passed {
		os.Exit(1)
	}
}

func trace(seed uint64) bool {
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	violation := sim.Run(seed, out).Violation
	if violation != nil {
		fmt.Fprintln(out, violation)
	}
	return violation == nil
}

type survey struct {
	mu        sync.Mutex
	next, end uint64
	first     bool
	played    int
	total     sim.Result
	// failed lists the seeds by the check that they broke.
	failed map[string][]uint64
}

func (s *survey) play(parallel int) bool {
	began := time.Now()
	var workers sync.WaitGroup
	for range parallel {
		workers.Go(func() {
			for seed, ok := s.take(); ok; seed, ok = s.take() {
				s.note(seed, sim.Run(seed, nil))
			}
		})
	}
	workers.Wait()
	for _, check := range slices.Sorted(maps.Keys(s.failed)) {
		seeds := slices.Sorted(slices.Values(s.failed[check]))
		fmt.Printf("FAIL %s: %d schedules, seeds %v\n", check, len(seeds), seeds[:min(len(seeds), 10)])
	}
	fmt.Printf("%d schedules, %d epochs, %d steps and %v of simulated time in %v\n",
		s.played, s.total.Epochs, s.total.Steps, s.total.Simulated.Round(time.Second), time.Since(began).Round(time.Millisecond))
	return len(s.failed) == 0
}

func (s *survey) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end = 0
}

func (s *survey) take() (seed uint64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next++
	return s.next - 1, s.next <= s.end && (!s.first || len(s.failed) == 0)
}

func (s *survey) note(seed uint64, r sim.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.played++
	s.total.Steps += r.Steps
	s.total.Epochs += r.Epochs
	s.total.Simulated += r.Simulated
	if r.Violation != nil {
		s.failed[r.Violation.Check] = append(s.failed[r.Violation.Check], seed)
	}
}
