package reactor

import "golang.org/x/sys/unix"

type poller struct {
	fd     int
	raw    [maxEvents]unix.EpollEvent
	events [maxEvents]event
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return &poller{fd: fd}, err
}

func (p *poller) close() { _ = unix.Close(p.fd) }

// add watches a socket for input, until it is closed.
func (p *poller) add(fd int) error {
	return unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

func (p *poller) watch(fd int, read, write bool) error {
	e := unix.EpollEvent{Fd: int32(fd)}
	if read {
		e.Events |= unix.EPOLLIN
	}
	if write {
		e.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(p.fd, unix.EPOLL_CTL_MOD, fd, &e)
}

func (p *poller) wait(block bool) ([]event, error) {
	timeout := 0
	if block {
		timeout = -1
	}
	n, err := unix.EpollWait(p.fd, p.raw[:], timeout)
	if err != nil {
		return nil, err
	}
	for i, e := range p.raw[:n] {
		p.events[i] = event{
			fd: int(e.Fd), readable: e.Events&unix.EPOLLIN != 0, writable: e.Events&unix.EPOLLOUT != 0,
			hungUp: e.Events&(unix.EPOLLHUP|unix.EPOLLERR) != 0,
		}
	}
	return p.events[:n], nil
}
