package proxy

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/picket-ha/picket/proxy/config"
	"github.com/picket-ha/picket/proxy/reactor"
)

const (
	handshakeTimeout = 10 * time.Second
	// acceptPause is the wait after a failure to accept, such as a lack of descriptors.
	acceptPause = 100 * time.Millisecond
)

func listen(at config.Listen) (net.Listener, error) {
	if at.Network == "unix" {
		removeDeadSocket(at.Address)
	}
	listener, err := net.Listen(at.Network, at.Address)
	if err != nil {
		return nil, err
	}
	if at.Mode != 0 {
		err = os.Chmod(at.Address, at.Mode)
	}
	if err == nil && at.Backlog != 0 {
		err = setBacklog(listener, at.Backlog)
	}
	if err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// removeDeadSocket clears what a killed proxy has left, and nothing else.
func removeDeadSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	if conn, err := net.Dial("unix", path); err == nil {
		conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		os.Remove(path)
	}
}

func setBacklog(listener net.Listener, backlog int) error {
	raw, err := listener.(syscall.Conn).SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) { err = syscall.Listen(int(fd), backlog) })
	return errors.Join(controlErr, err)
}

func (p *pool) accept() {
	for {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			p.log.Warnf("Cannot accept a client: %v", err)
			time.Sleep(acceptPause)
			continue
		}
		cfg := p.admitting.Load()
		switch {
		case p.connections.Load() >= int64(cfg.ClientConnections):
			p.rejected.Add(1)
			if cfg.TLS == nil {
				_, _ = conn.Write(errorReply("ERR max number of clients reached"))
			}
			conn.Close()
		default:
			p.connections.Add(1)
			go p.admit(reactor.NewSocket(conn, tls.Server, cfg.TLS))
		}
	}
}

func (p *pool) admit(socket *reactor.Socket) {
	err := errors.Join(socket.SetDeadline(time.Now().Add(handshakeTimeout)), socket.Handshake())
	if err != nil || !p.loop.Post(func() { p.adopt(socket) }) {
		socket.Close()
		p.connections.Add(-1)
	}
}

func (p *pool) adopt(socket *reactor.Socket) {
	p.clientID++
	c := &client{pool: p, id: p.clientID, addr: socket.RemoteAddr().String(), since: p.loop.Now, replyBytes: firstReplyBytes}
	c.profile = newProfile(p.cfg)
	var err error
	if c.conn, err = p.loop.Adopt(socket, c); err != nil {
		p.log.Warnf("Cannot serve a client: %v", err)
		p.connections.Add(-1)
		return
	}
	if p.clients[c] = true; p.draining {
		c.wake()
	}
	if p.cfg.RedisAuth == "" {
		for n := range p.nodes {
			n.renewAnonymous(p.loop.Now)
		}
	}
}
