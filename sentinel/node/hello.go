package node

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/failover"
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
	// SUBSCRIBE goes out with the login, since go-redis's own cannot be renamed.
	c, err := l.open(ctx, "pubsub", []string{"SUBSCRIBE", helloChannel})
	if err != nil {
		return
	}
	messages := c.client.Subscribe(ctx)
	if err := messages.Ping(ctx); err != nil {
		messages.Close()
		c.close()
		if isReply(err) {
			l.subscribeDenied.Store(new(time.Now()))
		}
		return
	}
	l.subscribeDenied.Store(nil)
	l.keep(&l.subscriber, c)
	go l.listen(c, messages)
}

func (l *Link) listen(c *conn, messages *redis.PubSub) {
	for {
		received, err := messages.Receive(l.ctx)
		if err != nil {
			break
		}
		if message, ok := received.(*redis.Message); ok {
			if group, hello, ok := parseHello(message.Payload); ok {
				l.onHello(group, hello)
			}
		}
	}
	messages.Close()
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
	ctx, cancel := context.WithTimeout(l.ctx, publishTimeout)
	defer cancel()
	if c := l.publisher.Load(); c != nil && l.publish(ctx, c, group, hello) {
		return
	}
	if c, err := l.open(ctx, "hello"); err == nil {
		l.keep(&l.publisher, c)
		l.publish(ctx, c, group, hello)
	}
}

func (l *Link) publish(ctx context.Context, c *conn, group string, h failover.Hello) bool {
	text := fmt.Sprintf("%s,%d,%s,%d,%s,%s,%d,%d", cmp.Or(h.Addr.Host, l.LocalIP()), h.Addr.Port,
		h.ID, h.Epoch, group, h.Master.Host, h.Master.Port, h.MasterEpoch)
	if reply, err := c.do(ctx, "PUBLISH", helloChannel, text); err != nil || replyStarts(reply.Err(), "NOAUTH") {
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
