package direct

import (
	"errors"
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// Holder is a connection or a listener of package net.
type Holder interface {
	syscall.Conn
	io.Closer
}

// Detach closes the holder, and returns a descriptor for its socket that Go's poller does not watch.
func Detach(holder Holder) (fd int, err error) {
	defer func() { _ = holder.Close() }()
	raw, err := holder.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(controlErr, err)
}
