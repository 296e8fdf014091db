package process

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/picket-ha/picket/sentinel/config"
)

// Go cannot fork, so a daemon is the same command run again, marked by a variable.
// It reports that it is ready on an extra descriptor.
const (
	daemonVariable  = "PICKET_DAEMON"
	readyDescriptor = 3
)

var isDaemon = sync.OnceValue(func() bool {
	defer func() { _ = os.Unsetenv(daemonVariable) }() // a script may run Picket too
	return os.Getenv(daemonVariable) != ""
})

// ShouldDaemonize reports whether this process is to call Daemonize and exit. Under systemd it never is.
func ShouldDaemonize(p config.Process) bool {
	return !isDaemon() && p.Daemonize && !isUnderSystemd(p)
}

// Daemonize starts this command again in a session of its own, feeds it stdin, and waits until it is ready.
// Until then the daemon's errors reach the terminal, so a failed start is seen and has a failing exit status.
func Daemonize(stdin []byte) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ready, readyEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = ready.Close() }()
	cmd := &exec.Cmd{
		Path:        self,
		Args:        os.Args,
		Env:         append(os.Environ(), daemonVariable+"=1"),
		Stdin:       bytes.NewReader(stdin),
		Stderr:      os.Stderr,
		ExtraFiles:  []*os.File{readyEnd},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = cmd.Start()
	_ = readyEnd.Close()
	if err != nil {
		return err
	}
	if n, _ := ready.Read(make([]byte, 1)); n == 1 {
		return nil
	}
	_ = cmd.Wait() // the state says it all
	return fmt.Errorf("the daemon did not start (%s)", cmd.ProcessState)
}

// releaseStarter lets go of the terminal and lets Daemonize return.
var releaseStarter = sync.OnceValue(func() error {
	if !isDaemon() {
		return nil
	}
	// Standard output is /dev/null already.
	dupErr := unix.Dup2(unix.Stdout, unix.Stderr)
	ready := os.NewFile(readyDescriptor, "ready")
	_, err := ready.Write([]byte{1})
	return errors.Join(dupErr, err, ready.Close())
})
