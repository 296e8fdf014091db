package main

import (
	"context"
	"maps"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/client"
)

const (
	// echoTime is how far apart monitors may tell of the same thing.
	echoTime    = 2 * time.Second
	redialPause = time.Second
)

func newEventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events [GLOB]",
		Short: "Follow the monitors' events, until Ctrl-C",
		Long: "Events listens to every monitor known at its start, so it goes on when one dies.\n" +
			"What several of them say at once is printed once.",
		Example: "  picket events\n  picket events mymaster --json | jq 'select(.event == \"+switch-master\")'",
		Args:    cobra.MaximumNArgs(1),
	}
	all := cmd.Flags().Bool("all", false, "print each monitor's copy of an event")
	return talking(cmd, func(c call) error { return followEvents(c, *all) })
}

// feed prints the events of several monitors.
type feed struct {
	call
	all bool

	mu     sync.Mutex
	echoes map[string]*echo
	swept  time.Time
}

// echo counts how often an event has been printed lately, and how often each monitor has sent it.
type echo struct {
	last    time.Time
	printed int
	sent    map[string]int
}

func followEvents(c call, all bool) error {
	survey, err := c.prompt()
	if err != nil {
		return err
	}
	survey.Close()
	access, err := c.access()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	f := &feed{call: c, all: all, echoes: map[string]*echo{}}
	var following sync.WaitGroup
	for _, m := range survey.Members {
		if m.Client == nil {
			f.note(m.Err.Error())
			continue
		}
		following.Go(func() { f.follow(ctx, client.New(m.Addr, access)) })
	}
	following.Wait()
	return nil
}

func (f *feed) follow(ctx context.Context, monitor *client.Client) {
	defer monitor.Close()
	for lost := false; ctx.Err() == nil; {
		err := monitor.Follow(ctx, func() {
			lost = false
			f.note("Following " + monitor.Addr().String())
		}, f.print)
		if !lost && ctx.Err() == nil {
			f.note("Lost " + err.Error())
		}
		lost = true
		select {
		case <-ctx.Done():
		case <-time.After(redialPause):
		}
	}
}

func (f *feed) note(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notes.line("%s", text)
}

func (f *feed) print(e client.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.args) > 0 && !matches(f.args[0], e.Group()) || !f.all && f.isEcho(e) {
		return
	}
	if f.asJSON {
		// A closed pipe ends the process by its signal.
		_ = f.json(e)
		return
	}
	name := strong(e.Name)
	switch {
	case e.Name == "+sdown", e.Name == "+odown", strings.HasPrefix(e.Name, "-failover"):
		name = bad(e.Name)
	case e.Name == "-sdown", e.Name == "-odown", e.Name == "+switch-master":
		name = good(e.Name)
	}
	f.line("%s  %s  %s %s", e.At.Format("15:04:05.000"), e.Monitor, name, e.Payload)
}

// isEcho reports whether another monitor has just said the same. One that repeats itself is heard again.
func (f *feed) isEcho(e client.Event) bool {
	if e.At.Sub(f.swept) > echoTime {
		maps.DeleteFunc(f.echoes, func(_ string, old *echo) bool { return e.At.Sub(old.last) > echoTime })
		f.swept = e.At
	}
	key := e.Name + " " + e.Payload
	seen := f.echoes[key]
	if seen == nil {
		seen = &echo{sent: map[string]int{}}
		f.echoes[key] = seen
	}
	seen.last = e.At
	if seen.sent[e.Monitor]++; seen.sent[e.Monitor] <= seen.printed {
		return true
	}
	seen.printed++
	return false
}
