package proxy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/picket-ha/picket/proxy/config"
	"github.com/picket-ha/picket/proxy/rebalance"
	"github.com/picket-ha/picket/proxy/shard"
)

const openPoll = 10 * time.Millisecond

// placing is where a pool's router comes from: the monitors' plan, or else the file and the servers that are up.
type placing struct {
	member *rebalance.Member
	leave  func()
	plan   rebalance.Plan
	// ejected holds the servers whose keys auto_eject_hosts has given to others.
	ejected map[*backend]bool
}

// place gives the pool its router, at the start and after each reload.
func (p *pool) place() {
	switch {
	case !p.cfg.Supervised():
		p.ejected = map[*backend]bool{}
		p.placeByFile()
	case p.member != nil:
		p.member.Reconfigure(p.cfg)
		p.compareWithFile()
	default:
		p.unplaced = "no monitor has told it the placement"
		ctx, cancel := context.WithCancel(context.Background())
		member, left := rebalance.NewMember(p.cfg, planFollower{p}), make(chan struct{})
		go func() {
			member.Run(ctx)
			close(left)
		}()
		p.member, p.leave = member, func() { cancel(); <-left }
	}
}

// unplace is called when the loop has ended. It may block for a moment.
func (p *pool) unplace() {
	if p.member != nil {
		p.stopMoving()
		p.leave()
	}
}

func (p *pool) placeByFile() {
	var all, live []*backend
	for _, server := range p.cfg.Servers {
		b := p.backendFor(server)
		if all = append(all, b); !p.ejected[b] {
			live = append(live, b)
		}
	}
	if len(live) == 0 {
		live = all
	}
	// The file has been checked, and one server is live.
	placement, _ := shard.NewAmong(p.cfg.Placement, func(i int) bool { return slices.Contains(live, all[i]) })
	p.install(&sharded{pool: p, placement: placement, owners: all, holders: live, members: live, spec: p.cfg.Placement}, all, nil)
}

func (p *pool) install(s *sharded, backends []*backend, drained func()) {
	if len(backends) == 1 && s.round <= 1 {
		p.replaceRouter(single{backends[0]}, backends, drained)
	} else {
		p.replaceRouter(s, backends, drained)
	}
}

// replaceRouter also hands over the requests that a move was keeping back.
func (p *pool) replaceRouter(rt router, backends []*backend, drained func()) {
	held := p.stopMoving()
	p.setRouter(rt, backends, drained)
	for _, r := range held {
		p.routeAgain(r)
	}
}

// failed is told of each failure to reach a backend's master.
func (p *pool) failed(b *backend) {
	if !p.cfg.AutoEjectHosts || b.failures < p.cfg.ServerFailureLimit || p.ejected[b] {
		return
	}
	p.log.Warnf("Ejecting %s for at least %v: %s", b.name, p.cfg.ServerRetryTimeout, b.cause)
	p.ejected[b] = true
	p.loop.Post(p.placeByFile)
	p.readmitLater(b)
}

func (p *pool) readmitLater(b *backend) {
	p.loop.After(p.cfg.ServerRetryTimeout, func() {
		switch {
		case !p.ejected[b]:
		case b.open:
			p.log.Infof("Giving %s its keys back", b.name)
			delete(p.ejected, b)
			p.placeByFile()
		default:
			p.readmitLater(b)
		}
	})
}

// planFollower takes a member's calls onto the pool's loop.
type planFollower struct{ *pool }

func (f planFollower) Follow(plan rebalance.Plan, route rebalance.Route, taken func()) {
	f.loop.Post(func() { f.placeByPlan(plan, route, taken) })
}

func (f planFollower) Refuse(reason error) {
	f.log.Warnf("Not serving, for want of the placement: %v", reason)
	f.loop.Post(func() {
		if f.unplaced = reason.Error(); f.routing != nil {
			f.replaceRouter(refusing("MASTERDOWN the proxy does not know where keys are: "+f.unplaced), f.backends, nil)
		}
	})
}

func (f planFollower) Warn(problem error) {
	f.log.Warnf("The monitors' placement is out of reach: %v", problem)
}

func (p *pool) placeByPlan(plan rebalance.Plan, route rebalance.Route, taken func()) {
	var all []*backend
	for _, name := range plan.Groups() {
		server := config.Server{Name: name}
		if i := slices.Index(p.cfg.Placement.Names(), name); i >= 0 {
			server = p.cfg.Servers[i]
		}
		all = append(all, p.backendFor(server))
	}
	old := all[:len(plan.From.Servers)]
	s := &sharded{pool: p, placement: route.From(), owners: all, holders: old, members: all, spec: plan.From, round: plan.Round}
	if plan.Underway() {
		s.placement, s.holders = route.To(), all
	}
	switch plan.Phase {
	case rebalance.Prepare:
		taken = p.onceOpen(s, all[len(old):], taken)
	case rebalance.Hold:
		s.move = &move{route: route}
	case rebalance.Moving:
		s.move = &move{route: route, puller: rebalance.NewPuller(p.cfg, plan, locator(all))}
	}
	if p.plan.Underway() {
		// A replica that was fresh enough a moment ago may lack the last keys that arrived.
		for _, b := range all {
			b.forgetReplicas()
		}
	}
	p.install(s, all, taken)
	if p.plan = plan; plan.Phase != rebalance.Stable {
		p.log.Infof("Rebalancing from %s to %s: %s", plan.From, plan.To, plan.Phase)
	} else if len(all) > 1 || plan.Round > 1 {
		p.log.Infof("The placement is %s", plan.From)
	}
	p.compareWithFile()
}

// onceOpen delays a call until the proxy has reached the groups that it is about to need.
func (p *pool) onceOpen(s *sharded, backends []*backend, then func()) func() {
	return func() {
		if !slices.ContainsFunc(backends, func(b *backend) bool { return !b.open }) {
			then()
		} else if p.routing.router == s {
			p.loop.After(openPoll, p.onceOpen(s, backends, then))
		}
	}
}

func (p *pool) compareWithFile() {
	if p.plan.Round > 0 && p.plan.Phase == rebalance.Stable && !p.plan.From.Equal(p.cfg.Placement) {
		p.log.Warnf("The file says %s, but the monitors say %s and outrank it; picket shard rebalance changes theirs", p.cfg.Placement, p.plan.From)
	}
}

// locator lets other goroutines find the masters that the pool follows.
func locator(backends []*backend) rebalance.Locator {
	byName := map[string]*backend{}
	for _, b := range backends {
		byName[b.name] = b
	}
	return func(_ context.Context, group string) (string, error) {
		if addr := byName[group].masterAddr.Load(); addr != nil {
			return *addr, nil
		}
		return "", errors.New("no monitor has named the master of " + group)
	}
}
