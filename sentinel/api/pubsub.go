package api

import (
	"fmt"
	"maps"
	"slices"
)

const (
	helloChannel     = "__sentinel__:hello"
	maxSubscriptions = 1024
	maxTopicBytes    = 256
)

// verbPrefix turns subscribe into psubscribe, and so on.
var verbPrefix = [2]string{channels: "", patterns: "p"}

func subscribe(kind topicKind) func(*client, []string) error {
	return func(c *client, topics []string) error {
		for _, topic := range topics {
			// Clients wait for one reply per topic, so each is confirmed or refused by itself.
			if err := c.subscribeTo(kind, topic); err != nil {
				c.fail(err)
			} else {
				c.confirm(verbPrefix[kind]+"subscribe", &topic)
			}
		}
		return nil
	}
}

func (c *client) subscribeTo(kind topicKind, topic string) error {
	switch _, already := c.subscriptions[kind][topic]; {
	case already:
	case len(topic) > maxTopicBytes:
		return fmt.Errorf("a channel or pattern cannot be longer than %d bytes", maxTopicBytes)
	case c.subscriptions.count() == maxSubscriptions:
		return fmt.Errorf("a connection cannot have more than %d subscriptions", maxSubscriptions)
	case !c.server.hub.subscribe(c, kind, topic):
		return fmt.Errorf("a monitor cannot serve more than %d different patterns", maxPatterns)
	}
	return nil
}

func unsubscribe(kind topicKind) func(*client, []string) error {
	verb := verbPrefix[kind] + "unsubscribe"
	return func(c *client, topics []string) error {
		if len(topics) == 0 {
			topics = slices.Sorted(maps.Keys(c.subscriptions[kind]))
		}
		if len(topics) == 0 {
			c.confirm(verb, nil)
		}
		for _, topic := range topics {
			c.server.hub.unsubscribe(c, kind, topic)
			// After the confirmation, a client would take an event for the reply to its next command.
			for _, m := range c.inbox.take() {
				c.writeMessage(m)
			}
			c.confirm(verb, &topic)
		}
		return nil
	}
}

func (c *client) confirm(verb string, topic *string) {
	c.out.Push(3)
	c.out.Bulk(verb)
	if topic == nil {
		c.out.Null()
	} else {
		c.out.Bulk(*topic)
	}
	c.out.Int(int64(c.subscriptions.count()))
}

// publish acknowledges a hello and drops it: peers are believed only from the watched servers.
func (c *client) publish(args []string) error {
	if args[0] != helloChannel {
		return refusal("ERR Only HELLO messages are accepted by Sentinel instances.")
	}
	c.out.Int(1)
	return nil
}
