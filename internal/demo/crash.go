package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// writesEachSide is how many writes are made before the crash, and again after it.
const writesEachSide = 500

// crashMaster kills the master under a writer, and prints what the writer and a subscriber saw.
func (c *cluster) crashMaster(ctx context.Context, out io.Writer) error {
	var story timeline
	for _, monitor := range c.monitors {
		client := connect(monitor)
		defer client.Close()
		events := client.PSubscribe(ctx, "+*")
		defer events.Close()
		if _, err := events.Receive(ctx); err != nil {
			return fmt.Errorf("subscribe to %s: %w", monitor.Name, err)
		}
		go story.follow(events.Channel())
	}

	w := newWriter(c.monitors)
	defer w.client.Close()
	fmt.Fprintln(out, "\nWriting through go-redis's stock Sentinel client and through the proxy, and killing the master...")
	if err := w.waitForReplicas(ctx, len(c.nodes)-1); err != nil {
		return err
	}
	plain, err := newPlainClient(ctx, c.proxy)
	if err != nil {
		return err
	}
	stop, counted := make(chan struct{}), make(chan error, 1)
	go func() { counted <- plain.count(stop) }()
	if err := w.write(ctx, writesEachSide); err != nil {
		return err
	}
	story.add("killed", "kill -9 of the master, "+c.master.String())
	c.nodes[0].Kill()
	if err := w.write(ctx, 1); err != nil {
		return err
	}
	story.add("clients moved", "the new master acknowledged a write")
	if err := w.write(ctx, writesEachSide-1); err != nil {
		return err
	}

	close(stop)
	lost, err := w.lost(ctx)
	if err = errors.Join(err, <-counted); err != nil {
		return err
	}
	story.print(out)
	fmt.Fprintf(out, "\nWrites lost: %d of %d acknowledged.\n%s\n", lost, w.acknowledged, plain)
	return nil
}

// timeline holds the first time that each step of the failover was seen.
type timeline struct {
	mu    sync.Mutex
	steps []step
}

type step struct {
	at           time.Time
	name, detail string
}

func (t *timeline) add(name, detail string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.ContainsFunc(t.steps, func(s step) bool { return s.name == name }) {
		t.steps = append(t.steps, step{time.Now(), name, detail})
	}
}

func (t *timeline) follow(events <-chan *redis.Message) {
	for event := range events {
		switch fields := strings.Fields(event.Payload); {
		case event.Channel == "+sdown" && strings.HasPrefix(event.Payload, "master "):
			t.add("down", "a monitor found the master gone")
		case event.Channel == "+odown":
			t.add("agreed", "a majority of the monitors said so")
		case event.Channel == "+switch-master" && len(fields) == 5:
			t.add("promoted", net.JoinHostPort(fields[3], fields[4])+" is the master")
		}
	}
}

func (t *timeline) print(out io.Writer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintln(out)
	for _, s := range t.steps {
		fmt.Fprintf(out, "  %7.1f ms  %-14s %s\n", s.at.Sub(t.steps[0].at).Seconds()*1000, s.name, s.detail)
	}
}
