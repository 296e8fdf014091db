// Package sandbox runs local servers and monitors as real processes, for the demo and the tests.
// A sandbox owns their directories and ports, and nothing in it outlives the process that made it.
package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// watchdogScript kills its process group once its input closes, which the kernel sees to however
// the parent ends. It ignores the SIGHUP that an orphaned group gets when a member is frozen.
const watchdogScript = `trap '' HUP; read -r _; kill -KILL 0`

// Sandbox is a temporary directory and the processes that run in it.
type Sandbox struct {
	Dir string

	// The watchdog leads the process group of all the others, so a terminal's Ctrl-C passes them by.
	watchdog *exec.Cmd
	lifeline io.Closer

	mu        sync.Mutex
	processes []*Process
	ports     []io.Closer
}

// New makes an empty sandbox. The caller must close it.
func New() (*Sandbox, error) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, fmt.Errorf("start the sandbox's watchdog: %w", err)
	}
	s := &Sandbox{watchdog: watchdog, lifeline: lifeline}
	if s.Dir, err = os.MkdirTemp("", "picket-sandbox-"); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Processes returns every process that was added, running or not.
func (s *Sandbox) Processes() []*Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.processes[:len(s.processes):len(s.processes)]
}

// Close kills every process, frees the ports and removes the directory.
func (s *Sandbox) Close() error {
	Kill(s.Processes()...)
	s.lifeline.Close()
	_ = s.watchdog.Wait() // it ends by killing itself

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, port := range s.ports {
		port.Close()
	}
	return os.RemoveAll(s.Dir)
}
