package node

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/failover"
)

// abandonAfter is how long an order may stay unanswered by a node that answers probes.
const abandonAfter = time.Second

// sessions numbers control connections across links, so that no number is used twice.
var sessions atomic.Uint64

// control is the connection that carries orders. It never publishes, since a write pause would
// block everything behind that.
type control struct {
	*conn
	session uint64
	mu      sync.Mutex
	// busySince is when the order in flight was sent; nil if there is none.
	busySince atomic.Pointer[time.Time]
}

func (l *Link) dropControl(c *control) {
	if c != nil {
		l.control.CompareAndSwap(c, nil)
		c.close()
	}
}

// tendControl replaces a control connection that is missing or dead. A new one completes a round
// trip first, so that the server knows it and a later CLIENT KILL is sure to hit it.
func (l *Link) tendControl(ctx context.Context, verify bool) {
	if c := l.control.Load(); c != nil {
		if c.usable(ctx, verify) {
			return
		}
		l.dropControl(c)
	}
	opened, err := l.open(ctx, "ctl")
	if err != nil {
		return
	}
	c := &control{conn: opened, session: sessions.Add(1)}
	if !c.usable(ctx, true) {
		c.close()
		return
	}
	if l.control.Store(c); l.outdated(opened) {
		l.dropControl(c)
	}
}

func (c *control) stuck() bool {
	since := c.busySince.Load()
	return since != nil && time.Since(*since) >= abandonAfter
}

func (c *control) usable(ctx context.Context, verify bool) bool {
	if c.stuck() {
		return false
	}
	if !verify || !c.mu.TryLock() {
		return true
	}
	defer c.mu.Unlock()
	// An order may be waiting behind this.
	ctx, cancel := context.WithTimeout(ctx, abandonAfter)
	defer cancel()
	ping, err := c.do(ctx, "PING")
	return err == nil && !replyStarts(ping.Err(), "NOAUTH", "ERR max number")
}

// Obey carries out an order on its session. It waits for as long as that connection lives.
func (l *Link) Obey(o failover.Order) failover.Result {
	broken := failover.Result{Node: o.Node, Broken: true}
	c := l.control.Load()
	if c == nil || c.session != o.Session {
		return broken
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busySince.Store(new(time.Now()))
	defer c.busySince.Store(nil)

	result, err := c.obey(l.ctx, o)
	if err != nil {
		l.dropControl(c)
		return broken
	}
	return result
}

// obey uses a plain pipeline: in a transaction, one denied command would cancel the role change.
func (c *control) obey(ctx context.Context, o failover.Order) (failover.Result, error) {
	pipe := c.client.Pipeline()
	queueIf := func(wanted bool, words ...string) *redis.Cmd {
		if !wanted {
			return redis.NewCmd(ctx)
		}
		return c.queue(ctx, pipe, words...)
	}
	queueIf(o.KillScript, "SCRIPT", "KILL")
	pause := queueIf(o.Pause > 0, "CLIENT", "PAUSE", strconv.FormatInt(o.Pause.Milliseconds(), 10), "WRITE")
	role := queueIf(o.Role != failover.KeepRole, slaveOf(o)...)
	queueIf(o.KillClients, "CLIENT", "KILL", "TYPE", "normal")
	queueIf(o.KillSubscribers, "CLIENT", "KILL", "TYPE", "pubsub")
	queueIf(o.Unpause, "CLIENT", "UNPAUSE")
	info := c.queue(ctx, pipe, "INFO")
	if _, err := exec(ctx, pipe); err != nil {
		return failover.Result{}, err
	}

	status, _ := role.Val().(string)
	result := failover.Result{Node: o.Node, WasParked: o.Role == failover.Park && strings.Contains(status, "Already")}
	var err error
	result.Info, err = readInfo(info)
	switch {
	case role.Err() != nil:
		result.Refusal = role.Err().Error()
	case pause.Err() != nil && o.Role == failover.KeepRole:
		result.Refusal = pause.Err().Error()
	case err != nil:
		result.Refusal = err.Error()
	case o.Rewrite && result.Info.Follows != failover.Parking:
		// A server with no config file refuses, which does no harm.
		if _, err := c.do(ctx, "CONFIG", "REWRITE"); err != nil {
			return failover.Result{}, err
		}
	}
	return result, nil
}

// slaveOf uses the old name of the command, which is the one that deployed ACLs grant.
func slaveOf(o failover.Order) []string {
	switch o.Role {
	case failover.Promote:
		return []string{"SLAVEOF", "NO", "ONE"}
	case failover.Follow:
		return []string{"SLAVEOF", o.Master.Host, strconv.Itoa(o.Master.Port)}
	default:
		return []string{"SLAVEOF", failover.Parking.Host, strconv.Itoa(failover.Parking.Port)}
	}
}
