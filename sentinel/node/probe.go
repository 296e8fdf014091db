package node

import (
	"cmp"
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/failover"
)

const (
	// hedgeAfter is how long a probe trusts its connection before it tries a new one beside it.
	hedgeAfter = 200 * time.Millisecond
	// freshAttempts covers a new connection that is killed at once, or accepted by a dying process.
	freshAttempts = 3
)

// pong is a node's reply to a probe.
type pong struct {
	ping error
	info *failover.Info
}

// Probe pings the node, and opens the connections that are missing if it answers.
func (l *Link) Probe(p failover.Probe) failover.Answer {
	ctx, cancel := context.WithTimeout(l.ctx, p.Timeout)
	defer cancel()
	answer := failover.Answer{Node: p.Node}

	old := l.prober.Load()
	c, reply, err := l.ping(ctx, old, p)
	if err == nil {
		err, answer.Info, answer.IP = reply.ping, reply.info, hostOf(c.socket.RemoteAddr())
	} else {
		// After a silence it may be half open, or deep in retransmission back-off.
		l.subscriber.Swap(nil).close()
	}
	answer.Trouble, answer.Detail = diagnose(err)

	switch {
	case answer.Trouble == failover.Refused:
		l.disconnect()
	case answer.Trouble == failover.Blind && c != nil:
		// The next probe logs in again.
		answer.Detail = cmp.Or(c.authErr, err).Error()
		l.disconnect()
	case c != nil:
		l.tend(c != old, answer.Info, p.NeedsPause)
	}
	if control := l.control.Load(); control != nil {
		answer.Session = control.session
	}
	answer.Denied, answer.Unresolved = l.rights.load(), l.resolver.failure()
	return answer
}

// ping asks on the old connection if there is one, and else on a new one. It returns the one that replied.
func (l *Link) ping(ctx context.Context, old *conn, p failover.Probe) (*conn, pong, error) {
	if old == nil {
		return l.pingAfresh(ctx, p)
	}
	var (
		spare      *conn
		spareReply pong
		settled    bool
	)
	hedged := make(chan struct{})
	hedgeCtx, cancelHedge := context.WithCancel(ctx)
	defer cancelHedge()
	hedge := time.AfterFunc(hedgeAfter, func() {
		defer close(hedged)
		if spare, spareReply, settled = l.pingUntilSettled(hedgeCtx, p); settled {
			l.subscriber.Swap(nil).close()
			old.close()
		}
	})
	reply, err := old.ping(ctx, p.Info)
	if !hedge.Stop() {
		cancelHedge()
		if <-hedged; spare != nil {
			return spare, spareReply, nil
		}
	}
	if err == nil && !settled {
		return old, reply, nil
	}
	l.prober.drop(old)
	return l.pingAfresh(ctx, p)
}

// pingUntilSettled tries new connections until one is answered or refused, or ctx ends.
func (l *Link) pingUntilSettled(ctx context.Context, p failover.Probe) (c *conn, reply pong, settled bool) {
	for {
		c, reply, err := l.pingAfresh(ctx, p)
		if err == nil || errors.Is(err, syscall.ECONNREFUSED) {
			return c, reply, true
		}
		select {
		case <-time.After(hedgeAfter):
		case <-ctx.Done():
			return nil, pong{}, false
		}
	}
}

func (l *Link) pingAfresh(ctx context.Context, p failover.Probe) (c *conn, reply pong, err error) {
	if err := l.resolver.prepare(ctx, p.LastIP); err != nil {
		return nil, pong{}, err
	}
	for range freshAttempts {
		if c, err = l.open(ctx, "cmd"); err == nil {
			stop := context.AfterFunc(ctx, c.close)
			if reply, err = c.ping(ctx, true); stop() && err == nil {
				l.keep(&l.prober, c)
				return c, reply, nil
			}
			c.close()
			err = cmp.Or(ctx.Err(), err)
		}
		if !dropped(err) && !errors.Is(err, errNoRedial) {
			break
		}
	}
	return nil, pong{}, err
}

func (c *conn) ping(ctx context.Context, withInfo bool) (pong, error) {
	pipe := c.client.Pipeline()
	ping := c.queue(ctx, pipe, "PING")
	var info *redis.Cmd
	if withInfo {
		info = c.queue(ctx, pipe, "INFO")
	}
	if _, err := exec(ctx, pipe); err != nil {
		return pong{}, err
	}
	reply := pong{ping: ping.Err()}
	if replyStarts(reply.ping, "LOADING", "MASTERDOWN") {
		reply.ping = nil
	}
	if withInfo {
		var err error
		reply.info, err = readInfo(info)
		reply.ping = cmp.Or(reply.ping, err)
	}
	return reply, nil
}

// diagnose tells the node's faults from this monitor's own.
func diagnose(err error) (failover.Trouble, string) {
	_, unresolved := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil:
		return failover.NoTrouble, ""
	case errors.Is(err, syscall.ECONNREFUSED):
		return failover.Refused, "connection refused"
	case unresolved, Rejected(err), errors.Is(err, errNoInfo), replyStarts(err, "NOAUTH", "WRONGPASS", "NOPERM", "DENIED"),
		errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.EADDRNOTAVAIL):
		return failover.Blind, err.Error()
	case isReply(err):
		return failover.Unwell, err.Error()
	case errors.Is(err, context.DeadlineExceeded):
		return failover.Unanswered, "no reply"
	}
	return failover.Unanswered, err.Error()
}
