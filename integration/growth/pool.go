// Package growth grows a pool from three groups to four under load, and checks that nothing is lost.
// A test runs it small, and a benchmark large.
package growth

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/proxy/rebalance"
)

// Pool is a cluster of which the proxies use all groups but the last.
type Pool struct {
	*harness.Cluster
	Proxies []*harness.Proxy
	// Goal is the file that the shard commands read. It names every group.
	Goal *harness.Proxy

	t harness.T
}

// NewPool starts the cluster and the proxies, whose files get the config lines.
func NewPool(t harness.T, options harness.Options, proxies int, config ...string) *Pool {
	t.Helper()
	p := &Pool{Cluster: harness.New(t, options), t: t}
	p.Goal = p.PrepareProxy(harness.ProxyOptions{Config: config})
	for range proxies {
		p.Proxies = append(p.Proxies, p.StartProxy(harness.ProxyOptions{Servers: Servers(p.Groups[:len(p.Groups)-1]), Config: config}))
	}
	harness.Eventually(t, "the proxies to register", func() error {
		if listed := p.Plan().Proxies; len(listed) != proxies {
			return fmt.Errorf("the monitors list %v", listed)
		}
		return nil
	})
	return p
}

// Servers returns a line of servers for each group.
func Servers(groups []*harness.Group) (lines []string) {
	for _, g := range groups {
		lines = append(lines, fmt.Sprintf("%s:1 %s", g.Nodes[0].Addr(), g.Name))
	}
	return lines
}

// Plan returns what the monitors keep.
func (p *Pool) Plan() (plan rebalance.Plan) {
	p.t.Helper()
	harness.Eventually(p.t, "the plan", func() error {
		fields, err := harness.Up(p.Monitors)[0].Do("PICKET", "GETVALUE", "placement:pool").Slice()
		if err != nil {
			return err
		}
		return json.Unmarshal(fmt.Append(nil, fields[2]), &plan)
	})
	return plan
}

// WaitPhase waits until the plan is in a phase.
func (p *Pool) WaitPhase(want rebalance.Phase) {
	p.t.Helper()
	harness.Eventually(p.t, "the phase "+string(want), func() error {
		if plan := p.Plan(); plan.Phase != want {
			return fmt.Errorf("the plan is %+v", plan)
		}
		return nil
	})
}

// Client returns a client of a proxy that never sends a command twice.
func (p *Pool) Client(proxy, db int) *redis.Client {
	through := p.Proxies[proxy]
	client := redis.NewClient(&redis.Options{
		Addr: through.Addr().String(), Username: through.User, Password: through.Password, DB: db, Dialer: p.Dial,
		Protocol: 2, MaxRetries: -1, DialerRetries: 1, ReadTimeout: harness.Patience, DisableIdentity: true, PoolSize: 128,
	})
	p.t.Cleanup(func() { client.Close() })
	return client
}

// Command is a run of picket shard.
type Command struct {
	*exec.Cmd
	// Wait returns how it ended.
	Wait   func() error
	out    bytes.Buffer
	errors string
}

// Start launches picket shard on the goal's file.
func (p *Pool) Start(args ...string) *Command {
	p.t.Helper()
	log, err := os.CreateTemp(filepath.Dir(p.Goal.ConfigPath), "shard")
	harness.Check(p.t, err)
	defer log.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 3*harness.Patience)
	c := &Command{Cmd: exec.CommandContext(ctx, harness.Binary(p.t), append([]string{"shard", "-c", p.Goal.ConfigPath}, args...)...), errors: log.Name()}
	c.Stdout, c.Stderr, c.Env = &c.out, log, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	harness.Check(p.t, c.Start())
	c.Wait = sync.OnceValue(func() error {
		if err := c.Cmd.Wait(); err != nil {
			return fmt.Errorf("picket shard %v: %w\n%s%s", args, err, &c.out, c.Notes())
		}
		return nil
	})
	p.t.Cleanup(func() {
		cancel()
		_ = c.Wait() // it was killed, or has been judged
	})
	return c
}

// Notes returns the standard error so far.
func (c *Command) Notes() string {
	text, _ := os.ReadFile(c.errors)
	return string(text)
}

// Kill ends the command at once.
func (c *Command) Kill() {
	_ = c.Process.Kill() // it may have ended
	_ = c.Wait()
}

// Run runs picket shard, which must succeed, and returns its output.
func (p *Pool) Run(args ...string) string {
	p.t.Helper()
	c := p.Start(args...)
	harness.Check(p.t, c.Wait())
	return c.out.String()
}

// Census returns what a dry run says.
func (p *Pool) Census() (census rebalance.Census) {
	p.t.Helper()
	harness.Check(p.t, json.Unmarshal([]byte(p.Run("rebalance", "--dry-run", "--json")), &census))
	return census
}

// Size returns how many keys a group's master has in database 0.
func (p *Pool) Size(g *harness.Group) int {
	p.t.Helper()
	n, err := g.Master().Must("DBSIZE").Int()
	harness.Check(p.t, err)
	return n
}

// WaitArrivals waits until the last group has gained some keys.
func (p *Pool) WaitArrivals(keys int) {
	p.t.Helper()
	last := p.Groups[len(p.Groups)-1]
	want := p.Size(last) + keys
	harness.Eventually(p.t, "keys to arrive", func() error {
		if have := p.Size(last); have < want {
			return fmt.Errorf("%s has %d of %d", last.Name, have, want)
		}
		return nil
	})
}
