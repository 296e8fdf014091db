package harness

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

func (p *Process) clientOptions(dial dialer, timeout time.Duration) *redis.Options {
	return &redis.Options{
		Addr:                     p.Addr().String(),
		Username:                 p.User,
		Password:                 p.Password,
		Dialer:                   dial,
		Protocol:                 2,
		DialTimeout:              timeout,
		ReadTimeout:              timeout,
		DisableIdentity:          true,
		PipelinePoolSize:         -1,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}

// connection is one connection to a process, without the retries, silent redials and back-off
// of a pool, which would hide faults and distort timings. The command after a break dials anew.
type connection struct {
	process *Process
	dial    dialer
	timeout time.Duration

	mu     sync.Mutex
	client *redis.Client
	closed bool
}

func (p *Process) connection(dial dialer, timeout time.Duration) *connection {
	return &connection{process: p, dial: dial, timeout: timeout}
}

func (c *connection) do(args ...any) *redis.Cmd {
	client, err := c.open()
	if err != nil {
		return redis.NewCmdResult(nil, err)
	}
	reply := client.Do(context.Background(), args...)
	// go-redis also drops a connection that answers READONLY.
	if broken(reply.Err()) || redis.IsReadOnlyError(reply.Err()) {
		c.mu.Lock()
		c.client = nil
		c.mu.Unlock()
		client.Close()
	}
	return reply
}

func (c *connection) open() (*redis.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, net.ErrClosed
	}
	if c.client == nil {
		options := c.process.clientOptions(dialOnce(c.dial), c.timeout)
		options.MaxRetries, options.DialerRetries = -1, 1
		c.client = redis.NewClient(options)
	}
	return c.client, nil
}

// close also ends a command that is waiting for its reply.
func (c *connection) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.client != nil {
		c.client.Close()
	}
}

func dialOnce(dial dialer) dialer {
	var once sync.Once
	return func(ctx context.Context, network, addr string) (conn net.Conn, err error) {
		err = errors.New("the connection was closed")
		once.Do(func() { conn, err = dial(ctx, network, addr) })
		return conn, err
	}
}

// broken tells a failure of the connection from an error reply.
func broken(err error) bool {
	var reply redis.Error
	return err != nil && !errors.As(err, &reply)
}
