package node

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/failover"
)

const (
	recheckRights = time.Minute
	recheckDenied = 3 * time.Second
	rightsTimeout = 2 * time.Second
)

// rights is what the node would deny, found out before a failover needs it.
type rights struct {
	denied  atomic.Uint32
	checked time.Time
	// withPause is set if the last check included CLIENT PAUSE.
	withPause bool
}

func (r *rights) load() failover.Rights { return failover.Rights(r.denied.Load()) }

// denied is what the node is known to refuse.
func (l *Link) denied() failover.Rights {
	if l.subscribeDenied.Load() != nil {
		return l.rights.load() | failover.RightSubscribe
	}
	return l.rights.load()
}

func (l *Link) maybeCheckRights(restarted, withPause bool) {
	r, now := &l.rights, time.Now()
	age := now.Sub(r.checked)
	due := restarted || withPause != r.withPause ||
		r.load() != 0 && age > recheckDenied && deniedChecks.Allow() || age > recheckRights && routineChecks.Allow()
	if !due {
		return
	}
	r.checked, r.withPause = now, withPause
	// The usual ACL denies CLIENT PAUSE, and asking in vain would fill the server's ACL log.
	go l.checkRights(withPause)
}

// checkRights queues each command in a transaction that is never executed. Redis checks names and
// rights as it queues.
func (l *Link) checkRights(withPause bool) {
	if rightsChecks.Wait(l.ctx) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(l.ctx, rightsTimeout)
	defer cancel()
	c, err := l.open(ctx, "check")
	if err != nil {
		return
	}
	defer c.close()
	if multi, err := c.do(deadlineOf(ctx), command{"MULTI"}); err != nil || multi[0].text != "OK" {
		return
	}
	checked := []failover.Rights{failover.RightSlaveOf, failover.RightKill, failover.RightRewrite, failover.RightPause}
	checks := []command{{"SLAVEOF", "localhost", "not-a-port"}, {"CLIENT", "KILL", "TYPE", "not-a-type"}, {"CONFIG", "REWRITE"}}
	if withPause {
		checks = append(checks, command{"CLIENT", "PAUSE", "0", "WRITE"})
	}
	replies, err := c.do(deadlineOf(ctx), checks...)
	if err != nil {
		return
	}
	var denied failover.Rights
	for i, reply := range replies {
		if replyStarts(reply.err, "NOPERM", "ERR unknown") {
			denied |= checked[i]
		}
	}
	l.rights.denied.Store(uint32(denied))
}
