package direct

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// Wrap returns a connection that behaves as conn does. It leaves all but plain TCP as it is.
func Wrap(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	c := &directConn{TCPConn: tcp, raw: raw, reading: call{number: syscall.SYS_READ}, writing: call{number: syscall.SYS_WRITE}}
	c.reading.try, c.writing.try = c.reading.attempt, c.writing.attempt
	return c
}

type directConn struct {
	*net.TCPConn
	raw              syscall.RawConn
	reading, writing call
}

// call holds the arguments and results of a system call, so that making one allocates nothing.
type call struct {
	sync.Mutex
	number uintptr
	try    func(fd uintptr) (done bool)
	bytes  []byte
	moved  int
	errno  syscall.Errno
}

func (c *call) attempt(fd uintptr) (done bool) {
	for {
		moved, _, errno := syscall.RawSyscall(c.number, fd, uintptr(unsafe.Pointer(&c.bytes[0])), uintptr(len(c.bytes)))
		if c.moved, c.errno = int(moved), errno; errno != syscall.EINTR {
			return errno != syscall.EAGAIN
		}
	}
}

func (c *directConn) Read(buffer []byte) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	c.reading.Lock()
	defer c.reading.Unlock()
	c.reading.bytes = buffer
	n, err := c.finish(&c.reading, "read", c.raw.Read(c.reading.try))
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (c *directConn) Write(bytes []byte) (written int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	for written < len(bytes) {
		c.writing.bytes = bytes[written:]
		n, err := c.finish(&c.writing, "write", c.raw.Write(c.writing.try))
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *directConn) finish(made *call, name string, waitErr error) (int, error) {
	made.bytes = nil
	switch {
	case waitErr != nil:
		return 0, waitErr
	case made.errno != 0:
		return 0, &net.OpError{Op: name, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(name, made.errno)}
	}
	return made.moved, nil
}
