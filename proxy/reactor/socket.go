package reactor

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/picket-ha/picket/internal/direct"
)

// Socket is a connection that blocks, as a handshake needs, until a loop adopts it.
type Socket struct {
	// Conn speaks TLS if the socket does.
	net.Conn
	transport *transport
	tls       *tls.Conn
}

// NewSocket takes over a TCP or unix connection. Secure is tls.Client or tls.Server; a nil config means plaintext.
func NewSocket(conn net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *Socket {
	s := &Socket{Conn: conn, transport: &transport{Conn: conn}}
	if config != nil {
		s.tls = secure(s.transport, config)
		s.Conn = s.tls
	}
	return s
}

// Handshake completes TLS, if the socket speaks it.
func (s *Socket) Handshake() error {
	if s.tls == nil {
		return nil
	}
	return s.tls.Handshake()
}

// Close never blocks: it sends no TLS alert.
func (s *Socket) Close() error { return s.transport.Close() }

// transport is what crypto/tls reads and writes. Once adopted it never blocks.
type transport struct {
	net.Conn
	adopted *Conn
}

// errNoInput is the one kind of error after which a tls.Conn can be read again.
var errNoInput = os.ErrDeadlineExceeded

func (t *transport) Read(p []byte) (int, error) {
	if t.adopted == nil {
		return t.Conn.Read(p)
	}
	return readSocket(t.adopted.fd, p)
}

func (t *transport) Write(p []byte) (int, error) {
	if t.adopted == nil {
		return t.Conn.Write(p)
	}
	t.adopted.sealed.add(&t.adopted.loop.Buffers, p)
	t.adopted.touch()
	return len(p), nil
}

func readSocket(fd int, p []byte) (int, error) {
	n, err := direct.Read(fd, p)
	switch {
	case n > 0:
		return n, nil
	case err == nil:
		return 0, io.EOF
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return 0, errNoInput
	}
	return 0, err
}
