package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Event is one message from a monitor, such as +switch-master.
type Event struct {
	Name    string
	Payload string
	At      time.Time
}

func (e Event) String() string { return e.Name + " " + e.Payload }

// Events collects what one monitor publishes.
type Events struct {
	monitor *Monitor

	mu     sync.Mutex
	events []Event
}

// Subscribe collects the monitor's events from now until the monitor or the test ends.
func (m *Monitor) Subscribe() *Events {
	t := m.cluster.t
	t.Helper()
	ctx := context.Background()
	subscription := m.Client().PSubscribe(ctx, "*")
	t.Cleanup(func() { subscription.Close() })
	_, err := subscription.ReceiveTimeout(ctx, Patience)
	Check(t, err)

	e := &Events{monitor: m}
	go e.collect(ctx, subscription)
	return e
}

func (e *Events) collect(ctx context.Context, subscription *redis.PubSub) {
	for {
		message, err := subscription.ReceiveMessage(ctx)
		if err != nil {
			return
		}
		e.mu.Lock()
		e.events = append(e.events, Event{Name: message.Channel, Payload: message.Payload, At: time.Now()})
		e.mu.Unlock()
	}
}

// Matching returns the events so far whose "name payload" starts with the prefix; "" gives all.
func (e *Events) Matching(prefix string) []Event {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(e.events), func(event Event) bool {
		return !strings.HasPrefix(event.String(), prefix)
	})
}

// Wait waits until events with the prefixes have come in that order, and returns the last of them.
func (e *Events) Wait(prefixes ...string) Event {
	t := e.monitor.cluster.t
	t.Helper()
	var last Event
	Eventually(t, fmt.Sprintf("events from %s", e.monitor), func() error {
		events, missing := e.Matching(""), prefixes
		for _, event := range events {
			if len(missing) > 0 && strings.HasPrefix(event.String(), missing[0]) {
				last, missing = event, missing[1:]
			}
		}
		if len(missing) > 0 {
			return fmt.Errorf("no %q in its place among %q", missing[0], events)
		}
		return nil
	})
	return last
}
