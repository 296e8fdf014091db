package rebalance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/proxy/config"
)

const (
	// holdLimit is how long a mover waits for a hold to be taken up. If it has died, proxies end the hold a second later.
	holdLimit = 2 * time.Second
	leaveTime = time.Second
	// maxProxies keeps a plan within what the monitors store.
	maxProxies = 512
)

// Follower is the proxy behind a Member. Its methods must not block.
type Follower interface {
	// Follow serves by plan from now on, and calls taken once all that was sent by earlier plans is answered.
	Follow(plan Plan, route Route, taken func())
	// Refuse stops serving until the next Follow.
	Refuse(reason error)
	// Warn tells of a problem that does not stop the serving.
	Warn(problem error)
}

// Member keeps a proxy registered, and in step with its pool's plan.
type Member struct {
	pool     *config.Pool
	monitors *Monitors
	follower Follower
	name     string
	self     Proxy
	reloads  chan *config.Pool

	// value is the latest known. Unless it is trusted, the next step reads it again.
	value      status.Value
	trusted    bool
	hinted     bool
	registered bool
	// plan is being followed. Its Phase is empty if none is.
	plan     Plan
	taken    chan struct{}
	holdEnds time.Time
	problem  string
}

// NewMember prepares to register a supervised pool.
func NewMember(pool *config.Pool, follower Follower) *Member {
	host, _ := os.Hostname() // without one, the address and the process id still tell proxies apart
	self := Proxy{Host: host, IP: hostIP(), Listen: pool.Listen.Address, PID: os.Getpid(), Boot: boot, Confirm: pool.Confirm}
	return &Member{
		pool: pool, monitors: NewMonitors(pool), follower: follower,
		self: self, name: self.Host + "/" + self.Listen + "/" + token(), reloads: make(chan *config.Pool, 1),
	}
}

// hostIP is empty if the host has only loopback.
func hostIP() string {
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return ""
}

// boot stands for this process.
var boot = token()

func token() string { return strings.ToLower(rand.Text()[:6]) }

// Reconfigure takes up a reloaded file, with the same placement name. It is called from one goroutine, and does not block.
func (m *Member) Reconfigure(pool *config.Pool) {
	select {
	case <-m.reloads:
	default:
	}
	m.reloads <- pool
}

// Run follows the plan until ctx ends. By then the proxy must have stopped serving, since it is taken off the plan.
func (m *Member) Run(ctx context.Context) {
	hints, stop := m.monitors.watch(ctx)
	for ctx.Err() == nil {
		var wake <-chan time.Time
		if err := m.step(ctx); errors.Is(err, ErrSentinel) && m.plan.Phase != "" {
			wake = time.After(sentinelRetry)
		} else if err != nil {
			wake = time.After(watchRetry)
		} else if m.plan.Phase == Hold {
			wake = time.After(time.Until(m.holdEnds))
		}
		select {
		case h := <-hints:
			if m.hinted, m.trusted = true, m.trusted && !h.doubt; h.Outranks(m.value) {
				m.value = h.Value
			}
		case <-m.taken:
			m.self.Round, m.taken = m.plan.Round, nil
		case m.pool = <-m.reloads:
			stop()
			m.monitors.Close()
			m.monitors, m.self.Confirm = NewMonitors(m.pool), m.pool.Confirm
			hints, stop = m.monitors.watch(ctx)
		case <-wake:
		case <-ctx.Done():
		}
	}
	stop()
	m.leave()
}

func (m *Member) leave() {
	defer m.monitors.Close()
	if !m.registered {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTime)
	defer cancel()
	if _, err := m.monitors.update(ctx, func(p *Plan) error { delete(p.Proxies, m.name); return nil }); err != nil {
		m.follower.Warn(fmt.Errorf("the monitors still list this proxy as %s: %w", m.name, err))
	}
}

// step brings the proxy and the stored plan into line with each other.
func (m *Member) step(ctx context.Context) (err error) {
	if m.registered {
		// A later round was committed, whoever tells of it, and need not wait for a majority.
		if known, err := decodePlan(m.value); err == nil && known.Round > m.plan.Round {
			m.follow(known)
		}
	}
	if !m.trusted {
		var value status.Value
		if value, err = m.monitors.read(ctx, m.monitors.value); err == nil {
			m.value = value
		}
	}
	var plan Plan
	if err == nil {
		plan, err = m.monitors.updateFrom(ctx, &m.value, m.amend)
	}
	if m.trusted = err == nil; err == nil {
		m.registered, m.problem, m.self = true, "", plan.Proxies[m.name]
		m.follow(plan)
	} else if ctx.Err() == nil {
		m.makeDo(err)
	}
	return err
}

// amend writes into the plan what this proxy knows.
func (m *Member) amend(p *Plan) error {
	if proxies := p.Proxies; m.registered && p.Round < m.plan.Round {
		// The monitors have lost their stores, and the keys are where this proxy last knew them to be.
		*p = m.plan
		p.Proxies = maps.Clone(p.Proxies)
		maps.Copy(p.Proxies, proxies)
	} else if p.Round == 0 {
		*p = Settled(m.pool.Placement)
		p.Round, p.Proxies = 1, proxies
	}
	self := m.self
	if !m.registered {
		known := append(p.Groups(), p.Origin.Names()...)
		if !slices.ContainsFunc(m.pool.Placement.Names(), func(group string) bool { return slices.Contains(known, group) }) {
			return fmt.Errorf("the monitors keep the placement %q as %s, which has none of this file's groups: "+
				"if that is another pool, give this one another placement name, and otherwise run picket shard rebalance", m.pool.PlacementName, p.To)
		}
		maps.DeleteFunc(p.Proxies, func(_ string, other Proxy) bool { return self.replaces(other) })
		if m.plan.Phase == "" {
			self.Round = p.Round // it has sent nothing yet
		}
	}
	if p.Proxies[m.name] = self; !m.registered && len(p.Proxies) > maxProxies {
		return fmt.Errorf("%d proxies are registered, which is the limit; picket shard forget --silent drops those that are gone", maxProxies)
	}
	if p.Phase == Hold && p.Round == m.plan.Round && !time.Now().Before(m.holdEnds) {
		p.giveUpHold()
	}
	return nil
}

// replaces reports whether other is an earlier run of this proxy, and has ended.
func (p Proxy) replaces(other Proxy) bool {
	return other.Host == p.Host && other.IP == p.IP && other.Listen == p.Listen && other.Boot != p.Boot &&
		(other.PID == p.PID || errors.Is(syscall.Kill(other.PID, 0), syscall.ESRCH))
}

func (m *Member) follow(plan Plan) {
	if plan.Round == m.plan.Round && plan.sameStep(m.plan) {
		return
	}
	taken := make(chan struct{})
	m.plan, m.taken, m.holdEnds = plan, taken, time.Now().Add(holdLimit+time.Second)
	m.follower.Follow(plan, plan.Route(), func() { close(taken) })
}

// makeDo decides what to do while the monitors cannot be written to. A proxy that they list carries on, as
// nothing moves without it. Another may serve by its file only under real Sentinels, where nothing is rebalanced.
func (m *Member) makeDo(cause error) {
	file := Settled(m.pool.Placement)
	known, err := decodePlan(m.value)
	untouched := err == nil && (known.Round == 0 || known.sameStep(file))
	tell := m.follower.Warn
	switch {
	case m.registered:
	case untouched && errors.Is(cause, ErrSentinel) && (m.hinted || !errors.Is(cause, errMixed)):
		m.follow(file)
		return
	default:
		if m.plan.Phase != "" {
			m.problem = ""
		}
		m.plan, m.taken, tell = Plan{}, nil, m.follower.Refuse
	}
	if cause.Error() != m.problem {
		m.problem = cause.Error()
		tell(cause)
	}
}
