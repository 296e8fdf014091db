package drive

import (
	"sync"
	"time"
)

const (
	turns = 48
	// turnLength is how long a request that gets no answer keeps another waiting.
	turnLength = 50 * time.Millisecond
)

// gate keeps only so many requests in flight. With no bound, a monitor that falls behind buries its
// links to peers and clients under thousands of them, and takes that for more trouble.
type gate struct {
	mu     sync.Mutex
	inside int
	// waiting holds jobs and not goroutines, whose stacks would be a hundred times the size.
	waiting []func(held bool)
}

// run spawns a job now or in its turn. It reports, and tells the job, whether it had to wait.
func (g *gate) run(job func(held bool)) (held bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inside == turns {
		g.waiting = append(g.waiting, job)
		return true
	}
	g.inside++
	spawn(func() { g.work(job) })
	return false
}

// work goes on with the waiting jobs, until one takes so long that its place is given away.
func (g *gate) work(job func(held bool)) {
	expiry := time.AfterFunc(turnLength, func() {
		if next := g.next(); next != nil {
			g.work(func(bool) { next(true) })
		}
	})
	for job(false); expiry.Stop(); job(true) {
		if job = g.next(); job == nil {
			return
		}
		expiry.Reset(turnLength)
	}
}

// next passes a place on, or frees it and returns nil.
func (g *gate) next() (job func(held bool)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.waiting) == 0 {
		g.inside--
		return nil
	}
	job, g.waiting[0] = g.waiting[0], nil
	g.waiting = g.waiting[1:]
	return job
}
