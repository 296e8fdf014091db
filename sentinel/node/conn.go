package node

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

const (
	// A connection has room of its own for a hello, and borrows more for INFO.
	ownBytes, borrowedBytes = 256, 12 << 10
	maxReply                = 4 << 20
)

var lendable = sync.Pool{New: func() any { return new([borrowedBytes]byte) }}

var errHugeReply = errors.New("the reply is over 4 MiB")

// conn is one socket to a node. It never redials, or a command meant for one process or one
// appointment could reach another. A monitor holds thousands, so it is small.
type conn struct {
	socket net.Conn
	access *Access
	ip     string
	// login goes out ahead of the first commands.
	login []command
	// authErr is why logging in failed. As in Sentinel, that matters only if commands then do.
	authErr error
	// buffer[taken:] has been received and not yet returned.
	buffer   []byte
	taken    int
	own      [ownBytes]byte
	borrowed *[borrowedBytes]byte
	infos    infoReader
}

// command is a request, under its usual name.
type command []string

// reply is a scalar, or an error of the type refusal.
type reply struct {
	text string
	err  error
}

// refusal is an error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

func (l *Link) open(ctx context.Context, purpose string) (*conn, error) {
	socket, err := l.dialer.Dial(ctx, func() string {
		return net.JoinHostPort(l.resolver.address(), strconv.Itoa(l.addr.Port))
	})
	if err != nil {
		return nil, err
	}
	l.localIP.Store(new(hostOf(socket.LocalAddr())))
	c := &conn{socket: socket, access: l.access.Load(), ip: hostOf(socket.RemoteAddr())}
	c.infos.thrifty = l.thrifty.Load()
	switch {
	case c.access.User != "":
		c.login = []command{{"AUTH", c.access.User, c.access.Password}}
	case c.access.Password != "":
		c.login = []command{{"AUTH", c.access.Password}}
	}
	c.login = append(c.login, command{"CLIENT", "SETNAME", l.name + "-" + purpose})
	return c, nil
}

// do runs commands in one round trip. It fails only if the connection does. A zero deadline is none.
func (c *conn) do(deadline time.Time, commands ...command) ([]reply, error) {
	if err := c.send(deadline, commands...); err != nil {
		return nil, err
	}
	return c.receive(len(commands))
}

// send also sets the deadline for the replies. Writes need none: one request at a time always fits the socket.
func (c *conn) send(deadline time.Time, commands ...command) error {
	w := resp.NewWriter(false)
	defer w.Release()
	for _, batch := range [...][]command{c.login, commands} {
		for _, words := range batch {
			name, renamed := c.access.Renamed[words[0]]
			if !renamed {
				name = words[0]
			}
			w.Array(len(words))
			w.Bulk(name)
			for _, word := range words[1:] {
				w.Bulk(word)
			}
		}
	}
	if err := c.socket.SetReadDeadline(deadline); err != nil {
		return err
	}
	_, err := c.socket.Write(w.Bytes())
	return err
}

func (c *conn) receive(count int) ([]reply, error) {
	replies := make([]reply, len(c.login)+count)
	for i := range replies {
		raw, err := c.next()
		if err != nil {
			// A server that turns a client away says why, once, and hangs up.
			if replyStarts(replies[0].err, "DENIED", "ERR max number") {
				err = replies[0].err
			}
			return nil, err
		}
		replies[i] = decode(raw)
	}
	if len(c.login) > 1 {
		c.authErr = replies[0].err
	}
	c.login = nil
	c.trim()
	return replies[len(replies)-count:], nil
}

// decode cuts off the arguments that a server repeats of a command that it does not know.
// Those of AUTH are the password.
func decode(raw []byte) reply {
	if !resp.IsError(raw) {
		return reply{text: string(resp.Text(raw))}
	}
	text, _, _ := bytes.Cut(resp.Text(raw), []byte(", with args beginning with"))
	return reply{err: refusal(text)}
}

// next returns one whole reply, which is valid until the next call.
func (c *conn) next() ([]byte, error) {
	for scanner := (resp.Scanner{}); ; {
		size, err := scanner.Scan(c.buffer[c.taken:])
		if size > 0 {
			c.taken += size
			return c.buffer[c.taken-size : c.taken], nil
		}
		if err == nil {
			err = c.fill()
		}
		if err != nil {
			return nil, err
		}
	}
}

// fill waits for more bytes. It loses none if the deadline passes.
func (c *conn) fill() error {
	if c.taken > 0 {
		c.buffer, c.taken = c.buffer[:copy(c.buffer, c.buffer[c.taken:])], 0
	}
	switch held := len(c.buffer); {
	case held < cap(c.buffer):
	case held == 0:
		c.buffer = c.own[:0]
	case c.borrowed == nil:
		c.borrowed = lendable.Get().(*[borrowedBytes]byte)
		c.buffer = append(c.borrowed[:0], c.buffer...)
	case held < maxReply:
		c.buffer = slices.Grow(c.buffer, held)
	default:
		return errHugeReply
	}
	n, err := c.socket.Read(c.buffer[len(c.buffer):cap(c.buffer)])
	if c.buffer = c.buffer[:len(c.buffer)+n]; n > 0 {
		return nil
	}
	return err
}

func (c *conn) trim() {
	if c.taken == len(c.buffer) && c.borrowed != nil {
		lendable.Put(c.borrowed)
		c.buffer, c.taken, c.borrowed = nil, 0, nil
	}
}

func isReply(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

func replyStarts(err error, prefixes ...string) bool {
	text, ok := errors.AsType[refusal](err)
	return ok && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(string(text), prefix) })
}

// close also ends a command in flight. It does nothing to a nil conn.
func (c *conn) close() {
	if c != nil {
		c.socket.Close()
	}
}

func deadlineOf(ctx context.Context) time.Time {
	deadline, _ := ctx.Deadline()
	return deadline
}

func hostOf(addr net.Addr) string {
	host, _, _ := net.SplitHostPort(addr.String())
	return host
}
