package direct

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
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
	c := &directConn{TCPConn: tcp}
	c.stream = newStream(c, raw)
	return c
}

type directConn struct {
	*net.TCPConn
	*stream
}

func (c *directConn) Read(buffer []byte) (int, error) { return c.read(buffer) }
func (c *directConn) Write(bytes []byte) (int, error) { return c.write(bytes) }

// stream makes the calls itself, and leaves only the waiting to Go's poller.
type stream struct {
	conn             net.Conn
	raw              syscall.RawConn
	reading, writing call
}

func newStream(conn net.Conn, raw syscall.RawConn) *stream {
	s := &stream{conn: conn, raw: raw, reading: call{move: Read}, writing: call{move: Write}}
	s.reading.try, s.writing.try = s.reading.attempt, s.writing.attempt
	return s
}

// call holds the arguments and results of a system call, so that making one allocates nothing.
type call struct {
	sync.Mutex
	move  func(fd int, bytes []byte) (int, error)
	try   func(fd uintptr) (done bool)
	bytes []byte
	moved int
	err   error
}

func (c *call) attempt(fd uintptr) (done bool) {
	for {
		if c.moved, c.err = c.move(int(fd), c.bytes); !errors.Is(c.err, syscall.EINTR) {
			return !errors.Is(c.err, syscall.EAGAIN)
		}
	}
}

func (c *stream) read(buffer []byte) (int, error) {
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

func (c *stream) write(bytes []byte) (written int, err error) {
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

func (c *stream) finish(made *call, name string, waitErr error) (int, error) {
	made.bytes = nil
	switch {
	case waitErr != nil:
		return 0, waitErr
	case made.err != nil:
		return 0, &net.OpError{Op: name, Net: "tcp", Source: c.conn.LocalAddr(), Addr: c.conn.RemoteAddr(), Err: os.NewSyscallError(name, made.err)}
	}
	return made.moved, nil
}
