// Package harness runs real servers under Picket or real Sentinel, from the same config text,
// and gives tests and benchmarks the means to break them and to see what follows.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestCrash(t *testing.T) {
//		c := harness.New(t, harness.Options{})
//		old := c.Master()
//		old.Kill()
//		c.WaitFailover(old)
//	}
//
// The environment chooses what runs:
//
//	PICKET_SERVER_DIR  the directory of redis-server or valkey-server; the default is PATH
//	PICKET_BINARY      a picket binary to use instead of building one
//	PICKET_TEST_KIND   "sentinel" runs real Sentinel wherever a test names no kind
//
// Methods that return no error fail the test, so they belong on the test's goroutine.
package harness

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

// T is the part of testing.T that the harness needs. Run provides one outside tests.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Patience bounds every wait. It is generous because tests share a small, busy machine.
const Patience = 60 * time.Second

const pollInterval = 20 * time.Millisecond

// Eventually waits until check returns nil, and fails with its last error if that takes too long.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		time.Sleep(pollInterval)
	}
}

// Consistently fails if check returns an error at any time in the period.
func Consistently(t T, period time.Duration, what string, check func() error) {
	t.Helper()
	for start := time.Now(); time.Since(start) < period; time.Sleep(pollInterval) {
		if err := check(); err != nil {
			t.Fatalf("expected %s, but after %v: %v", what, time.Since(start).Round(time.Millisecond), err)
		}
	}
}

// Check fails the test if err is not nil.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Run calls f as the testing package would, and then its cleanups.
// If f fails, the error holds its failures and all that it logged.
func Run(f func(T)) error {
	r := new(runner)
	await(func() { f(r) })
	for _, cleanup := range slices.Backward(r.cleanups) {
		await(cleanup)
	}
	if !r.Failed() {
		return nil
	}
	return errors.Join(r.lines...)
}

// await gives f a goroutine of its own for Fatalf to end.
func await(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

type runner struct {
	mu       sync.Mutex
	lines    []error
	failed   bool
	cleanups []func()
}

func (r *runner) Helper() {}

func (r *runner) Logf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, fmt.Errorf(format, args...))
}

func (r *runner) Errorf(format string, args ...any) {
	r.Logf(format, args...)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed = true
}

func (r *runner) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

func (r *runner) Failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failed
}

func (r *runner) Cleanup(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, f)
}
