package client

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// quietLimit is how long a subscription may be silent before the monitor is pinged, and then given up.
const quietLimit = 5 * time.Second

// Event is one message from a monitor, in Sentinel's form.
type Event struct {
	At      time.Time `json:"at"`
	Monitor string    `json:"monitor"`
	Name    string    `json:"event"`
	Payload string    `json:"payload"`
}

// Group is the name of the group that the event is about; "" if there is none.
func (e Event) Group() string {
	words := strings.Fields(e.Payload)
	switch {
	case len(words) > 5 && words[4] == "@":
		return words[5]
	case len(words) > 1 && words[0] == "master" && e.Name != "+switch-master":
		return words[1]
	case len(words) > 0 && e.Name == "+switch-master":
		return words[0]
	}
	return ""
}

// Follow calls subscribed, and then heard for each event, until ctx ends or the connection fails.
func (c *Client) Follow(ctx context.Context, subscribed func(), heard func(Event)) error {
	subscription := c.redis.PSubscribe(ctx, "*")
	defer subscription.Close()
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	for pinged := false; ; {
		received, err := subscription.ReceiveTimeout(ctx, quietLimit)
		if pinged = !pinged && errors.Is(err, os.ErrDeadlineExceeded); pinged {
			err = subscription.Ping(ctx)
		}
		if err != nil {
			return c.explain(err)
		}
		switch message := received.(type) {
		case *redis.Subscription:
			subscribed()
		case *redis.Message:
			heard(Event{At: time.Now(), Monitor: c.addr.String(), Name: message.Channel, Payload: message.Payload})
		}
	}
}
