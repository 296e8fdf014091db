package drive

import "sync/atomic"

// maxIdleWorkers covers a batch of probes.
const maxIdleWorkers = 128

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
