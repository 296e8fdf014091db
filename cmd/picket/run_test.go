package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/sandbox"
)

const patience = 30 * time.Second

// TestMain lets the test binary stand in for picket when it is run under Sentinel's name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "redis-sentinel" {
		main()
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func waitFor(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", what)
		}
	}
}

func contents(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// install moves the test to a directory that holds ./redis-sentinel and sentinel.conf.
func install(t *testing.T, lines string) {
	t.Helper()
	box, err := sandbox.New()
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	port, err := box.FreePort()
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	t.Chdir(t.TempDir())
	must(t, os.Symlink(self, "redis-sentinel"))
	must(t, os.WriteFile("sentinel.conf", fmt.Appendf(nil, "bind 127.0.0.1\nport %d\npidfile pid\nlogfile log\n%s", port, lines), 0o600))
}

func sentinelCommand(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, "./redis-sentinel", append([]string{"sentinel.conf"}, args...)...)
}

func TestSystemdHearsOfTheStartAndTheStop(t *testing.T) {
	install(t, "daemonize yes\n")
	systemd, err := net.ListenPacket("unixgram", "notify")
	must(t, err)
	defer systemd.Close()
	must(t, systemd.SetDeadline(time.Now().Add(patience)))
	hear := func(want string) {
		t.Helper()
		message := make([]byte, 100)
		n, _, err := systemd.ReadFrom(message)
		if err != nil || !strings.Contains(string(message[:n]), want) {
			t.Fatalf("waiting for %s: got %q, %v\n%s", want, message[:n], err, contents("log"))
		}
	}
	monitor := sentinelCommand(t, "--supervised", "systemd", "--sentinel")
	monitor.Env = append(os.Environ(), "NOTIFY_SOCKET=notify")
	must(t, monitor.Start())
	hear("READY=1")
	if got := contents("pid"); got != fmt.Sprintln(monitor.Process.Pid) {
		t.Errorf("the pidfile holds %q, not %d", got, monitor.Process.Pid)
	}
	must(t, monitor.Process.Signal(syscall.SIGHUP))
	must(t, monitor.Process.Signal(syscall.SIGTERM))
	hear("STOPPING=1")
	must(t, monitor.Wait())
	if contents("pid") != "" {
		t.Error("the pidfile is still there")
	}
}

func TestADaemonStartsOnceAndASecondCopyHarmsNothing(t *testing.T) {
	install(t, "")
	starter := sentinelCommand(t, "-")
	starter.Stdin = strings.NewReader("daemonize yes\n")
	if output, err := starter.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	pid, err := strconv.Atoi(strings.TrimSpace(contents("pid")))
	must(t, err)
	defer func() {
		must(t, syscall.Kill(pid, syscall.SIGINT))
		waitFor(t, "the daemon's last line", func() bool { return strings.Contains(contents("log"), "has stopped") })
		waitFor(t, "the pidfile to go", func() bool { return contents("pid") == "" })
	}()
	waitFor(t, "the first save", func() bool { return strings.Contains(contents("sentinel.conf"), "myid") })

	before := contents("pid") + contents("sentinel.conf")
	for _, daemonize := range []string{"no", "yes"} {
		second := sentinelCommand(t, "--daemonize", daemonize)
		output, _ := second.CombinedOutput()
		if second.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), "in use by another Picket process") {
			t.Errorf("a second copy ended with %s and %q", second.ProcessState, output)
		}
	}
	if after := contents("pid") + contents("sentinel.conf"); after != before {
		t.Errorf("a second copy changed the files from\n%s\nto\n%s", before, after)
	}
}
