package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/sandbox"
)

// Process is what nodes and monitors have in common. Kill, Freeze, Thaw, Up, Addr, Log and the paths
// come from the sandbox's process; the methods here fail the test where the sandbox's return an error.
type Process struct {
	*sandbox.Process
	// Host is nil on loopback.
	Host *Host
	// User and Password are what the harness logs in with.
	User, Password string

	cluster  *Cluster
	endpoint *endpoint
}

// Member is a node or a monitor.
type Member interface {
	comparable
	process() *Process
}

func (p *Process) process() *Process { return p }

func (c *Cluster) newProcess(spec sandbox.Spec, host *Host) *Process {
	c.t.Helper()
	p := &Process{Host: host, cluster: c}
	if host != nil {
		p.endpoint = host.addEndpoint()
		spec.Network = p.endpoint
		spec.Config = append([]string{"protected-mode no"}, spec.Config...)
	}
	if c.Options.IPv6 {
		spec.Network = loopback6{}
	}
	var err error
	p.Process, err = c.Sandbox.Add(spec)
	Check(c.t, err)
	if c.Options.TLS != nil {
		p.speakOnlyTLS(c.Options.TLS)
	}
	return p
}

type loopback6 struct{}

func (loopback6) IP() string                 { return "::1" }
func (loopback6) Enter(f func() error) error { return f() }

func (p *Process) String() string { return fmt.Sprintf("%s (%s)", p.Name, p.Addr()) }

// Start launches the members together, and waits until all listen.
func Start[M Member](members ...M) {
	for _, m := range members {
		p := m.process()
		p.cluster.t.Helper()
		Check(p.cluster.t, p.Launch())
	}
	for _, m := range members {
		p := m.process()
		p.patiently(p.WaitListening)
	}
}

// Kill kills the members together. To mix nodes and monitors, pass the Process of each.
func Kill[M Member](members ...M) {
	var processes []*sandbox.Process
	for _, m := range members {
		processes = append(processes, m.process().Process)
	}
	sandbox.Kill(processes...)
}

// Up returns the members that are running and not frozen.
func Up[M Member](members []M) []M {
	return slices.DeleteFunc(slices.Clone(members), func(m M) bool { return !m.process().Up() })
}

// Except returns the members other than the given ones.
func Except[M Member](members []M, others ...M) []M {
	return slices.DeleteFunc(slices.Clone(members), func(m M) bool { return slices.Contains(others, m) })
}

// Start starts the process from its config file as that now stands, and waits until it listens.
func (p *Process) Start() { p.cluster.t.Helper(); Start(p) }

// Stop shuts the process down with SIGTERM.
func (p *Process) Stop() { p.cluster.t.Helper(); p.patiently(p.Process.Stop) }

// Restart kills the process and starts it again, with its files as they are.
func (p *Process) Restart() { p.cluster.t.Helper(); p.Kill(); p.Start() }

// Wipe empties the data directory of a process that is down. The config file stays.
func (p *Process) Wipe() { p.cluster.t.Helper(); Check(p.cluster.t, p.Process.Wipe()) }

// Move gives a process that is down a new port.
func (p *Process) Move() { p.cluster.t.Helper(); Check(p.cluster.t, p.Process.Move()) }

// ResetConfig puts the first config file back, plus the extra lines, as a rebuilt pod would.
// For wholly different lines, set Config first.
func (p *Process) ResetConfig(extra ...string) {
	p.cluster.t.Helper()
	Check(p.cluster.t, p.Configure(slices.Concat(p.Config, extra)...))
}

// AppendConfig adds lines to the config file, and keeps what the process wrote into it.
func (p *Process) AppendConfig(lines ...string) {
	p.cluster.t.Helper()
	Check(p.cluster.t, p.Process.AppendConfig(lines...))
}

// WaitLog waits until the process has logged the text.
func (p *Process) WaitLog(text string) {
	p.cluster.t.Helper()
	Eventually(p.cluster.t, fmt.Sprintf("%s to log", p), func() error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("no line has %q", text)
		}
		return nil
	})
}

func (p *Process) patiently(f func(context.Context) error) {
	p.cluster.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	Check(p.cluster.t, f(ctx))
}

const commandTimeout = 10 * time.Second

// Do sends one command as the observer, in RESP2, on a connection of its own.
func (p *Process) Do(args ...any) *redis.Cmd {
	conn := p.connection(p.cluster.Dial, commandTimeout)
	defer conn.close()
	return conn.do(args...)
}

// Must is Do that fails the test on an error reply. It tries again if the connection breaks
// or the server is loading, as happens around every failover and restart.
func (p *Process) Must(args ...any) *redis.Cmd {
	p.cluster.t.Helper()
	var reply *redis.Cmd
	Eventually(p.cluster.t, fmt.Sprintf("%s to answer %v", p, args), func() error {
		reply = p.Do(args...)
		if err := reply.Err(); broken(err) || redis.IsLoadingError(err) {
			return err
		}
		return nil
	})
	if err := reply.Err(); err != nil {
		p.cluster.t.Fatalf("%s answered %v with: %v", p, args, err)
	}
	return reply
}

// Client returns an ordinary go-redis client of the observer's, which is closed when the test ends.
func (p *Process) Client() *redis.Client {
	client := redis.NewClient(p.clientOptions(p.cluster.Dial, commandTimeout))
	p.cluster.t.Cleanup(func() { client.Close() })
	return client
}

// Info returns the fields of INFO.
func (p *Process) Info() (map[string]string, error) {
	text, err := p.Do("INFO").Text()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p, err)
	}
	fields := make(map[string]string)
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields, nil
}
