package node

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/picket-ha/picket/failover"
)

const (
	// hedgeAfter is how long a probe trusts its connection before it tries a new one beside it.
	hedgeAfter = 200 * time.Millisecond
	// freshAttempts covers a new connection that is killed at once, or accepted by a dying process.
	freshAttempts = 3
)

var pingCommand = command{"PING"}

// pong is a node's reply to a probe.
type pong struct {
	ping error
	info *failover.Info
}

// Probe pings the node, and opens the connections that are missing if it answers.
func (l *Link) Probe(p failover.Probe) failover.Answer {
	if l.refused {
		_ = redials(p).Wait(l.ctx) // it fails only for a closed link, as the dial then does
	}
	l.thrifty.Store(p.Thrifty)
	answer := failover.Answer{Node: p.Node}
	old := l.prober.Load()
	c, reply, err := l.ping(old, p)
	if err == nil {
		err, answer.Info, answer.IP = reply.ping, reply.info, c.ip
	} else {
		// After a silence it may be half open, or deep in retransmission back-off.
		l.subscriber.Swap(nil).close()
	}
	answer.Trouble, answer.Detail = diagnose(err)
	l.troubled.Store(answer.Trouble == failover.Refused || answer.Trouble == failover.Unanswered)

	switch l.refused = answer.Trouble == failover.Refused; {
	case l.refused:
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
	answer.Denied, answer.Unresolved = l.denied(), l.resolver.failure()
	return answer
}

// ping asks on the old connection if there is one, and else on a new one. It returns the one that replied.
func (l *Link) ping(old *conn, p failover.Probe) (*conn, pong, error) {
	start := time.Now()
	slow := false
	if old != nil {
		// Nearly every probe ends here, with no timer or context of its own.
		err := old.sendPing(start.Add(hedgeAfter), p.Info)
		if err == nil {
			err = old.fill()
		}
		slow = errors.Is(err, os.ErrDeadlineExceeded)
		if err == nil {
			if reply, err := old.receivePong(start.Add(p.Timeout), p.Info); err == nil {
				return old, reply, nil
			}
		}
	}
	ctx, cancel := context.WithDeadline(l.ctx, start.Add(p.Timeout))
	defer cancel()
	if slow {
		if c, reply := l.hedge(ctx, old, p); c != nil {
			return c, reply, nil
		}
	}
	l.prober.drop(old)
	return l.pingAfresh(ctx, p)
}

// hedge goes on waiting for the old connection, and tries new ones beside it. It returns nil if none replied.
func (l *Link) hedge(ctx context.Context, old *conn, p failover.Probe) (spare *conn, spareReply pong) {
	settled, hedged := false, make(chan struct{})
	hedgeCtx, cancelHedge := context.WithCancel(ctx)
	go func() {
		defer close(hedged)
		if spare, spareReply, settled = l.pingUntilSettled(hedgeCtx, p); settled {
			l.subscriber.Swap(nil).close()
			old.close()
		}
	}()
	reply, err := old.receivePong(deadlineOf(ctx), p.Info)
	cancelHedge()
	if <-hedged; err == nil && !settled {
		return old, reply
	}
	return spare, spareReply
}

// pingUntilSettled tries new connections until one is answered or refused, or ctx ends.
func (l *Link) pingUntilSettled(ctx context.Context, p failover.Probe) (c *conn, reply pong, settled bool) {
	// However many are slow, none is found silent for a connection that a firewall has forgotten.
	lastChance, tried := time.Now().Add(p.DownAfter/2-hedgeAfter), false
	for {
		if !tried && !time.Now().Before(lastChance) || spareDials.Allow() {
			tried = true
			if c, reply, err := l.pingAfresh(ctx, p); err == nil || errors.Is(err, syscall.ECONNREFUSED) {
				return c, reply, true
			}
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
			if err = c.sendPing(time.Time{}, true); err == nil {
				reply, err = c.receivePong(time.Time{}, true)
			}
			if stop() && err == nil {
				l.keep(&l.prober, c)
				return c, reply, nil
			}
			c.close()
			err = cmp.Or(ctx.Err(), err)
		}
		if !dropped(err) {
			break
		}
	}
	return nil, pong{}, err
}

func (c *conn) sendPing(deadline time.Time, withInfo bool) error {
	if withInfo {
		return c.send(deadline, pingCommand, c.infos.command())
	}
	return c.send(deadline, pingCommand)
}

func (c *conn) receivePong(deadline time.Time, withInfo bool) (pong, error) {
	if err := c.socket.SetReadDeadline(deadline); err != nil {
		return pong{}, err
	}
	count := 1
	if withInfo {
		count++
	}
	replies, err := c.receive(count)
	if err != nil {
		return pong{}, err
	}
	reply := pong{ping: replies[0].err}
	if replyStarts(reply.ping, "LOADING", "MASTERDOWN") {
		reply.ping = nil
	}
	if withInfo {
		reply.info, err = c.infos.read(replies[1])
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
