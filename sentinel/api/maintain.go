package api

import (
	"context"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// MaxPause keeps the end of a pause within what a duration can hold.
const MaxPause = 1000 * 24 * time.Hour

// Maintainer serves planned work. All but Plan go through Raft, and return the groups that they reached.
type Maintainer interface {
	// Plan says what Failover would do. To may be zero.
	Plan(name string, to status.Addr) (status.Operation, error)
	// Pause lasts until Resume if length is zero.
	Pause(ctx context.Context, pattern string, length time.Duration) ([]string, error)
	Resume(ctx context.Context, pattern string) ([]string, error)
	Drain(ctx context.Context, host string) ([]string, error)
	Undrain(ctx context.Context, host string) ([]string, error)
}

func (c *client) plan(args []string) (err error) {
	var to status.Addr
	switch len(args) {
	case 1:
	case 3:
		if to, err = parseAddr(args[1], args[2]); err != nil {
			return err
		}
	default:
		return errSyntax
	}
	operation, err := c.server.backend.Plan(args[0], to)
	if err != nil {
		return err
	}
	return replyJSON(c, operation)
}

func (c *client) pauseGroups(args []string) error {
	milliseconds, err := parseInt(args[1], errNotInteger)
	if err != nil || milliseconds < 0 || milliseconds > MaxPause.Milliseconds() {
		return errNotInteger
	}
	return c.replyGroups(c.server.backend.Pause(c.server.ctx, args[0], time.Duration(milliseconds)*time.Millisecond))
}

func (c *client) resumeGroups(args []string) error {
	return c.replyGroups(c.server.backend.Resume(c.server.ctx, args[0]))
}

func (c *client) drainHost(args []string) error {
	return c.replyGroups(c.server.backend.Drain(c.server.ctx, args[0]))
}

func (c *client) undrainHost(args []string) error {
	return c.replyGroups(c.server.backend.Undrain(c.server.ctx, args[0]))
}

func (c *client) replyGroups(names []string, err error) error {
	if err == nil {
		c.out.Bulks(names...)
	}
	return err
}
