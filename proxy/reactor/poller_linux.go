package reactor

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The sockets never block, so these skip Go's scheduler, which would take a slow write for a blocked thread and
// move the loop to another. They also skip the kernel's file layer.

func rawRead(fd int, p []byte) (int, error) { return transfer(unix.SYS_RECVFROM, fd, p, 0) }

func rawWrite(fd int, p []byte) (int, error) {
	return transfer(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL)
}

func transfer(call uintptr, fd int, p []byte, flags uintptr) (int, error) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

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
