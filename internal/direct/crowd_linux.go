package direct

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// A crowd is this many open connections that have had a turn within one period.
	crowdSize   = 32
	crowdPeriod = 5 * time.Millisecond
	// fullRound is how many ready connections show that there is no time for a nap.
	fullRound = 8
	// napLength is stretched by the kernel's timer slack, to about 0.1 ms.
	napLength = 50 * time.Microsecond
)

// crowd tells when a loop with little to do should nap, and let requests gather. To be woken for each one costs
// both sides more than the answer does. A few clients would only be held up by a nap; of a crowd, most are busy
// meanwhile.
type crowd struct {
	period, count int
	periodEnd     time.Time
	// seen and seenBefore say whether there was one in this period, and in the last.
	seen, seenBefore bool
}

func (c *crowd) add(s *socket) {
	if s.period != c.period {
		s.period = c.period
		c.count++
		c.seen = c.seen || c.count >= crowdSize
	}
}

func (c *crowd) remove(s *socket) {
	if s.period == c.period {
		c.count--
	}
}

func (c *crowd) present(now time.Time) bool {
	if now.After(c.periodEnd) {
		*c = crowd{period: c.period + 1, periodEnd: now.Add(crowdPeriod), seenBefore: c.seen && now.Sub(c.periodEnd) < crowdPeriod}
	}
	return c.seen || c.seenBefore
}

// nap is too short to hand the processor to another thread. Go's own timers would take a millisecond.
func nap() {
	length := unix.NsecToTimespec(napLength.Nanoseconds())
	_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&length)), 0, 0)
}
