package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/picket-ha/picket/sentinel/config"
)

// UntilSignal returns a context that SIGTERM or SIGINT ends. A second one ends the process at once.
// SIGHUP and SIGPIPE have no effect from here on.
func UntilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	// Caught and dropped: scripts would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(parent, syscall.SIGTERM, syscall.SIGINT)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func isUnderSystemd(p config.Process) bool {
	return (p.Supervised == "systemd" || p.Supervised == "auto") && os.Getenv("NOTIFY_SOCKET") != ""
}

// NotifyReady tells systemd, or the process that started this daemon, that clients are served.
func NotifyReady(p config.Process) error {
	return errors.Join(releaseStarter(), notifySystemd(p, "STATUS=Ready to accept connections\nREADY=1\n"))
}

// NotifyStopping tells systemd that the shutdown is meant.
func NotifyStopping(p config.Process) error { return notifySystemd(p, "STOPPING=1\n") }

func notifySystemd(p config.Process, state string) error {
	if !isUnderSystemd(p) {
		return nil
	}
	_, err := daemon.SdNotify(false, state)
	return err
}

const daemonPIDFile = "/var/run/redis-sentinel.pid"

// WritePIDFile writes the pidfile, if there is to be one. Even after an error, remove is safe to call.
func WritePIDFile(p config.Process) (remove func(), err error) {
	path := p.PIDFile
	if path == "" && isDaemon() {
		path = daemonPIDFile
	}
	if path == "" {
		return func() {}, nil
	}
	text := strconv.Itoa(os.Getpid()) + "\n"
	remove = func() {
		// Another monitor may have been given the same path since.
		if now, err := os.ReadFile(path); err == nil && string(now) == text {
			_ = os.Remove(path)
		}
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		return remove, fmt.Errorf("writing the pidfile: %w", err)
	}
	return remove, nil
}
