package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/direct"
)

// redialEvery spaces the attempts of one dial. The kernel's own retries start at a second and
// double, which would hide the end of a partition for longer than it lasted.
const redialEvery = 200 * time.Millisecond

// firstRedial comes sooner, so that one lost SYN does not hold up the verdict on a crash.
const firstRedial = 20 * time.Millisecond

// ErrHandshake is wrapped by a dial that TLS rejected, on either side.
var ErrHandshake = errors.New("TLS handshake failed")

// Dialer opens a monitor's outgoing connections.
type Dialer struct {
	// TLS is nil for plain connections.
	TLS *tls.Config
	// Source is the local IP address; nil leaves it to the system.
	Source net.IP
}

// Dial connects to the address that target returns, which it asks again for each attempt.
func (d Dialer) Dial(ctx context.Context, target func() string) (net.Conn, error) {
	conn, err := d.race(ctx, target)
	if err != nil {
		return nil, err
	}
	if conn = direct.Wrap(conn); d.TLS == nil {
		return conn, nil
	}
	secure := tls.Client(conn, d.TLS)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		if ctx.Err() == nil && !dropped(err) {
			err = fmt.Errorf("%w: %w", ErrHandshake, err)
		}
		return nil, err
	}
	return secure, nil
}

// race starts attempts until one is accepted or refused, and takes its result. Nearly always the
// first is, so it runs on the caller's goroutine: growing a new stack would cost as much as the dial.
func (d Dialer) race(parent context.Context, target func() string) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	dialer := net.Dialer{Timeout: 10 * redialEvery}
	if d.Source != nil {
		dialer.LocalAddr = &net.TCPAddr{IP: d.Source}
	}
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	var first atomic.Pointer[result]
	var attempts atomic.Int32
	attempt := func() {
		defer attempts.Add(-1)
		conn, err := dialer.DialContext(ctx, "tcp", target())
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			return
		}
		if !first.CompareAndSwap(nil, &result{conn, err}) && conn != nil {
			conn.Close()
		}
		cancel()
	}
	attempts.Add(1)
	defer time.AfterFunc(firstRedial, func() {
		for ctx.Err() == nil {
			if attempts.Load() == 0 || spareDials.Allow() {
				attempts.Add(1)
				go attempt()
			}
			select {
			case <-time.After(redialEvery):
			case <-ctx.Done():
			}
		}
	}).Stop()
	attempt()
	<-ctx.Done()
	first.CompareAndSwap(nil, &result{err: parent.Err()})
	return first.Load().conn, first.Load().err
}

// dropped reports whether the other side closed the connection.
func dropped(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// Rejected reports whether TLS turned a connection down. Under TLS 1.3 a client learns that its
// certificate was refused only at its first read.
func Rejected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return errors.Is(err, ErrHandshake) || ok && op.Op == "remote error"
}
