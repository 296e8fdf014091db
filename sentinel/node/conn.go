package node

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

var errNoRedial = errors.New("connection closed")

// conn is a go-redis client that is bound to one socket. Left alone, go-redis would redial in
// silence, and a command meant for one process or one appointment could reach another.
type conn struct {
	client *redis.Client
	socket net.Conn
	access *Access
	// authErr is why logging in failed. As in Sentinel, that matters only if commands then do.
	authErr error
}

// open dials. The first command logs in, and then runs the extra ones.
func (l *Link) open(ctx context.Context, purpose string, extra ...[]string) (*conn, error) {
	socket, err := l.dialer.Dial(ctx, func() string {
		return net.JoinHostPort(l.resolver.address(), strconv.Itoa(l.addr.Port))
	})
	if err != nil {
		return nil, err
	}
	l.localIP.Store(new(hostOf(socket.LocalAddr())))
	c := &conn{socket: socket, access: l.access.Load()}
	var dialled atomic.Bool
	c.client = redis.NewClient(&redis.Options{
		Addr: l.addr.String(),
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			if dialled.Swap(true) {
				return nil, errNoRedial
			}
			return socket, nil
		},
		OnConnect: func(ctx context.Context, session *redis.Conn) error {
			return c.logIn(ctx, session, l.name+"-"+purpose, extra)
		},
		Protocol: 2, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		MaxRetries:               -1, DialerRetries: 1,
		ReadTimeout: -1, WriteTimeout: -1, ContextTimeoutEnabled: true,
		PoolSize: 1, PipelinePoolSize: -1, ConnMaxIdleTime: -1,
		ReadBufferSize: 4096, WriteBufferSize: 512,
	})
	return c, nil
}

func (c *conn) logIn(ctx context.Context, session *redis.Conn, name string, extra [][]string) error {
	pipe := session.Pipeline()
	auth := redis.NewCmd(ctx)
	switch {
	case c.access.User != "":
		auth = c.queue(ctx, pipe, "AUTH", c.access.User, c.access.Password)
	case c.access.Password != "":
		auth = c.queue(ctx, pipe, "AUTH", c.access.Password)
	}
	c.queue(ctx, pipe, "CLIENT", "SETNAME", name)
	for _, words := range extra {
		c.queue(ctx, pipe, words...)
	}
	replies, err := exec(ctx, pipe)
	if err != nil {
		return err
	}
	c.authErr = auth.Err()
	if len(extra) > 0 {
		return replies[len(replies)-1].Err()
	}
	return nil
}

// queue adds a command under the name that the node knows it by.
func (c *conn) queue(ctx context.Context, pipe redis.Pipeliner, words ...string) *redis.Cmd {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	if renamed, ok := c.access.Renamed[words[0]]; ok {
		args[0] = renamed
	}
	return pipe.Do(ctx, args...)
}

// do runs one command. It returns an error reply in the command, and a broken connection apart.
func (c *conn) do(ctx context.Context, words ...string) (*redis.Cmd, error) {
	pipe := c.client.Pipeline()
	cmd := c.queue(ctx, pipe, words...)
	_, err := exec(ctx, pipe)
	return cmd, err
}

// exec runs a pipeline, and fails only if the connection does.
func exec(ctx context.Context, pipe redis.Pipeliner) ([]redis.Cmder, error) {
	cmds, _ := pipe.Exec(ctx)
	for _, cmd := range cmds {
		if err := cmd.Err(); isReply(err) {
			cmd.SetErr(withoutEcho(err))
		} else if err != nil {
			return nil, err
		}
	}
	return cmds, nil
}

// refusal is an error reply that is fit for logs.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) RedisError()     {}

// withoutEcho cuts off the arguments that a server repeats of a command that it does not know.
// Those of AUTH are the password.
func withoutEcho(reply error) refusal {
	text, _, _ := strings.Cut(reply.Error(), ", with args beginning with")
	return refusal(text)
}

func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func replyStarts(err error, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if isReply(err) && strings.HasPrefix(err.Error(), prefix) {
			return true
		}
	}
	return false
}

// close also ends a command in flight. It does nothing to a nil conn.
func (c *conn) close() {
	if c != nil {
		c.socket.Close()
		c.client.Close()
	}
}

func hostOf(addr net.Addr) string {
	host, _, _ := net.SplitHostPort(addr.String())
	return host
}
