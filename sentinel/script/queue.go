// Package script runs notification and client reconfiguration scripts, with Sentinel's retries and limits.
package script

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

const (
	maxRunning = 16
	maxQueued  = 256 // running scripts included
	maxRuns    = 10
	// longestDelay stops the doubling of a retry's delay well short of overflow.
	longestDelay = 365 * 24 * time.Hour
)

// Timers are the two periods of a queue.
type Timers struct {
	// MaxRuntime is how long a script may run before it is killed.
	MaxRuntime time.Duration
	// RetryDelay is the wait before the first retry. It doubles for each one after that.
	RetryDelay time.Duration
}

// Queue runs scripts in the background, oldest first. It is safe for concurrent use.
type Queue struct {
	emit func(channel, payload string)

	mu      sync.Mutex
	timers  Timers
	jobs    []*job
	running int
	closed  bool
}

type job struct {
	status.Script
	running bool
	// retry is set while the job waits out its delay.
	retry *time.Timer
}

// NewQueue returns an empty queue. It reports -script-error and -script-timeout to emit,
// from its own goroutines and with no lock held.
func NewQueue(timers Timers, emit func(channel, payload string)) *Queue {
	hideInheritedDescriptors()
	return &Queue{timers: timers, emit: emit}
}

// SetTimers applies to the runs and the retries that start from now on.
func (q *Queue) SetTimers(timers Timers) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.timers = timers
}

// Enqueue schedules a run and returns at once. A full queue drops its oldest waiting script.
// A relative path is taken from the working directory, never from PATH.
func (q *Queue) Enqueue(path string, args ...string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	q.jobs = append(q.jobs, &job{Script: status.Script{Argv: append([]string{path}, args...), At: time.Now()}})
	if len(q.jobs) > maxQueued {
		q.remove(q.jobs[slices.IndexFunc(q.jobs, func(j *job) bool { return !j.running })])
	}
	q.startDue()
}

// Pending lists the scripts that run or wait, oldest first.
func (q *Queue) Pending() []status.Script {
	q.mu.Lock()
	defer q.mu.Unlock()
	scripts := make([]status.Script, len(q.jobs))
	for i, j := range q.jobs {
		scripts[i] = j.Script
	}
	return scripts
}

// Close drops the waiting scripts. Running ones are left to finish, as half a reconfiguration helps nobody.
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for len(q.jobs) > 0 {
		q.remove(q.jobs[0])
	}
}

func (q *Queue) remove(j *job) {
	if j.retry != nil {
		j.retry.Stop()
	}
	q.jobs = slices.DeleteFunc(q.jobs, func(other *job) bool { return other == j })
}

func (q *Queue) startDue() {
	for _, j := range q.jobs {
		if q.running == maxRunning {
			return
		}
		if !j.running && j.retry == nil {
			j.running, j.At = true, time.Now()
			j.Runs++
			q.running++
			go q.run(j, q.timers.MaxRuntime)
		}
	}
}

func (q *Queue) run(j *job, maxRuntime time.Duration) {
	end := execute(j.Argv, maxRuntime, func(pid int) {
		q.mu.Lock()
		defer q.mu.Unlock()
		j.PID = pid
	})
	for _, e := range q.finish(j, end) {
		q.emit(e.channel, e.payload)
	}
}

type event struct{ channel, payload string }

// finish retries or retires a job, and returns what there is to report.
func (q *Queue) finish(j *job, end ending) []event {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return nil
	}
	var events []event
	if end.timedOut {
		events = append(events, event{"-script-timeout", fmt.Sprintf("%s %d", j.Argv[0], j.PID)})
	}
	j.running, j.PID = false, 0
	q.running--
	if end.asksForRetry() && j.Runs < maxRuns {
		q.retryLater(j)
	} else {
		q.remove(j)
		if end.failed() {
			events = append(events, event{"-script-error", fmt.Sprintf("%s %d %d", j.Argv[0], end.signal, end.code)})
		}
	}
	q.startDue()
	return events
}

func (q *Queue) retryLater(j *job) {
	delay := q.timers.RetryDelay
	for range j.Runs - 1 {
		delay = min(2*delay, longestDelay)
	}
	j.At = time.Now().Add(delay)
	j.retry = time.AfterFunc(delay, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		j.retry = nil
		q.startDue()
	})
}
