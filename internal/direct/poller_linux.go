package direct

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Read receives from a socket that never blocks.
func Read(fd int, p []byte) (int, error) { return transfer(unix.SYS_RECVFROM, fd, p, 0) }

// Write sends on a socket that never blocks.
func Write(fd int, p []byte) (int, error) {
	return transfer(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL)
}

// WriteParts is one Write of them all.
func WriteParts(fd int, parts [][]byte) (int, error) {
	var vectors [MaxParts]unix.Iovec
	for i, part := range parts {
		vectors[i].Base = unsafe.SliceData(part)
		vectors[i].SetLen(len(part))
	}
	message := unix.Msghdr{Iov: &vectors[0]}
	message.SetIovlen(len(parts))
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// transfer also skips the kernel's file layer.
func transfer(call uintptr, fd int, p []byte, flags uintptr) (int, error) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// Poller tells which of many sockets are ready.
type Poller struct {
	fd, limit int
	raw       [maxEvents]unix.EpollEvent
	events    [maxEvents]Event
}

// NewPoller returns one that watches nothing yet.
func NewPoller() (*Poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return &Poller{fd: fd, limit: maxEvents}, err
}

// Close leaves the sockets open.
func (p *Poller) Close() { _ = unix.Close(p.fd) }

// Add watches a socket for input, until it is closed.
func (p *Poller) Add(fd int) error {
	return unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

func (p *Poller) remove(fd int) { _ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, fd, nil) }

// Watch changes what an added socket is watched for.
func (p *Poller) Watch(fd int, read, write bool) error {
	e := unix.EpollEvent{Fd: int32(fd)}
	if read {
		e.Events |= unix.EPOLLIN
	}
	if write {
		e.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(p.fd, unix.EPOLL_CTL_MOD, fd, &e)
}

// Wait returns events that are valid until the next call.
func (p *Poller) Wait(block bool) ([]Event, error) {
	if !block {
		return p.wait(0)
	}
	// The scheduler would take a busy caller's processor every 10 ms, and go on in another thread. A signal still
	// ends this call when the runtime needs the goroutine to stop.
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&p.raw)), uintptr(p.limit), busyMilliseconds, 0, 0)
	switch {
	case errno != 0:
		return nil, errno
	case n == 0:
		return p.wait(forever)
	}
	return p.decode(int(n)), nil
}

const (
	forever = -1
	// busyMilliseconds is how long Wait keeps its processor. Less than a kernel tick would need a timer set each time.
	busyMilliseconds = 8
)

func (p *Poller) wait(milliseconds int) ([]Event, error) {
	n, err := unix.EpollWait(p.fd, p.raw[:p.limit], milliseconds)
	if err != nil {
		return nil, err
	}
	return p.decode(n), nil
}

func (p *Poller) decode(n int) []Event {
	for i, e := range p.raw[:n] {
		p.events[i] = Event{
			FD: int(e.Fd), Readable: e.Events&unix.EPOLLIN != 0, Writable: e.Events&unix.EPOLLOUT != 0,
			HungUp: e.Events&(unix.EPOLLHUP|unix.EPOLLERR) != 0,
		}
	}
	return p.events[:n]
}
