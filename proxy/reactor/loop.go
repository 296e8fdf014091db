// Package reactor serves many sockets from one goroutine. All that arrives in one round is handled before anything
// is written, so that many clients' requests leave in one system call, and handlers need no locks.
package reactor

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/picket-ha/picket/internal/direct"
)

const (
	// readBytes is the most that one read takes.
	readBytes = 256 << 10
	// roundBytes is about what a round should read. With more, the server would idle until all of it was in, and
	// it would have left the processor's cache by the time that it is written.
	roundBytes = 2 * readBytes
	// leastEvents are handled in a round, however large.
	leastEvents = 4
	// staleAfter is how long a round may take before the sockets are looked at once more. A request that is
	// written to a connection whose end has been missed can never be sent again.
	staleAfter = time.Millisecond
)

// Loop runs handlers and posted functions, one at a time. Only Post and After may be called from other goroutines.
type Loop struct {
	// Now is when the round began, counted from Epoch.
	Now     time.Duration
	Buffers Buffers

	poller *direct.Poller
	conns  []*Conn // by descriptor
	dirty  []*Conn
	// scratch is read into from its middle, so that earlier input can be put in front.
	scratch []byte
	// received counts the bytes read since the last wait.
	received int
	stopped  bool
	// wake is a pipe that interrupts the wait.
	wake [2]int

	mu     sync.Mutex
	posted []func()
	closed bool
}

// Epoch is the origin of every Loop's Now.
var Epoch = time.Now()

// New returns a loop that has yet to Run.
func New() (*Loop, error) {
	l := &Loop{scratch: make([]byte, 2*readBytes), Now: time.Since(Epoch)}
	var err error
	if l.poller, err = direct.NewPoller(); err != nil {
		return nil, err
	}
	if err := unix.Pipe(l.wake[:]); err != nil {
		l.poller.Close()
		return nil, err
	}
	err = errors.Join(unix.SetNonblock(l.wake[0], true), unix.SetNonblock(l.wake[1], true), l.poller.Add(l.wake[0]))
	if err != nil {
		l.release()
		return nil, err
	}
	return l, nil
}

// Run returns after Stop. In each round it calls settle after the handlers, and before it writes.
func (l *Loop) Run(settle func()) error {
	defer l.release()
	for !l.stopped {
		if err := l.poll(true); err != nil {
			return err
		}
		if time.Since(Epoch)-l.Now > staleAfter {
			if err := l.poll(false); err != nil {
				return err
			}
		}
		for settle(); len(l.dirty) > 0; settle() {
			l.flush()
		}
	}
	return nil
}

func (l *Loop) poll(block bool) error {
	events, err := l.poller.Wait(block)
	if err != nil && !errors.Is(err, unix.EINTR) {
		return err
	}
	l.Now = time.Since(Epoch)
	woken := false
	l.received = 0
	for _, e := range events {
		if e.FD == l.wake[0] {
			woken = true
		} else if c := l.conns[e.FD]; c != nil {
			c.handle(e)
		}
	}
	// An empty round, as when a signal ends the wait, must not keep the next from seeing which connections have ended.
	l.poller.Limit(max(leastEvents, max(1, len(events))*roundBytes/max(1, l.received)))
	// Last, so that a socket adopted here does not get the events of a closed one with the same descriptor.
	if woken {
		_, _ = unix.Read(l.wake[0], l.scratch)
		l.runPosted(false)
	}
	return nil
}

func (l *Loop) flush() {
	for i := 0; i < len(l.dirty); i++ {
		c := l.dirty[i]
		c.dirty, l.dirty[i] = false, nil
		c.Flush()
	}
	l.dirty = l.dirty[:0]
}

func (l *Loop) runPosted(last bool) {
	l.mu.Lock()
	posted := l.posted
	l.posted, l.closed = nil, last
	l.mu.Unlock()
	for _, f := range posted {
		f()
	}
}

// Post has the loop call f. It reports false if the loop has ended, and f will never run.
func (l *Loop) Post(f func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	if l.posted = append(l.posted, f); len(l.posted) == 1 {
		_, _ = unix.Write(l.wake[1], []byte{0})
	}
	return true
}

// After posts f once the delay has passed.
func (l *Loop) After(delay time.Duration, f func()) { time.AfterFunc(delay, func() { l.Post(f) }) }

// Stop ends the loop after this round, and closes its connections.
func (l *Loop) Stop() { l.stopped = true }

func (l *Loop) release() {
	l.runPosted(true)
	for _, c := range l.conns {
		if c != nil {
			c.Close()
		}
	}
	l.poller.Close()
	_ = unix.Close(l.wake[0])
	_ = unix.Close(l.wake[1])
}
