// Package client talks to monitors through their public API.
package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/picket-ha/picket/internal/status"
)

const (
	dialTimeout = 3 * time.Second
	// replyTimeout leaves time for an election, which a recovery includes.
	replyTimeout = 30 * time.Second
)

// Access is what it takes to be let in.
type Access struct {
	User, Password string
	// TLS is nil for plaintext.
	TLS *tls.Config
}

// Client talks to one monitor. It sends each command once, as some must not be repeated.
type Client struct {
	addr  status.Addr
	redis *redis.Client
}

// New connects at the first command.
func New(addr status.Addr, access Access) *Client {
	return &Client{addr: addr, redis: redis.NewClient(&redis.Options{
		Addr:                     addr.String(),
		Username:                 access.User,
		Password:                 access.Password,
		TLSConfig:                access.TLS,
		Protocol:                 2,
		DialTimeout:              dialTimeout,
		ReadTimeout:              replyTimeout,
		ContextTimeoutEnabled:    true,
		MaxRetries:               -1,
		DialerRetries:            1,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})}
}

// Addr is where the client connects.
func (c *Client) Addr() status.Addr { return c.addr }

// Close ends the connection.
func (c *Client) Close() { _ = c.redis.Close() }

// Status returns all that the monitor knows.
func (c *Client) Status(ctx context.Context) (monitor status.Monitor, err error) {
	err = c.decode(ctx, &monitor, "PICKET", "STATUS")
	return monitor, err
}

// Plan says what Switchover would do. To may be zero.
func (c *Client) Plan(ctx context.Context, group string, to status.Addr) (plan status.Operation, err error) {
	args := []any{"PICKET", "PLAN", group}
	if !to.IsZero() {
		args = append(args, to.Host, to.Port)
	}
	err = c.decode(ctx, &plan, args...)
	return plan, err
}

// Switchover returns once the operation has begun. To may be zero.
func (c *Client) Switchover(ctx context.Context, group string, to status.Addr) error {
	args := []any{"SENTINEL", "FAILOVER", group}
	if !to.IsZero() {
		args = append(args, "TO", to.Host, to.Port)
	}
	return c.do(ctx, args...).Err()
}

// Pause lasts until Resume if length is zero. Like the next three, it returns the groups that it reached.
func (c *Client) Pause(ctx context.Context, pattern string, length time.Duration) ([]string, error) {
	return c.do(ctx, "PICKET", "PAUSE", pattern, length.Milliseconds()).StringSlice()
}

// Resume ends a pause.
func (c *Client) Resume(ctx context.Context, pattern string) ([]string, error) {
	return c.do(ctx, "PICKET", "RESUME", pattern).StringSlice()
}

// Drain has the monitors move masters off a host. It does not wait for that.
func (c *Client) Drain(ctx context.Context, host string) ([]string, error) {
	return c.do(ctx, "PICKET", "DRAIN", host).StringSlice()
}

// Undrain lets a host have masters again.
func (c *Client) Undrain(ctx context.Context, host string) ([]string, error) {
	return c.do(ctx, "PICKET", "UNDRAIN", host).StringSlice()
}

// Watch adds a group to this monitor.
func (c *Client) Watch(ctx context.Context, group string, master status.Addr, quorum int) error {
	return c.do(ctx, "SENTINEL", "MONITOR", group, master.Host, master.Port, quorum).Err()
}

// Set changes this monitor's settings for a group, given as options and their values in turn.
func (c *Client) Set(ctx context.Context, group string, settings []string) error {
	args := []any{"SENTINEL", "SET", group}
	for _, word := range settings {
		args = append(args, word)
	}
	return c.do(ctx, args...).Err()
}

// Remove makes this monitor stop watching a group.
func (c *Client) Remove(ctx context.Context, group string) error {
	return c.do(ctx, "SENTINEL", "REMOVE", group).Err()
}

// Adopt lets a stranger into a group as a replica, which replaces its data.
func (c *Client) Adopt(ctx context.Context, group string, node status.Addr) error {
	return c.do(ctx, "PICKET", "ADOPT", group, node.Host, node.Port).Err()
}

// Forget makes this monitor drop a dead node, or a dead monitor by id or address.
func (c *Client) Forget(ctx context.Context, what string) error {
	return c.do(ctx, "PICKET", "FORGET", what).Err()
}

// PlanRecovery describes what Recover would do.
func (c *Client) PlanRecovery(ctx context.Context) (string, error) {
	return c.do(ctx, "PICKET", "RECOVER").Text()
}

// Recover rebuilds a cluster whose majority is gone for good, and describes what it did.
func (c *Client) Recover(ctx context.Context) (string, error) {
	return c.do(ctx, "PICKET", "RECOVER", "CONFIRM").Text()
}

func (c *Client) decode(ctx context.Context, into any, args ...any) error {
	text, err := c.do(ctx, args...).Text()
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		return fmt.Errorf("%s: its reply cannot be read: %w", c.addr, err)
	}
	return nil
}

func (c *Client) do(ctx context.Context, args ...any) *redis.Cmd {
	reply := c.redis.Do(ctx, args...)
	if err := reply.Err(); err != nil {
		reply.SetErr(c.explain(err))
	}
	return reply
}

// explain names the monitor, and the likely cause of an error that does not speak for itself.
func (c *Client) explain(err error) error {
	switch {
	case redis.HasErrorPrefix(err, "unknown command"):
		return fmt.Errorf("%s is not a Picket monitor: %w", c.addr, err)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%s closed the connection, as a TLS port does to a client without TLS: %w", c.addr, err)
	}
	return fmt.Errorf("%s: %w", c.addr, err)
}
