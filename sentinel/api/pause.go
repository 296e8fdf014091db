package api

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// pause is the state of CLIENT PAUSE. It holds back commands, but neither events nor peers.
type pause struct {
	mu      sync.Mutex
	current atomic.Pointer[pausePeriod]
}

type pausePeriod struct {
	until time.Time
	over  <-chan struct{}
	end   context.CancelFunc
}

// extend never shortens a pause.
func (p *pause) extend(ctx context.Context, until time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	previous := p.current.Load()
	if previous != nil && previous.until.After(until) {
		return
	}
	ctx, end := context.WithDeadline(ctx, until)
	p.current.Store(&pausePeriod{until: until, over: ctx.Done(), end: end})
	if previous != nil {
		previous.end()
	}
}

func (p *pause) lift() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if period := p.current.Swap(nil); period != nil {
		period.end()
	}
}

func (c *client) sitOutPause() error {
	c.prepareToWait()
	pause := &c.server.pause
	for period := pause.current.Load(); period != nil; period = pause.current.Load() {
		_ = c.endTurn() // a failed write kills the connection
		<-period.over
		c.takeTurn()
		pause.current.CompareAndSwap(period, nil)
		if c.killed.Load() || c.server.ctx.Err() != nil {
			return errHangUp
		}
	}
	return nil
}

func (c *client) pauseClients(args []string) error {
	if len(args) > 2 {
		return subcommandSyntaxError("CLIENT", "pause")
	}
	all := true
	if len(args) == 2 {
		var err error
		if all, err = parseSwitch(args[1], "all", "write"); err != nil {
			return refusal("ERR CLIENT PAUSE mode must be WRITE or ALL")
		}
	}
	milliseconds, err := parseInt(args[0], "ERR timeout is not an integer or out of range")
	switch {
	case err != nil:
		return err
	case milliseconds < 0:
		return refusal("ERR timeout is negative")
	case milliseconds > int64(math.MaxInt64/time.Millisecond):
		return refusal("ERR timeout is out of range")
	case all: // a monitor has no write commands to pause
		c.server.pause.extend(c.server.ctx, time.Now().Add(time.Duration(milliseconds)*time.Millisecond))
	}
	return c.okUnless(nil)
}

func (c *client) unpauseClients([]string) error {
	c.server.pause.lift()
	return c.okUnless(nil)
}
