package api

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
)

func TestSubscribersGetEventsInTheirProtocol(t *testing.T) {
	server := start(t, Options{})
	resp2 := server.dial().converse(`
		unsubscribe => *[unsubscribe $-1 :0]
		subscribe +sdown +odown => *[subscribe +sdown :1] => *[subscribe +odown :2]
		psubscribe [-+]sdown => *[psubscribe [-+]sdown :3]
		ping x => *[pong x]
		role => -ERR Can't execute 'role': only (P|S)SUBSCRIBE…`)
	resp3 := server.dial().converse(`
		hello 3 => …
		psubscribe * => >[psubscribe * :1]
		ping => +PONG`)
	server.Publish("+slave", "first")
	server.Publish("+sdown", "a\r\nb")
	resp2.expect("*[message +sdown a\r\nb]", "*[pmessage [-+]sdown +sdown a\r\nb]")
	resp3.expect(">[pmessage * +slave first]", ">[pmessage * +sdown a\r\nb]")

	resp2.converse(`
		unsubscribe => *[unsubscribe +odown :2] => *[unsubscribe +sdown :1]
		punsubscribe never [-+]sdown => *[punsubscribe never :1] => *[punsubscribe [-+]sdown :0]
		ping => +PONG`)
	must(t, resp3.Close())
	eventually(t, "no topic is left", func() bool { return server.hub.counts() == [2]int{} })
}

func TestEveryOneOfManySubscribersGetsEventsInOrder(t *testing.T) {
	server := start(t, Options{})
	subscribers := make([]*testClient, 2*chainLength+1)
	for i := range subscribers {
		subscribers[i] = server.dial().converse("subscribe a => …")
	}
	server.Publish("a", "1")
	server.Publish("a", "2")
	for _, c := range subscribers {
		c.expect("*[message a 1]", "*[message a 2]")
	}
}

func TestNoEventArrivesOutsideItsSubscription(t *testing.T) {
	server := start(t, Options{})
	c := server.dial()
	var publisher sync.WaitGroup
	defer publisher.Wait()
	for range 200 {
		publisher.Go(func() {
			for range 200 {
				server.Publish("a", "x")
			}
		})
		c.converse("subscribe a => *[subscribe a :1]")
		for reply := c.do("unsubscribe"); reply != "*[unsubscribe a :0]"; reply = c.read() {
			if reply != "*[message a x]" {
				t.Fatalf("got %q", reply)
			}
		}
		c.converse("ping => +PONG")
	}
}

func TestStalledSubscriberIsDroppedAndDelaysNobody(t *testing.T) {
	server := start(t, Options{})
	stalled, reader := server.dial().converse("subscribe a => …"), server.dial().converse("subscribe a => …")
	padding := strings.Repeat("x", 64<<10)
	for i := 0; server.counters.slowSubscribers.Load() == 0; i++ {
		server.Publish("a", fmt.Sprint(i, padding))
		if got := reader.read(); !strings.HasPrefix(got, fmt.Sprint("*[message a ", i, "x")) {
			t.Fatalf("event %d is %.30q", i, got)
		}
	}
	_, err := io.Copy(io.Discard, stalled)
	must(t, err)
}

func TestSubscriptionsAreLimited(t *testing.T) {
	server := start(t, Options{})
	for i := range maxPatterns / maxSubscriptions {
		c := server.dial()
		for j := range maxSubscriptions {
			c.do(fmt.Sprintf("psubscribe %d.%d", i, j))
		}
		c.converse("subscribe more => -ERR a connection cannot have more than 1024 subscriptions")
	}
	server.dial().converse(`
		psubscribe new 0.0 => -ERR a monitor cannot serve more than 4096 different patterns => *[psubscribe 0.0 :1]
		subscribe ` + strings.Repeat("x", maxTopicBytes+1) + ` => -ERR a channel or pattern cannot be longer than 256 bytes`)
}
