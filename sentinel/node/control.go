package node

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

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
		if c.usable(verify) {
			return
		}
		l.dropControl(c)
	}
	opened, err := l.open(ctx, "ctl")
	if err != nil {
		return
	}
	c := &control{conn: opened, session: sessions.Add(1)}
	if !c.usable(true) {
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

func (c *control) usable(verify bool) bool {
	if c.stuck() {
		return false
	}
	if !verify || !c.mu.TryLock() {
		return true
	}
	defer c.mu.Unlock()
	// An order may be waiting behind this.
	replies, err := c.do(time.Now().Add(abandonAfter), pingCommand)
	return err == nil && !replyStarts(replies[0].err, "NOAUTH", "ERR max number")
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

	result, err := c.obey(o)
	if err != nil {
		l.dropControl(c)
		return broken
	}
	return result
}

// obey uses a plain pipeline: in a transaction, one denied command would cancel the role change.
func (c *control) obey(o failover.Order) (failover.Result, error) {
	var commands []command
	queueIf := func(wanted bool, words ...string) (place int) {
		if wanted {
			commands = append(commands, words)
		}
		return len(commands) - 1
	}
	queueIf(o.KillScript, "SCRIPT", "KILL")
	pause := queueIf(o.Pause > 0, "CLIENT", "PAUSE", strconv.FormatInt(o.Pause.Milliseconds(), 10), "WRITE")
	role := queueIf(o.Role != failover.KeepRole, slaveOf(o)...)
	queueIf(o.KillClients, "CLIENT", "KILL", "TYPE", "normal")
	queueIf(o.KillSubscribers, "CLIENT", "KILL", "TYPE", "pubsub")
	queueIf(o.Unpause, "CLIENT", "UNPAUSE")
	info := queueIf(true, c.infos.command()...)
	replies, err := c.do(time.Time{}, commands...)
	if err != nil {
		return failover.Result{}, err
	}

	result := failover.Result{Node: o.Node, WasParked: o.Role == failover.Park && strings.Contains(replies[role].text, "Already")}
	result.Info, err = c.infos.read(replies[info])
	if o.Role != failover.KeepRole {
		err = cmp.Or(replies[role].err, err)
	} else if o.Pause > 0 {
		err = cmp.Or(replies[pause].err, err)
	}
	if err != nil {
		result.Refusal = err.Error()
	} else if o.Rewrite && result.Info.Follows != failover.Parking {
		// A server with no config file refuses, which does no harm.
		if _, err := c.do(time.Time{}, command{"CONFIG", "REWRITE"}); err != nil {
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
