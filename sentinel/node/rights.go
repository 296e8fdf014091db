package node

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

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

func (l *Link) maybeCheckRights(restarted, withPause bool) {
	age := time.Since(l.rights.checked)
	if !restarted && withPause == l.rights.withPause && age < recheckRights && (l.rights.load() == 0 || age < recheckDenied) {
		return
	}
	l.rights.checked, l.rights.withPause = time.Now(), withPause
	// The usual ACL denies CLIENT PAUSE, and asking in vain would fill the server's ACL log.
	go l.checkRights(withPause)
}

// checkRights queues each command in a transaction that is never executed. Redis checks names and
// rights as it queues.
func (l *Link) checkRights(withPause bool) {
	ctx, cancel := context.WithTimeout(l.ctx, rightsTimeout)
	defer cancel()
	c, err := l.open(ctx, "check")
	if err != nil {
		return
	}
	defer c.close()
	if multi, err := c.do(ctx, "MULTI"); err != nil || multi.Val() != "OK" {
		return
	}
	pipe := c.client.Pipeline()
	checks := map[failover.Rights]*redis.Cmd{
		failover.RightSlaveOf: c.queue(ctx, pipe, "SLAVEOF", "localhost", "not-a-port"),
		failover.RightKill:    c.queue(ctx, pipe, "CLIENT", "KILL", "TYPE", "not-a-type"),
		failover.RightRewrite: c.queue(ctx, pipe, "CONFIG", "REWRITE"),
	}
	if withPause {
		checks[failover.RightPause] = c.queue(ctx, pipe, "CLIENT", "PAUSE", "0", "WRITE")
	}
	if _, err := exec(ctx, pipe); err != nil {
		return
	}
	var denied failover.Rights
	for right, cmd := range checks {
		if replyStarts(cmd.Err(), "NOPERM", "ERR unknown") {
			denied |= right
		}
	}
	l.rights.denied.Store(uint32(denied))
}
