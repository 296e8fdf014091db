package script

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// What Sentinel reports for a script that never ran.
const (
	codeNotExecutable = 2
	signalNoProcess   = 99
)

// ending is how one run of a script ended.
type ending struct {
	signal, code int
	timedOut     bool
}

func (e ending) failed() bool       { return e.signal != 0 || e.code != 0 }
func (e ending) asksForRetry() bool { return e.signal != 0 || e.code == 1 }

// execute runs argv with no shell, and kills it after maxRuntime.
func execute(argv []string, maxRuntime time.Duration, started func(pid int)) ending {
	cmd := &exec.Cmd{
		Path:   argv[0],
		Args:   argv,
		Stdout: os.Stdout,
		Stderr: os.Stderr,
		// In a group of its own, a script that hangs is killed along with the command that it hangs in.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := cmd.Start(); err != nil {
		// The event has room only for a number, so the cause goes where the script's own errors would.
		_, _ = fmt.Fprintln(cmd.Stderr, "picket: cannot start a script:", explain(err))
		if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EMFILE) {
			return ending{signal: signalNoProcess}
		}
		return ending{code: codeNotExecutable}
	}
	pid := cmd.Process.Pid
	started(pid)
	kill := time.AfterFunc(maxRuntime, func() { _ = syscall.Kill(-pid, syscall.SIGKILL) })
	_ = cmd.Wait() // the state below says more
	timedOut := !kill.Stop()

	if cmd.ProcessState != nil {
		if wait, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
			return ending{signal: int(wait.Signal()), timedOut: timedOut}
		}
	}
	return ending{code: cmd.ProcessState.ExitCode()}
}

// explain adds the likely cause to the errors that mislead about a script that exists.
func explain(err error) error {
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOEXEC) {
		return fmt.Errorf("%w; its first line must be #! and an interpreter's path, with no byte-order mark or CR", err)
	}
	return err
}

// hideInheritedDescriptors keeps from scripts what this process was given by its own parent.
// Go does so already for all that it opens itself.
func hideInheritedDescriptors() {
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}
