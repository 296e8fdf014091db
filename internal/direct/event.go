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
