package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/config"
	"github.com/picket-ha/picket/proxy/reactor"
)

// dialTimeout bounds a dial, a handshake and each command of the proxy's own.
const dialTimeout = 3 * time.Second

// serverError is an error reply.
type serverError string

func (e serverError) Error() string { return string(e) }

// blockingLink is a connection to a node for a goroutine of its own: a probe, or a link that is being opened.
type blockingLink struct {
	socket *reactor.Socket
	reader *resp.Reader
	id     int64
}

// dial returns a connection that has taken on the profile. If identify is set, it also asks for its id.
func dial(ctx context.Context, cfg *config.Pool, addr string, as profile, identify bool) (*blockingLink, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(cfg.Timeout, dialTimeout))
	defer cancel()
	conn, secure, err := cfg.DialServer(ctx, addr)
	if err != nil {
		return nil, err
	}
	s := &blockingLink{socket: reactor.NewSocket(conn, tls.Client, secure)}
	s.reader = resp.NewReader(s.socket)
	stop := context.AfterFunc(ctx, s.close)
	if err = s.greet(as.Value(), identify); !stop() {
		err = ctx.Err()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// greet waits for each reply: a command sent behind a failed AUTH would run with another user's rights.
func (s *blockingLink) greet(as identity, identify bool) error {
	if err := s.socket.Handshake(); err != nil {
		return err
	}
	selected := as.db == 0
	if as.inherited {
		err := s.selectAs(as.chooser, as.db)
		if _, denied := errors.AsType[serverError](err); err != nil && !denied {
			return err
		}
		// If the chooser's login no longer holds, the user's own rights may do.
		selected = err == nil
	}
	var commands [][]byte
	if as.loggedIn {
		commands = append(commands, as.authCommand())
	}
	if as.resp3 {
		commands = append(commands, resp.Command("HELLO", "3"))
	}
	if !selected {
		commands = append(commands, selectCommand(as.db))
	}
	for _, command := range commands {
		if _, err := s.do(command); err != nil {
			return err
		}
	}
	if identify {
		reply, err := s.do(resp.Command("CLIENT", "ID"))
		if _, denied := errors.AsType[serverError](err); !denied {
			s.id, _ = resp.Int(reply)
			return err
		}
	}
	return nil
}

func (s *blockingLink) selectAs(chooser credentials, db int) error {
	if chooser.loggedIn {
		if _, err := s.do(chooser.authCommand()); err != nil {
			return err
		}
	}
	_, err := s.do(selectCommand(db))
	return err
}

// do returns a reply that is valid until the next call.
func (s *blockingLink) do(command []byte) ([]byte, error) { return s.doWithin(dialTimeout, command) }

func (s *blockingLink) doWithin(limit time.Duration, command []byte) ([]byte, error) {
	if err := s.socket.SetDeadline(time.Now().Add(limit)); err != nil {
		return nil, err
	}
	if _, err := s.socket.Write(command); err != nil {
		return nil, err
	}
	reply, err := s.reader.ReadReply()
	if resp.IsError(reply) {
		return nil, serverError(resp.Text(reply))
	}
	return reply, err
}

func (s *blockingLink) close() {
	if s != nil {
		_ = s.socket.Close()
	}
}

// describe puts a connection's failure in a client's terms.
func describe(addr string, err error) string {
	if errors.Is(err, io.EOF) {
		return addr + " closed the connection"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return fmt.Sprintf("%s: %v", addr, err)
}
