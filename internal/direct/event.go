package direct

const (
	maxEvents = 512
	// MaxParts is the most that WriteParts takes.
	MaxParts = 64
)

// Event is what the kernel reports about one socket.
type Event struct {
	FD                         int
	Readable, Writable, HungUp bool
}

// Limit bounds the events of each later Wait. The sockets that are left out come first in the next.
func (p *Poller) Limit(events int) { p.limit = min(events, maxEvents) }
