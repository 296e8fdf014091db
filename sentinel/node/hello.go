package node

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/resp"
)

const (
	helloChannel   = "__sentinel__:hello"
	maxHelloSize   = 4096
	publishTimeout = 2 * time.Second
)

func (l *Link) wantsSubscription() bool {
	denied := l.subscribeDenied.Load()
	return l.subscriber.Load() == nil && (denied == nil || time.Since(*denied) > recheckDenied)
}

// subscribe listens for hellos. The blocked read also hears at once when the server dies.
func (l *Link) subscribe(ctx context.Context) {
	c, err := l.open(ctx, "pubsub")
	if err != nil {
		return
	}
	replies, err := c.do(deadlineOf(ctx), command{"SUBSCRIBE", helloChannel})
	if err == nil && replies[0].err != nil {
		l.subscribeDenied.Store(new(time.Now()))
	}
	if err != nil || replies[0].err != nil || c.socket.SetReadDeadline(time.Time{}) != nil {
		c.close()
		return
	}
	l.subscribeDenied.Store(nil)
	l.keep(&l.subscriber, c)
	go l.listen(c)
}

func (l *Link) listen(c *conn) {
	for {
		raw, err := c.next()
		if err != nil {
			break
		}
		if message := resp.Elements(raw); len(message) == 3 {
			if group, hello, ok := parseHello(string(resp.Text(message[2]))); ok {
				l.onHello(group, hello)
			}
		}
		c.trim()
	}
	if l.subscriber.drop(c) {
		l.onChange()
	}
}

// Greet publishes a hello, unless the last one is still on its way. With no host in hello.Addr, it
// announces the local address of the connection.
func (l *Link) Greet(group string, hello failover.Hello) {
	if !l.publishing.TryLock() {
		return
	}
	defer l.publishing.Unlock()
	if l.subscriber.Load() == nil {
		// Others answer a newcomer at once, and it should be listening by then.
		l.tending.Lock()
		l.tending.Unlock() //nolint:staticcheck // it only waits
	}
	deadline := time.Now().Add(publishTimeout)
	if c := l.publisher.Load(); c != nil && l.publish(deadline, c, group, hello) {
		return
	}
	ctx, cancel := context.WithDeadline(l.ctx, deadline)
	defer cancel()
	if c, err := l.open(ctx, "hello"); err == nil {
		l.keep(&l.publisher, c)
		l.publish(deadline, c, group, hello)
	}
}

func (l *Link) publish(deadline time.Time, c *conn, group string, h failover.Hello) bool {
	text := fmt.Sprintf("%s,%d,%s,%d,%s,%s,%d,%d", cmp.Or(h.Addr.Host, l.LocalIP()), h.Addr.Port,
		h.ID, h.Epoch, group, h.Master.Host, h.Master.Port, h.MasterEpoch)
	if replies, err := c.do(deadline, command{"PUBLISH", helloChannel, text}); err != nil || replyStarts(replies[0].err, "NOAUTH") {
		l.publisher.drop(c)
		return false
	}
	return true
}

// parseHello reads ip,port,id,epoch,group,master-ip,master-port,master-epoch. A group's name may
// hold commas.
func parseHello(text string) (group string, h failover.Hello, ok bool) {
	if len(text) > maxHelloSize {
		return "", h, false
	}
	fields := strings.Split(text, ",")
	if len(fields) < 8 {
		return "", h, false
	}
	tail := fields[len(fields)-3:]
	addr, addrOK := parseAddr(fields[0], fields[1])
	master, masterOK := parseAddr(tail[0], tail[1])
	epoch, epochErr := strconv.ParseUint(fields[3], 10, 64)
	masterEpoch, masterEpochErr := strconv.ParseUint(tail[2], 10, 64)
	h = failover.Hello{ID: fields[2], Addr: addr, Epoch: epoch, Master: master, MasterEpoch: masterEpoch}
	ok = addrOK && masterOK && epochErr == nil && masterEpochErr == nil && len(h.ID) == 40 && isWord(h.ID)
	return strings.Join(fields[4:len(fields)-3], ","), h, ok
}

func parseAddr(host, port string) (failover.Addr, bool) {
	number, err := strconv.ParseUint(port, 10, 16)
	return failover.Addr{Host: host, Port: int(number)}, err == nil && len(host) <= 255 && isWord(host)
}

// isWord reports whether text can stand as one field of an event or a config line.
func isWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || r == '"' || r == '\'' })
}
