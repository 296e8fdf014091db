package sim

import "time"

const (
	maxMonitors = 5
	maxServers  = 4
	// places counts the monitors, the servers and the one place of all writers.
	places = maxMonitors + maxServers + 1
	// retransmit is the longest that a message waits after its link has healed.
	retransmit = 200 * ms
)

// place is where a process runs.
type place struct {
	name     string
	index    int
	frozen   bool
	frozenAt time.Duration
}

type network struct {
	// cuts counts the faults that block each direction, and lag is the delay that they add.
	cuts    [places][places]int
	lag     [places][places]time.Duration
	stalled []*pipe
}

func (n *network) cut(from, to *place) bool { return n.cuts[from.index][to.index] > 0 }

func (n *network) joined(a, b *place) bool { return !n.cut(a, b) && !n.cut(b, a) }

func (w *world) latency(from, to *place) time.Duration {
	return w.between(50*us, 150*us) + w.lag[from.index][to.index]
}

// pipe is one direction of a TCP connection: it keeps order, and waits out cuts and freezes.
type pipe struct {
	w        *world
	from, to *place
	queue    []message
	// landed counts the messages that are in the receiver's socket.
	landed int
	// wasCut is set from a cut until the retransmission after it.
	stalled, wasCut, resending bool
}

type message struct {
	at      time.Duration
	deliver func()
}

func (w *world) pipe(from, to *place) *pipe { return &pipe{w: w, from: from, to: to} }

func (p *pipe) send(deliver func()) { p.sendAfter(0, deliver) }

func (p *pipe) sendAfter(delay time.Duration, deliver func()) {
	delay += p.w.latency(p.from, p.to)
	p.queue = append(p.queue, message{p.w.now + delay, deliver})
	p.w.after(delay, p.pump)
}

func (p *pipe) pump() {
	w := p.w
	for !p.wasCut && p.landed < len(p.queue) && p.queue[p.landed].at <= w.now {
		if p.wasCut = w.cut(p.from, p.to); !p.wasCut {
			p.landed++
		}
	}
	for p.landed > 0 && !p.to.frozen {
		deliver := p.queue[0].deliver
		p.queue = p.queue[:copy(p.queue, p.queue[1:])]
		p.landed--
		deliver()
	}
	if p.wasCut && !p.resending && !w.cut(p.from, p.to) {
		p.resending = true
		w.after(w.between(0, retransmit), func() {
			p.wasCut, p.resending = false, false
			p.pump()
		})
	}
	if (p.wasCut || p.landed > 0) && !p.stalled {
		p.stalled = true
		w.stalled = append(w.stalled, p)
	}
}

// dropUnsent loses what had not left the sender when it died.
func (p *pipe) dropUnsent() { p.queue = p.queue[:p.landed] }

// resumePipes follows a heal or a thaw. A thawed process reads its sockets in any order.
func (w *world) resumePipes() {
	stalled := w.stalled
	w.stalled = nil
	for _, p := range stalled {
		p.stalled = false
		w.after(w.between(0, 20*us), p.pump)
	}
}

// rewire tells the models that a process or a link has changed.
func (w *world) rewire() {
	w.resumePipes()
	w.watchLiveness()
	w.trackReach()
}
