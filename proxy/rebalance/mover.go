package rebalance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/picket-ha/picket/proxy/config"
	"github.com/picket-ha/picket/proxy/shard"
)

const (
	// moverPatience is how long a mover waits out a failover, of a group or among the monitors.
	moverPatience = time.Minute
	// parallelGroups bounds the connections and the memory of a mover.
	parallelGroups = 16
	// settleTime is how long proxies get to take up a round that does not wait for them.
	settleTime = 2 * time.Second
)

// errSuperseded means that the plan has left the step that was being worked on.
var errSuperseded = errors.New("another rebalance has changed the plan")

func superseded(err error) bool { return errors.Is(err, errSuperseded) }

// Mover takes a pool to a placement. It may be killed at any point, and another may run beside it.
type Mover struct {
	Pool     *config.Pool
	Monitors *Monitors
	Goal     shard.Spec
	// Reversal keeps the plan's Origin, so that a reversal that is run again goes on in its direction.
	Reversal bool
	// Rate limits the keys moved a second; 0 is no limit.
	Rate int
	// Replicas is how many replicas must confirm each step. If it is nil, the groups' settings decide.
	Replicas *int
	// DeleteStrays allows deleting the keys that would come to life in the new placement.
	DeleteStrays bool
	// Force goes ahead although a target may evict keys, or lacks users.
	Force bool

	// rooms outlast a sweep that has to start again.
	rooms        map[string]*room
	stage        atomic.Pointer[Stage]
	moved, total atomic.Int64
	problem      atomic.Pointer[error]
}

// Stage is what a mover is doing.
type Stage struct {
	// Phase is Stable while keys are being counted.
	Phase Phase
	// Waiting names the proxies that hold it up.
	Waiting []string
	Since   time.Time
	// Problem is the error that it is retrying, if any.
	Problem error
}

// Progress may be called at any time. The total is an estimate, and proxies move some of it.
func (m *Mover) Progress() (stage Stage, moved, total int64) {
	if s := m.stage.Load(); s != nil {
		stage = *s
	}
	if problem := m.problem.Load(); problem != nil {
		stage.Problem = *problem
	}
	return stage, m.moved.Load(), m.total.Load()
}

func (m *Mover) show(phase Phase, waiting []string) {
	if old := m.stage.Load(); old == nil || old.Phase != phase || !slices.Equal(old.Waiting, waiting) {
		m.stage.Store(&Stage{Phase: phase, Waiting: waiting, Since: time.Now()})
	}
}

// Run returns once the pool is stable at the goal, with the final plan.
func (m *Mover) Run(ctx context.Context) (Plan, error) {
	plan, err := m.Monitors.Plan(ctx)
	if err != nil {
		return plan, err
	}
	move, err := m.intend(ctx, plan)
	switch {
	case err != nil:
		return plan, err
	case move.From.Equal(move.To):
		return m.finish(ctx, plan, func(p Plan) bool { return !p.Underway() && p.From.Equal(m.Goal) })
	case !plan.Underway():
		plan, err = m.begin(ctx, plan, move)
	case plan.Phase == Moving && plan.To.Equal(m.Goal) && m.Replicas == nil:
		// Groups are not checked again: a failover since the start is no reason to leave the pool half moved.
		_, err = m.count(ctx, plan, nil)
	default:
		plan, err = m.resume(ctx, plan, move)
	}
	for err == nil {
		if err = m.sweep(ctx, plan); err == nil {
			plan, err = m.finish(ctx, plan, func(p Plan) bool { return p.Round == plan.Round })
		}
		if !superseded(err) {
			break
		}
		// Another mover may have the same goal.
		if now, _ := m.Monitors.Plan(ctx); now.To.Equal(m.Goal) && now.Phase == Moving {
			plan, err = now, nil
		} else if now.To.Equal(m.Goal) && now.Phase == Stable {
			return now, nil
		}
	}
	return plan, err
}

// intend returns the plan by which keys would move to the goal.
func (m *Mover) intend(ctx context.Context, plan Plan) (move Plan, err error) {
	move = plan
	move.Phase, move.To = Moving, m.Goal
	switch {
	case plan.Round == 0:
		return move, fmt.Errorf("the monitors keep no placement %q yet: start a proxy with the servers as they are now", m.Pool.PlacementName)
	case plan.Underway() && plan.From.Equal(m.Goal):
		move.From = plan.To
	case plan.Underway() && !plan.To.Equal(m.Goal):
		return move, fmt.Errorf("the pool is moving from %s to %s: finish that or reverse it first", plan.From, plan.To)
	case plan.From.Equal(m.Goal):
		return move, nil
	case plan.From.Distribution == shard.Random || m.Goal.Distribution == shard.Random:
		return move, errors.New("distribution random gives a key no place, so it cannot be rebalanced; --no-move changes the placement alone")
	}
	if !plan.Underway() || m.Replicas != nil {
		move.Replicas, err = m.replicasOf(ctx, move)
	}
	return move, err
}

// step changes the plan, provided that it is as expected.
func (m *Mover) step(ctx context.Context, expected func(Plan) bool, change func(*Plan)) (plan Plan, err error) {
	var attempts []Plan
	err = persist(ctx, moverPatience, func() (err error) {
		plan, err = m.Monitors.update(ctx, func(p *Plan) error {
			// A write whose reply was lost may have happened.
			if slices.ContainsFunc(attempts, func(made Plan) bool { return made.Round == p.Round && made.sameStep(*p) && !expected(*p) }) {
				return nil
			}
			if !expected(*p) {
				return errSuperseded
			}
			change(p)
			attempts = append(attempts, *p)
			return nil
		})
		return err
	})
	return plan, err
}

// begin starts a move of a pool in which no key has moved.
func (m *Mover) begin(ctx context.Context, plan, move Plan) (Plan, error) {
	if err := m.checkSharing(ctx, move); err != nil {
		return plan, err
	}
	// Only a group that gains keys can have strays.
	census, err := m.inspect(ctx, move, shard.Gainers(move.From, move.To))
	if err != nil {
		return plan, err
	}
	plan, err = m.step(ctx, func(p Plan) bool { return !p.Underway() && p.From.Equal(move.From) }, func(p *Plan) {
		p.To, p.Replicas = move.To, move.Replicas
		p.enter(Prepare)
	})
	if err == nil && census.Strays > 0 {
		err = m.deleteStrays(ctx, plan)
	}
	if err != nil {
		return plan, err
	}
	return m.cutOver(ctx, plan, move)
}

// resume takes up a move that is under way, in either direction.
func (m *Mover) resume(ctx context.Context, plan, move Plan) (Plan, error) {
	turning := !plan.To.Equal(move.To)
	census, err := m.count(ctx, move, nil)
	if err == nil && turning {
		err = m.checkFormats(ctx, move, census)
	}
	if err != nil {
		return plan, err
	}
	now, err := m.step(ctx, func(p Plan) bool { return p.Underway() && p.To.Equal(plan.To) }, func(p *Plan) {
		p.Replicas = move.Replicas
		p.enter(Moving)
	})
	if err != nil || !turning {
		return now, err
	}
	return m.cutOver(ctx, now, move)
}

// finish settles the pool at the goal, and gives the proxies a moment to hear of it.
func (m *Mover) finish(ctx context.Context, plan Plan, expected func(Plan) bool) (Plan, error) {
	if plan.Phase == Stable {
		return plan, nil
	}
	plan, err := m.step(ctx, expected, func(p *Plan) { p.settle(m.Goal) })
	if err != nil {
		return plan, err
	}
	m.awaitBriefly(ctx, plan)
	return plan, nil
}

// Replace makes the goal the placement at once, and leaves every key where it is.
func (m *Mover) Replace(ctx context.Context) (Plan, error) {
	plan, err := m.Monitors.update(ctx, func(p *Plan) error {
		switch {
		case p.Underway():
			return fmt.Errorf("the pool is moving from %s to %s: finish that or reverse it first", p.From, p.To)
		case p.Phase != Stable || !p.From.Equal(m.Goal):
			if p.Format, p.Unmoved = planFormat, true; !m.Reversal {
				p.Origin = p.From
			}
			p.settle(m.Goal)
		}
		return nil
	})
	if err == nil {
		m.awaitBriefly(ctx, plan)
	}
	return plan, err
}

func (m *Mover) awaitBriefly(ctx context.Context, plan Plan) {
	brief, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	_ = m.awaitProxies(brief, plan) // Progress names those that are behind
}

// dialer is for connections that change no key.
func (m *Mover) dialer(plan Plan) dialer {
	return dialer{pool: m.Pool, locate: m.Monitors.Master, replicas: plan.Replicas}
}

// fencedDialer is for connections that must not outlive the plan's step.
func (m *Mover) fencedDialer(plan Plan) dialer {
	d := m.dialer(plan)
	d.name = carrierName(m.Pool)
	d.vouch = func(ctx context.Context) error {
		now, err := m.Monitors.Plan(ctx)
		if err == nil && (!now.sameStep(plan) || !maps.Equal(now.Replicas, plan.Replicas)) {
			return errSuperseded
		}
		return err
	}
	return d
}

func eachGroup(ctx context.Context, groups []string, f func(ctx context.Context, index int, group string) error) error {
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(parallelGroups)
	for i, group := range groups {
		work.Go(func() error { return f(ctx, i, group) })
	}
	return work.Wait()
}
