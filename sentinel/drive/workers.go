package drive

import "sync/atomic"

// maxIdleWorkers covers a full gate, and the timers that fill it.
const maxIdleWorkers = turns + 16

var (
	jobs        = make(chan func())
	idleWorkers atomic.Int32
)

// spawn is the go statement, on a goroutine that is kept for the next job. Growing a new one's
// stack would cost a probe more than its system calls do.
func spawn(job func()) {
	select {
	case jobs <- job:
	default:
		go work(job)
	}
}

// await runs a job on another goroutine's stack, so that the thousands of callers keep small ones.
func await(job func()) {
	done := make(chan struct{})
	spawn(func() { job(); close(done) })
	<-done
}

func work(job func()) {
	for {
		job()
		if idleWorkers.Add(1) > maxIdleWorkers {
			idleWorkers.Add(-1)
			return
		}
		job = <-jobs
		idleWorkers.Add(-1)
	}
}
