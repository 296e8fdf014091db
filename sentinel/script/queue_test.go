package script

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// start returns a queue, and its events, in a directory that holds the script "s".
func start(t *testing.T, body string, timers Timers) (*Queue, <-chan string) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("s", []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	events := make(chan string, 100)
	q := NewQueue(timers, func(channel, payload string) { events <- channel + " " + payload })
	t.Cleanup(q.Close)
	return q, events
}

func waitFor(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", what)
		}
	}
}

func output(t *testing.T, q *Queue) string {
	t.Helper()
	waitFor(t, "an empty queue", func() bool { return len(q.Pending()) == 0 })
	text, _ := os.ReadFile("out")
	return string(text)
}

var quickRetries = Timers{MaxRuntime: time.Minute, RetryDelay: time.Microsecond}

func TestArgumentsReachTheScriptUntouchedByAShell(t *testing.T) {
	q, _ := start(t, `printf '%s|' "$@" > out`, quickRetries)
	q.Enqueue("s", "+sdown", "a  b; $(exit) *")
	if got := output(t, q); got != "+sdown|a  b; $(exit) *|" {
		t.Fatalf("got %q", got)
	}
}

func TestHowAScriptEndsDecidesItsRetries(t *testing.T) {
	for _, c := range []struct {
		path, end string
		runs      int
		event     string
	}{
		{"s", "exit 1", 10, "-script-error s 0 1"},
		{"s", "exit 3", 1, "-script-error s 0 3"},
		{"s", "kill -KILL $$", 10, "-script-error s 9 0"},
		{"missing", "", 0, "-script-error missing 0 2"},
	} {
		q, events := start(t, "echo >> out; "+c.end, quickRetries)
		q.Enqueue(c.path)
		if event, runs := <-events, len(output(t, q)); event != c.event || runs != c.runs {
			t.Errorf("%+v: got %q after %d runs", c, event, runs)
		}
	}
}

func TestAScriptThatCannotStartSaysWhy(t *testing.T) {
	q, events := start(t, "", quickRetries)
	out, err := os.Create("out")
	if err = errors.Join(err, os.WriteFile("s", []byte("#!/bin/sh\r\n"), 0o700)); err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	defer func(previous *os.File) { os.Stderr = previous }(os.Stderr)
	os.Stderr = out
	q.Enqueue("s")
	if event, text := <-events, output(t, q); event != "-script-error s 0 2" || !strings.Contains(text, "its first line") {
		t.Fatalf("got %q and %q", event, text)
	}
}

func TestAScriptThatRunsTooLongIsKilledAndRetriedLater(t *testing.T) {
	q, events := start(t, "sleep 30", quickRetries)
	q.SetTimers(Timers{MaxRuntime: time.Millisecond, RetryDelay: time.Hour})
	q.Enqueue("s")
	if event := <-events; !strings.HasPrefix(event, "-script-timeout s ") {
		t.Fatalf("got %q", event)
	}
	if p := q.Pending(); len(p) != 1 || p[0].PID != 0 || p[0].Runs != 1 || time.Until(p[0].At).Round(time.Hour) != time.Hour {
		t.Fatalf("got %+v", p)
	}
}

func TestAFullQueueDropsItsOldestWaitingScript(t *testing.T) {
	q, _ := start(t, "exec sleep 30", Timers{MaxRuntime: time.Minute, RetryDelay: time.Hour})
	for i := range maxQueued + 2 {
		q.Enqueue("s", strconv.Itoa(i))
	}
	var pids []int
	waitFor(t, "the first scripts to start", func() bool {
		pids = nil
		for _, s := range q.Pending()[:maxRunning] {
			pids = append(pids, s.PID)
		}
		return !slices.Contains(pids, 0)
	})
	pending := q.Pending()
	q.Close()
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	if next := pending[maxRunning]; len(pending) != maxQueued || next.Runs != 0 || next.Argv[1] != strconv.Itoa(maxRunning+2) {
		t.Fatalf("%d are pending, and the first to wait is %+v", len(pending), next)
	}
}

func TestAnInheritedDescriptorDoesNotReachAScript(t *testing.T) {
	fd, err := syscall.Dup(syscall.Stderr) // not close-on-exec, like one from a parent
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Close(fd) }()
	q, _ := start(t, `env test -e "/dev/fd/$1"; echo $? > out`, quickRetries)
	q.Enqueue("s", strconv.Itoa(fd))
	if got := output(t, q); got != "1\n" {
		t.Fatalf("descriptor %d leaked: %q", fd, got)
	}
}
