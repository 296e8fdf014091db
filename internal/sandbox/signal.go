package sandbox

import (
	"context"
	"fmt"
	"syscall"
)

// Signal sends a signal, if the process is running.
func (p *Process) Signal(signal syscall.Signal) {
	if latest := p.latestRun(); latest != nil {
		_ = latest.cmd.Process.Signal(signal) // it fails only for a process that has exited
	}
}

// Kill sends SIGKILL to all the processes, in order, and then waits until they are gone.
func Kill(processes ...*Process) {
	for _, p := range processes {
		p.Signal(syscall.SIGKILL)
	}
	for _, p := range processes {
		if latest := p.latestRun(); latest != nil {
			<-latest.done
		}
	}
}

// Kill ends the process as a crash would.
func (p *Process) Kill() { Kill(p) }

// Stop asks the process to shut down, and waits until it has.
func (p *Process) Stop(ctx context.Context) error {
	latest := p.latestRun()
	if latest == nil {
		return nil
	}
	p.Signal(syscall.SIGTERM)
	p.Thaw()
	select {
	case <-latest.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s did not stop: %w", p.Name, ctx.Err())
	}
}

// Freeze suspends the process. Its connections stay open and silent.
func (p *Process) Freeze() { p.setFrozen(true, syscall.SIGSTOP) }

// Thaw resumes a frozen process.
func (p *Process) Thaw() { p.setFrozen(false, syscall.SIGCONT) }

func (p *Process) setFrozen(frozen bool, signal syscall.Signal) {
	p.Signal(signal)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frozen = frozen
}
