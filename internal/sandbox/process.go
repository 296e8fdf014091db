package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// launching is held for reading from a fork until the exec that follows it.
var launching sync.RWMutex

// Network is a private network that a process runs in instead of on loopback.
type Network interface {
	// IP is the address for the process to listen on.
	IP() string
	// Enter calls f so that the sockets and processes that it makes are inside the network.
	Enter(f func() error) error
}

// Spec describes a process that is run as "Program Command... CONFIG-FILE Args...".
type Spec struct {
	// Name is unique in the sandbox.
	Name    string
	Program string
	Command []string
	Args    []string
	// Env is added to the environment.
	Env []string
	// Config holds the lines that follow bind, port and dir.
	Config []string
	// Network is nil for loopback.
	Network Network
}

// Process is a server or a monitor, with an address and files that last across its restarts.
// Its Spec may be changed while it is down.
type Process struct {
	Spec
	ConfigPath string
	// LogPath collects the output of every run.
	LogPath string
	// DataDir is the config's dir.
	DataDir string

	sandbox *Sandbox

	mu     sync.Mutex
	port   int
	run    *run // the latest; nil before the first
	frozen bool
}

type run struct {
	cmd  *exec.Cmd
	done chan struct{}
}

type loopback struct{}

func (loopback) IP() string                 { return Loopback }
func (loopback) Enter(f func() error) error { return f() }

// Add gives a process its port and its files. It does not start it.
func (s *Sandbox) Add(spec Spec) (*Process, error) {
	if spec.Network == nil {
		spec.Network = loopback{}
	}
	port, err := s.FreePort()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(s.Dir, spec.Name)
	p := &Process{
		Spec:       spec,
		ConfigPath: filepath.Join(dir, spec.Name+".conf"),
		LogPath:    filepath.Join(dir, spec.Name+".log"),
		DataDir:    filepath.Join(dir, "data"),
		sandbox:    s,
		port:       port,
	}
	// This fails for a name that is taken, whose files must not be touched.
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	if err := errors.Join(p.Wipe(), p.Configure(spec.Config...)); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes = append(s.processes, p)
	return p, nil
}

// Addr is where the process listens.
func (p *Process) Addr() status.Addr {
	p.mu.Lock()
	defer p.mu.Unlock()
	return status.Addr{Host: p.Network.IP(), Port: p.port}
}

// Launch starts the process from its config file as that now stands, and does not wait for it.
func (p *Process) Launch() error {
	if p.Running() {
		return fmt.Errorf("%s is already running", p.Name)
	}
	log, err := os.OpenFile(p.LogPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(p.Program, slices.Concat(p.Command, []string{p.ConfigPath}, p.Args)...)
	cmd.Dir = filepath.Dir(p.ConfigPath)
	cmd.Env = append(cmd.Environ(), p.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.sandbox.watchdog.Process.Pid}
	launching.RLock()
	err = p.Network.Enter(cmd.Start)
	launching.RUnlock()
	if err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}

	started := &run{cmd: cmd, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ExitCode reports how it ended
		close(started.done)
	}()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.run, p.frozen = started, false
	return nil
}

// Start launches the process and waits until it listens.
func (p *Process) Start(ctx context.Context) error {
	if err := p.Launch(); err != nil {
		return err
	}
	return p.WaitListening(ctx)
}

// WaitListening returns once the process accepts connections, or with its log if it exits first.
func (p *Process) WaitListening(ctx context.Context) error {
	for {
		err := p.Network.Enter(func() error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.Addr().String())
			if err != nil {
				return err
			}
			return conn.Close()
		})
		if err == nil {
			return nil
		}
		if !p.Running() {
			return fmt.Errorf("%s exited with status %d:\n%s", p.Name, p.ExitCode(), strings.TrimSpace(p.Log()))
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s is not listening on %s: %w", p.Name, p.Addr(), ctx.Err())
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func (p *Process) latestRun() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.run
}

// Running reports whether the process exists, frozen or not.
func (p *Process) Running() bool {
	latest := p.latestRun()
	if latest == nil {
		return false
	}
	select {
	case <-latest.done:
		return false
	default:
		return true
	}
}

// Up reports whether the process is running and not frozen.
func (p *Process) Up() bool {
	running := p.Running()
	p.mu.Lock()
	defer p.mu.Unlock()
	return running && !p.frozen
}

// PID is the process id of the latest run; zero before the first.
func (p *Process) PID() int {
	if latest := p.latestRun(); latest != nil {
		return latest.cmd.Process.Pid
	}
	return 0
}

// ExitCode is the status of the latest run; -1 unless it has exited by itself.
func (p *Process) ExitCode() int {
	latest := p.latestRun()
	if latest == nil || p.Running() {
		return -1
	}
	return latest.cmd.ProcessState.ExitCode()
}
