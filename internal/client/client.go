// Package client talks to monitors through their public API.
package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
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

// Close ends the connection.
func (c *Client) Close() { _ = c.redis.Close() }

// Status returns all that the monitor knows.
func (c *Client) Status(ctx context.Context) (status.Monitor, error) {
	var monitor status.Monitor
	text, err := c.do(ctx, "STATUS")
	if err != nil {
		return monitor, err
	}
	if err := json.Unmarshal([]byte(text), &monitor); err != nil {
		return monitor, fmt.Errorf("%s: its status cannot be read: %w", c.addr, err)
	}
	return monitor, nil
}

// Adopt lets a stranger into a group as a replica, which replaces its data.
func (c *Client) Adopt(ctx context.Context, group string, node status.Addr) error {
	_, err := c.do(ctx, "ADOPT", group, node.Host, node.Port)
	return err
}

// Forget makes this monitor drop a dead node, or a dead monitor by id or address.
func (c *Client) Forget(ctx context.Context, what string) error {
	_, err := c.do(ctx, "FORGET", what)
	return err
}

// PlanRecovery describes what Recover would do.
func (c *Client) PlanRecovery(ctx context.Context) (string, error) { return c.do(ctx, "RECOVER") }

// Recover rebuilds a cluster whose majority is gone for good, and describes what it did.
func (c *Client) Recover(ctx context.Context) (string, error) { return c.do(ctx, "RECOVER", "CONFIRM") }

func (c *Client) do(ctx context.Context, args ...any) (string, error) {
	text, err := c.redis.Do(ctx, append([]any{"PICKET"}, args...)...).Text()
	switch {
	case err == nil:
		return text, nil
	case redis.HasErrorPrefix(err, "unknown command"):
		return "", fmt.Errorf("%s is not a Picket monitor: %w", c.addr, err)
	default:
		return "", fmt.Errorf("%s: %w", c.addr, err)
	}
}
