package drive

import "time"

const (
	turns = 48
	// turnLength is how long a request that gets no answer keeps another waiting.
	turnLength = 50 * time.Millisecond
)

// gate keeps only so many requests in flight. With no bound, a monitor that falls behind buries its
// links to peers and clients under thousands of them, and takes that for more trouble.
type gate chan struct{}

// A failover never waits behind the routine of the other groups.
var routineGate, urgentGate = make(gate, turns), make(gate, turns)

func (g gate) tryEnter() bool {
	select {
	case g <- struct{}{}:
		return true
	default:
		return false
	}
}

func (g gate) enter() { g <- struct{}{} }
func (g gate) leave() { <-g }

// pass does the job of one who has entered.
func (g gate) pass(job func()) {
	expiry := time.AfterFunc(turnLength, g.leave)
	if job(); expiry.Stop() {
		g.leave()
	}
}
