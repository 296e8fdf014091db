package integration

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

// waitFileHas waits until the file has the text, and returns all of it.
func waitFileHas(t *testing.T, path, text string) (contents string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%q in %s", text, path), func() error {
		data, err := os.ReadFile(path)
		if contents = string(data); err == nil && !strings.Contains(contents, text) {
			return errors.New("it has:\n" + contents)
		}
		return err
	})
	return contents
}

func TestScriptsGetSentinelsArguments(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Nodes: 2})
	// A shell would split this name, and expand it.
	script := filepath.Join(c.Sandbox.Dir, "on $event; now")
	harness.Check(t, os.WriteFile(script, []byte("#!/bin/sh\nIFS='|'\necho \"$*\" >>calls\n"), 0o700))
	for _, m := range c.Monitors {
		m.AppendConfig("sentinel notification-script mymaster "+strconv.Quote(script), "sentinel client-reconfig-script mymaster "+strconv.Quote(script))
	}
	harness.Start(c.Monitors...)
	c.WaitReady()
	c.Nodes[0].Kill()

	from, to := c.Nodes[0].Addr().Port, c.Nodes[1].Addr().Port
	var all string
	for _, m := range c.Monitors {
		calls := filepath.Join(m.DataDir, "calls")
		waitFileHas(t, calls, fmt.Sprintf("+monitor|master mymaster 127.0.0.1 %d quorum 2\n", from))
		waitFileHas(t, calls, fmt.Sprintf("+switch-master|mymaster 127.0.0.1 %d 127.0.0.1 %d\n", from, to))
		all += waitFileHas(t, calls, fmt.Sprintf("|start|127.0.0.1|%d|127.0.0.1|%d\n", from, to))
	}
	if strings.Count(all, "mymaster|leader|start|") != 1 || strings.Count(all, "mymaster|observer|start|") != 2 || strings.Contains(all, "+slave|") {
		t.Errorf("want one leader, two observers and no +slave among the calls:\n%s", all)
	}
}

func TestLogAtWarningLevelTellsOfAFailover(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Nodes: 2, MonitorConfig: harness.Lines{harness.All: {"loglevel warning"}}})
	c.Nodes[0].Kill()
	harness.Eventually(t, "the event in the log", func() error {
		if log := c.Monitors[0].Log(); !strings.Contains(log, "# +switch-master") || strings.Contains(log, "+slave ") {
			return fmt.Errorf("it holds:\n%s", log)
		}
		return nil
	})
}

func TestSlowSubscriberIsDroppedAndDelaysNobody(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Nodes: 2, Monitors: 1})
	m := c.Monitors[0]
	healthy := m.Subscribe()
	slow, err := net.Dial("tcp", m.Addr().String())
	harness.Check(t, err)
	defer slow.Close()
	// Each pattern gets its own copy of every event.
	const patterns = 200
	for stars := range patterns {
		_, err := fmt.Fprintf(slow, "PSUBSCRIBE +set%s\r\n", strings.Repeat("*", stars))
		harness.Check(t, err)
	}
	waitReply(t, m, "INFO stats", fmt.Sprintf("pubsub_patterns:%d\r", patterns+1))

	sent := 0
	harness.Eventually(t, "the slow subscriber to be dropped", func() error {
		m.Must("SENTINEL", "SET", c.Name, "rename-command", "UNUSED", strings.Repeat("x", 8<<10))
		sent++
		if !strings.Contains(ask(t, m, "INFO stats"), "client_output_buffer_limit_disconnections:1\r") {
			return fmt.Errorf("it is there after %d events", sent)
		}
		return nil
	})
	if _, err := io.Copy(io.Discard, slow); err != nil && !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("reading to the end: %v", err)
	}
	c.Nodes[0].Kill()
	healthy.Wait("+switch-master")
	if got := len(healthy.Matching("+set ")); got != sent {
		t.Errorf("the healthy subscriber got %d of %d events", got, sent)
	}
}

func TestLogSurvivesRotationUnderEachName(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Nodes: 1, Monitors: harness.None})
	for _, name := range []string{"redis-sentinel", "valkey-sentinel", "redis-server"} {
		m := c.PrepareMonitor(harness.MonitorOptions{Kind: harness.Picket, Config: []string{"logfile log", "pidfile pid"}})
		link, log, pidfile := filepath.Join(c.Sandbox.Dir, name), filepath.Join(m.DataDir, "log"), filepath.Join(m.DataDir, "pid")
		harness.Check(t, os.Symlink(m.Program, link))
		m.Program, m.Args = link, []string{"--sentinel", "--sentinel", "parallel-syncs", "mymaster", "7"}
		m.Start()
		waitReply(t, m, "SENTINEL MASTER mymaster", "$parallel-syncs | $7")
		waitFileHas(t, pidfile, fmt.Sprintln(m.PID()))
		waitFileHas(t, log, "+monitor master mymaster")

		harness.Check(t, os.Rename(log, log+".1"))
		harness.Check(t, syscall.Kill(m.PID(), syscall.SIGHUP))
		m.Must("SENTINEL", "SET", c.Name, "quorum", 5)
		waitFileHas(t, log, "quorum 5")

		expectReply(t, m, "!closed", "SHUTDOWN")
		harness.Eventually(t, "a clean exit", func() error {
			if _, err := os.Stat(pidfile); m.ExitCode() != 0 || !os.IsNotExist(err) {
				return fmt.Errorf("the status is %d, and the pidfile: %w", m.ExitCode(), err)
			}
			return nil
		})
	}
}
