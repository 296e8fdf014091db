package direct

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// socket is a connection that a loop accepted. Until it leaves the loop, other goroutines may only close it and
// ask for its addresses.
type socket struct {
	remote    syscall.Sockaddr
	listening net.Addr
	serve     func()
	// loop is nil once the socket has left.
	loop             *loop
	watched, hasRead bool
	// period is the last in which it counted towards a crowd.
	period int

	// mu keeps the descriptor from being closed, and given to another, during a call.
	mu     sync.Mutex
	fd     int
	closed bool
	// file is the descriptor in the hands of Go's own poller, once the socket has left.
	file   *os.File
	stream *stream
}

// rest has the loop wait for more input, and reports whether the socket is still open.
func (s *socket) rest() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && !s.watched {
		if s.watched = s.loop.poller.Add(s.fd) == nil; !s.watched {
			s.closeLocked()
		}
	}
	return !s.closed
}

func (s *socket) leave() {
	l := s.loop
	if l == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		if s.watched {
			l.poller.remove(s.fd)
		}
		s.file = os.NewFile(uintptr(s.fd), "socket")
		raw, _ := s.file.SyscallConn() // fails only for no file
		s.stream = newStream(s, raw)
	}
	s.loop = nil
	l.drop(s)
	l.Go(l.run)
}

// try makes a call that does not wait.
func (s *socket) try(call func(int, []byte) (int, error), bytes []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, net.ErrClosed
	}
	return call(s.fd, bytes)
}

func (s *socket) Read(buffer []byte) (int, error) {
	if s.stream != nil {
		return s.stream.read(buffer)
	}
	if s.hasRead && s.loop != nil {
		return 0, ErrNoInput
	}
	s.hasRead = true
	n, err := s.try(Read, buffer)
	switch {
	case n == 0 && err == nil:
		return 0, io.EOF
	case errors.Is(err, unix.EAGAIN):
		return 0, ErrNoInput
	}
	return n, err
}

func (s *socket) Write(bytes []byte) (int, error) {
	if s.stream != nil {
		return s.stream.write(bytes)
	}
	n, err := s.try(Write, bytes)
	if n == len(bytes) || (err != nil && !errors.Is(err, unix.EAGAIN)) {
		return n, err
	}
	s.leave()
	rest, err := s.Write(bytes[n:])
	return n + rest, err
}

// CloseWrite ends the output, and leaves the input open.
func (s *socket) CloseWrite() error {
	_, err := s.try(func(fd int, _ []byte) (int, error) { return 0, unix.Shutdown(fd, unix.SHUT_WR) }, nil)
	return err
}

func (s *socket) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	s.closeLocked()
	return nil
}

func (s *socket) closeLocked() {
	if s.closed = true; s.file != nil {
		_ = s.file.Close()
	} else {
		_, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(s.fd), 0, 0)
	}
}

func (s *socket) SetDeadline(t time.Time) error      { return s.limit((*os.File).SetDeadline, t) }
func (s *socket) SetReadDeadline(t time.Time) error  { return s.limit((*os.File).SetReadDeadline, t) }
func (s *socket) SetWriteDeadline(t time.Time) error { return s.limit((*os.File).SetWriteDeadline, t) }

func (s *socket) limit(set func(*os.File, time.Time) error, t time.Time) error {
	if s.leave(); s.file == nil {
		return net.ErrClosed
	}
	return set(s.file, t)
}

func (s *socket) RemoteAddr() net.Addr { return tcpAddr(s.remote) }

// LocalAddr is the listener's once the socket is closed.
func (s *socket) LocalAddr() net.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		if local, err := syscall.Getsockname(s.fd); err == nil {
			return tcpAddr(local)
		}
	}
	return s.listening
}

func tcpAddr(raw syscall.Sockaddr) *net.TCPAddr {
	addr := new(net.TCPAddr)
	switch raw := raw.(type) {
	case *syscall.SockaddrInet4:
		addr.IP, addr.Port = raw.Addr[:], raw.Port
	case *syscall.SockaddrInet6:
		addr.IP, addr.Port = raw.Addr[:], raw.Port
		if link, err := net.InterfaceByIndex(int(raw.ZoneId)); err == nil {
			addr.Zone = link.Name
		}
	}
	return addr
}
