// Package sim runs the real failover code of several monitors against modelled servers, links and
// an abstract Raft log, and checks Picket's promises at every step. It has one goroutine and one
// source of randomness, so a seed replays a run.
//
//	world.go, network.go         time, and connections that can be cut or slowed
//	redis.go, replication.go     a Redis server
//	monitor.go, connection.go    a monitor's process, around its failover.Supervisor
//	cluster.go, log.go           liveness, gossip and commits
//	fault.go, schedule.go        what can go wrong, and the random runs
//	script.go                    runs that are written by hand
//	ledger.go, promises.go       the writers, and the checks with their preconditions
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/picket-ha/picket/failover"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
	// never is later than the end of any run.
	never = 1000 * time.Hour
	// ampleBacklog holds all that a run writes.
	ampleBacklog = 1 << 20
)

// Violation is a broken promise.
type Violation struct {
	Check, Detail string
	At            time.Duration
}

func (v *Violation) Error() string {
	return fmt.Sprintf("%s, at %.4f s: %s", v.Check, v.At.Seconds(), v.Detail)
}

// setup describes a deployment. The first server starts as the master.
type setup struct {
	monitors, firstLeader int
	priorities            []int
	settings              failover.Settings
	// old stands for Redis 6.2, and diskless for replicas that flush before a transfer is complete.
	old, aof, diskless bool
	backlog            int64
	// writableReplicas stands for replica-read-only no.
	writableReplicas bool
	// erratic makes gossip and commits late or lost now and then.
	erratic bool
}

func defaultSetup() setup {
	return setup{
		monitors: 3, priorities: []int{100, 100, 100}, backlog: ampleBacklog,
		settings: failover.Settings{
			Quorum: 2, DownAfter: time.Second, FailoverTimeout: 10 * time.Second, ParallelSyncs: 1,
			Safety:     failover.Safety{CrashFailover: true, Fencing: true},
			PingPeriod: time.Second, InfoPeriod: time.Second, HelloPeriod: 2 * time.Second,
		},
	}
}

type world struct {
	setup
	network
	cluster
	ledger
	promises

	now    time.Duration
	random *rand.Rand
	agenda []event
	serial uint64

	servers  []*server
	watchers []*monitor
	// tripwire, if set, is called before a monitor carries out an order or a commit.
	tripwire func(*monitor, failover.Action)

	out       io.Writer
	verbose   bool
	names     int
	steps     int
	violation *Violation
}

type event struct {
	at     time.Duration
	serial uint64
	run    func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.serial < other.serial
}

// start boots the servers and the monitors, and runs until a failover could take place.
func (w *world) start() {
	for i, priority := range w.priorities {
		w.servers = append(w.servers, w.newServer(i, priority))
	}
	for i := range w.monitors {
		w.watchers = append(w.watchers, w.newMonitor(i))
	}
	w.bootServers()
	w.leader = w.watchers[w.firstLeader]
	for _, m := range w.watchers {
		m.start()
	}
	w.rewire()
	if !w.runUntil(w.ready, 20*ms, 10*time.Second) {
		w.fail("start", "the monitors never became ready")
	}
	w.hireWriters()
}

// run lets time pass.
func (w *world) run(d time.Duration) {
	end := w.now + d
	for w.violation == nil {
		at, due := never, (*monitor)(nil)
		if len(w.agenda) > 0 {
			at = w.agenda[0].at
		}
		for _, m := range w.watchers {
			if m.wakeAt < at && m.running() {
				at, due = m.wakeAt, m
			}
		}
		if at > end {
			w.now = end
			return
		}
		w.now = max(w.now, at)
		if due != nil {
			due.input(func(*failover.Supervisor) {})
		} else {
			w.pop()()
		}
	}
}

func (w *world) runUntil(done func() bool, period, limit time.Duration) bool {
	for end := w.now + limit; w.violation == nil && w.now < end; {
		if w.run(period); done() {
			return true
		}
	}
	return false
}

// after and pop keep a binary heap. With container/heap, boxing each event slows a run down.
func (w *world) after(d time.Duration, run func()) {
	w.serial++
	w.agenda = append(w.agenda, event{w.now + d, w.serial, run})
	for h, i := w.agenda, len(w.agenda)-1; i > 0 && h[i].before(&h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (w *world) pop() func() {
	run, last := w.agenda[0].run, len(w.agenda)-1
	w.agenda[0], w.agenda = w.agenda[last], w.agenda[:last]
	for h, i := w.agenda, 0; ; {
		child := 2*i + 1
		if child+1 < last && h[child+1].before(&h[child]) {
			child++
		}
		if child >= last || !h[child].before(&h[i]) {
			return run
		}
		h[i], h[child], i = h[child], h[i], child
	}
}

func (w *world) between(low, high time.Duration) time.Duration {
	return low + time.Duration(w.random.Int64N(int64(high-low)+1))
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

// unique returns a name that no other process or replication history has.
func (w *world) unique(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

// say adds a line to the transcript.
func (w *world) say(who, format string, args ...any) {
	switch {
	case w.out == nil:
	case w.verbose:
		fmt.Fprintf(w.out, "%9.4f %-3s %s\n", w.now.Seconds(), who, fmt.Sprintf(format, args...))
	default:
		fmt.Fprintf(w.out, "%s: %s\n", who, fmt.Sprintf(format, args...))
	}
}

// detail adds a line to a trace, and none to a script's transcript.
func (w *world) detail(who, format string, args ...any) {
	if w.verbose {
		w.say(who, format, args...)
	}
}

func (w *world) fail(check, format string, args ...any) {
	if w.violation == nil {
		w.violation = &Violation{Check: check, Detail: fmt.Sprintf(format, args...), At: w.now}
	}
}
