package direct

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// loop serves the connections of one listener. One goroutine at a time runs it.
type loop struct {
	Service
	listener int
	addr     net.Addr
	poller   *Poller
	sockets  []*socket // by descriptor
	crowd    crowd
	ended    chan error

	// pending is the rest of this round, and accepts how many more connections it may take in.
	pending            []Event
	roundSize, accepts int
	// failing lasts until a connection is accepted. The listener is not watched until retryAt, if that is set.
	failing bool
	retryAt time.Time
}

func (s Service) serveTCP(ctx context.Context, listener *net.TCPListener) error {
	fd, err := Detach(listener)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	poller, err := NewPoller()
	if err != nil {
		return err
	}
	defer poller.Close()
	// Connections inherit both options. With the second, even the first request is acknowledged by its reply,
	// and not by a packet of its own.
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_QUICKACK, 0)
	if err := poller.Add(fd); err != nil {
		return err
	}
	l := &loop{Service: s, listener: fd, addr: listener.Addr(), poller: poller, ended: make(chan error, 1)}
	l.Go(l.run)
	select {
	case err = <-l.ended:
		return err
	case <-ctx.Done():
		_ = unix.Shutdown(fd, unix.SHUT_RDWR) // the loop sees the listener hang up
		return <-l.ended
	}
}

// run returns when the loop ends, or when a connection has left with this goroutine and is done with it.
func (l *loop) run() {
	for {
		s, err := l.next()
		if s == nil {
			l.end(err)
			return
		}
		l.crowd.add(s)
		s.hasRead = false
		if s.serve(); s.loop == nil {
			return
		}
		if !s.rest() {
			l.drop(s)
		}
	}
}

// next waits for a connection that is due a turn. There is none once the listener has hung up.
func (l *loop) next() (*socket, error) {
	for {
		if len(l.pending) == 0 {
			if err := l.beginRound(); err != nil && !errors.Is(err, unix.EINTR) {
				return nil, os.NewSyscallError("epoll_wait", err)
			}
			continue
		}
		switch e := l.pending[0]; {
		case e.FD != l.listener:
			if l.pending = l.pending[1:]; l.sockets[e.FD] != nil {
				return l.sockets[e.FD], nil
			}
		case e.HungUp:
			return nil, nil
		default:
			if s := l.accept(); s != nil {
				return s, nil
			}
			l.pending = l.pending[1:]
		}
	}
}

func (l *loop) beginRound() (err error) {
	now, timeout := time.Now(), forever
	if !l.retryAt.IsZero() {
		if timeout = int(acceptRetryDelay.Milliseconds()); now.After(l.retryAt) {
			l.retryAt = time.Time{}
			return l.poller.Watch(l.listener, true, false)
		}
	}
	if l.crowd.present(now) && l.roundSize < fullRound {
		nap()
	}
	l.pending, err = l.poller.wait(timeout)
	// New connections get as many turns as the others, so that neither kind can keep the other waiting.
	l.roundSize, l.accepts = len(l.pending), len(l.pending)
	return err
}

// accept returns nil if no more connections are to be had in this round.
func (l *loop) accept() *socket {
	if l.accepts--; l.accepts < 0 {
		return nil
	}
	fd, remote, err := syscall.Accept4(l.listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	switch {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ECONNABORTED):
		return nil
	case errors.Is(err, unix.EINVAL): // the next round finds that it has hung up
		return nil
	case err != nil:
		if !l.failing {
			l.AcceptFailed(os.NewSyscallError("accept4", err))
		}
		l.failing, l.retryAt = true, time.Now().Add(acceptRetryDelay)
		_ = l.poller.Watch(l.listener, false, false) // at worst it is tried again sooner
		return nil
	}
	s := &socket{loop: l, fd: fd, remote: remote, listening: l.addr}
	for len(l.sockets) <= fd {
		l.sockets = append(l.sockets, nil)
	}
	l.failing, l.sockets[fd], s.serve = false, s, l.Admit(s)
	return s
}

// drop forgets a socket in its own turn. One that was closed between turns stays until its descriptor is reused.
func (l *loop) drop(s *socket) {
	l.sockets[s.fd] = nil
	l.crowd.remove(s)
}

func (l *loop) end(err error) {
	for _, s := range l.sockets {
		if s != nil {
			_ = s.Close()
		}
	}
	l.ended <- err
}
