package direct

import (
	"context"
	"errors"
	"net"
	"time"
)

const acceptRetryDelay = 50 * time.Millisecond

// Service serves the connections of listeners.
//
// On Linux, those of a plain TCP listener share one goroutine, which spares the scheduler's work for each request.
// A connection that has to wait for anything but its next request keeps that goroutine for good, and a new one
// carries on with the others. So the code that serves it is the same before and after, and for any other listener.
type Service struct {
	// Admit returns the function that serves a new connection. That is called at once. When Read fails with
	// ErrNoInput it must call Leave, or return and be called again when there is input.
	Admit func(net.Conn) (serve func())
	// Go starts a goroutine.
	Go func(func())
	// AcceptFailed is told when accepting begins to fail for a reason that passes, such as running out of descriptors.
	AcceptFailed func(error)
}

// ErrNoInput ends the turn of a connection that shares a goroutine. A turn has one Read.
var ErrNoInput = errors.New("no input for now")

// Leave gives the calling goroutine to the connection that it serves, so that it may block. Setting a deadline
// does the same, and so does a Write that has to wait. It does nothing to a connection that shares no goroutine.
func Leave(conn net.Conn) {
	if shared, ok := conn.(interface{ leave() }); ok {
		shared.leave()
	}
}

// Serve takes over a listener until ctx ends, and then returns nil. It closes the listener, and the connections
// that still share a goroutine.
func (s Service) Serve(ctx context.Context, listener net.Listener) error {
	if tcp, ok := listener.(*net.TCPListener); ok {
		return s.serveTCP(ctx, tcp)
	}
	return s.serveApart(ctx, listener)
}

// serveApart gives each connection a goroutine from the start.
func (s Service) serveApart(ctx context.Context, listener net.Listener) error {
	defer func() { _ = listener.Close() }()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for failing := false; ; {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			failing = false
			s.Go(s.Admit(conn))
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			if !failing {
				s.AcceptFailed(err)
			}
			failing = true
			time.Sleep(acceptRetryDelay)
		}
	}
}
