//go:build darwin || freebsd

package reactor

import "golang.org/x/sys/unix"

func rawRead(fd int, p []byte) (int, error)  { return unix.Read(fd, p) }
func rawWrite(fd int, p []byte) (int, error) { return unix.Write(fd, p) }

type poller struct {
	fd     int
	raw    [maxEvents]unix.Kevent_t
	events [maxEvents]event
}

func newPoller() (*poller, error) {
	fd, err := unix.Kqueue()
	return &poller{fd: fd}, err
}

func (p *poller) close() { _ = unix.Close(p.fd) }

// add watches a socket for input, until it is closed.
func (p *poller) add(fd int) error { return p.watch(fd, true, false) }

func (p *poller) watch(fd int, read, write bool) error {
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

func (p *poller) wait(block bool) ([]event, error) {
	timeout := new(unix.Timespec)
	if block {
		timeout = nil
	}
	n, err := unix.Kevent(p.fd, nil, p.raw[:], timeout)
	if err != nil {
		return nil, err
	}
	for i, e := range p.raw[:n] {
		p.events[i] = event{fd: int(e.Ident), readable: e.Filter == unix.EVFILT_READ, writable: e.Filter == unix.EVFILT_WRITE}
	}
	return p.events[:n], nil
}
