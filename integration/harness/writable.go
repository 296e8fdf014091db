package harness

import (
	"time"
)

// askInterval is how often the client of Writable asks a monitor.
const askInterval = 3 * time.Millisecond

// Writable calls fault, and returns the time from its start to the first write that a master other
// than old acknowledges, for a client that asks the monitors in turn every 3 ms.
//
// The client runs on the host, or is the observer if that is nil. It never waits for a silent
// process: it passes over a monitor that still owes it an answer, and does not write to old.
func (g *Group) Writable(host *Host, old *Node, fault func()) time.Duration {
	g.cluster.t.Helper()
	took, ok := g.WritableWithin(Patience+g.cluster.Options.DownAfter, host, old, fault)
	if !ok {
		g.cluster.t.Fatalf("no new master of %s took a write within %v", g.Name, took)
	}
	return took
}

// WritableWithin is Writable for a failover that may never come. It then returns the limit and false.
func (g *Group) WritableWithin(limit time.Duration, host *Host, old *Node, fault func()) (time.Duration, bool) {
	g.cluster.t.Helper()
	dial := g.cluster.Dial
	if host != nil {
		dial = host.Dial
	}
	written := make(chan time.Time, 1)
	var turns []chan struct{}
	for _, m := range g.Watchers() {
		conn := m.connection(dial, commandTimeout)
		defer conn.close()
		if m.Up() {
			conn.do("PING") // a client that is in service is connected before the fault
		}
		turn := make(chan struct{})
		turns = append(turns, turn)
		go func() {
			for range turn {
				g.tryWrite(conn, old, written)
			}
		}()
	}
	done := make(chan struct{})
	defer close(done)
	go dealTurns(turns, done)

	start := time.Now()
	fault()
	select {
	case at := <-written:
		return at.Sub(start), true
	case <-time.After(limit):
		return limit, false
	}
}

// dealTurns gives a turn to the next idle monitor at every interval.
func dealTurns(turns []chan struct{}, done <-chan struct{}) {
	ticker := time.NewTicker(askInterval)
	defer ticker.Stop()
	for next := 0; ; {
		select {
		case <-done:
			for _, turn := range turns {
				close(turn)
			}
			return
		case <-ticker.C:
		}
		for range turns {
			next = (next + 1) % len(turns)
			if offer(turns[next], struct{}{}) {
				break
			}
		}
	}
}

func (g *Group) tryWrite(monitor *connection, old *Node, written chan<- time.Time) {
	master, err := g.lookUp(monitor)
	if err != nil || master == old {
		return
	}
	conn := master.connection(monitor.dial, commandTimeout)
	defer conn.close()
	if conn.do("SET", "writable", "yes").Err() == nil {
		offer(written, time.Now())
	}
}

func offer[V any](to chan<- V, value V) bool {
	select {
	case to <- value:
		return true
	default:
		return false
	}
}
