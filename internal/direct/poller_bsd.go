//go:build darwin || freebsd

package direct

import "golang.org/x/sys/unix"

// Read receives from a socket that never blocks.
func Read(fd int, p []byte) (int, error) { return unix.Read(fd, p) }

// Write sends on a socket that never blocks.
func Write(fd int, p []byte) (int, error) { return unix.Write(fd, p) }

// WriteParts is one Write of them all.
func WriteParts(fd int, parts [][]byte) (int, error) {
	n, err := unix.SendmsgBuffers(fd, parts, nil, nil, 0)
	return max(n, 0), err
}

// Poller tells which of many sockets are ready.
type Poller struct {
	fd, limit int
	raw       [maxEvents]unix.Kevent_t
	events    [maxEvents]Event
}

// NewPoller returns one that watches nothing yet.
func NewPoller() (*Poller, error) {
	fd, err := unix.Kqueue()
	return &Poller{fd: fd, limit: maxEvents}, err
}

// Close leaves the sockets open.
func (p *Poller) Close() { _ = unix.Close(p.fd) }

// Add watches a socket for input, until it is closed.
func (p *Poller) Add(fd int) error { return p.Watch(fd, true, false) }

// Watch changes what an added socket is watched for.
func (p *Poller) Watch(fd int, read, write bool) error {
	changes := []unix.Kevent_t{change(fd, unix.EVFILT_READ, read), change(fd, unix.EVFILT_WRITE, write)}
	_, err := unix.Kevent(p.fd, changes, nil, nil)
	return err
}

func change(fd, filter int, enabled bool) (e unix.Kevent_t) {
	flags := unix.EV_ADD | unix.EV_DISABLE
	if enabled {
		flags = unix.EV_ADD | unix.EV_ENABLE
	}
	unix.SetKevent(&e, fd, filter, flags)
	return e
}

// Wait returns events that are valid until the next call.
func (p *Poller) Wait(block bool) ([]Event, error) {
	timeout := new(unix.Timespec)
	if block {
		timeout = nil
	}
	n, err := unix.Kevent(p.fd, nil, p.raw[:p.limit], timeout)
	if err != nil {
		return nil, err
	}
	for i, e := range p.raw[:n] {
		p.events[i] = Event{FD: int(e.Ident), Readable: e.Filter == unix.EVFILT_READ, Writable: e.Filter == unix.EVFILT_WRITE}
	}
	return p.events[:n], nil
}
