package rebalance

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/proxy/shard"
)

// Phase is how far a move has come.
type Phase string

// The phases.
const (
	Stable  Phase = "stable"
	Prepare Phase = "prepare"
	Hold    Phase = "hold"
	Moving  Phase = "moving"
)

const planFormat = 1

// Plan is what a pool's proxies agree on. Its JSON names are part of what monitors store.
type Plan struct {
	Format int `json:"format"`
	// Round rises with each change that proxies must take up. It is 0 if nothing is stored.
	Round uint64 `json:"round"`
	Phase Phase  `json:"phase"`
	// From is the placement in force, or the one that keys leave. To is the same while stable.
	From shard.Spec `json:"from"`
	To   shard.Spec `json:"to"`
	// Origin is the placement before the latest rebalance that was not a reversal.
	Origin shard.Spec `json:"origin,omitzero"`
	// Unmoved means that it left the keys where they were, and so does its reversal.
	Unmoved bool `json:"unmoved,omitempty"`
	// Turning is set in a hold that interrupts a move.
	Turning bool `json:"turning,omitempty"`
	// Replicas is how many of each group's replicas a barrier waits for.
	Replicas map[string]int `json:"replicas,omitempty"`
	// Proxies are by their names.
	Proxies map[string]Proxy `json:"proxies,omitempty"`
}

// Proxy is one process that serves a pool.
type Proxy struct {
	Host   string `json:"host"`
	Listen string `json:"listen"`
	// IP tells hosts apart that have the same name.
	IP  string `json:"ip,omitempty"`
	PID int    `json:"pid"`
	// Boot tells processes apart that have the same id, as in a container that restarts.
	Boot    string `json:"boot"`
	Confirm int    `json:"confirm,omitempty"`
	// Round is the latest that it has taken up.
	Round uint64 `json:"round"`
}

// Settled returns the plan of a pool that is at rest.
func Settled(spec shard.Spec) Plan {
	return Plan{Format: planFormat, Phase: Stable, From: spec, To: spec}
}

func decodePlan(value status.Value) (plan Plan, err error) {
	if len(value.Data) > 0 {
		err = json.Unmarshal(value.Data, &plan)
	}
	switch {
	case plan.Format > planFormat:
		return plan, fmt.Errorf("the stored placement is in format %d, and this version reads up to %d: upgrade Picket", plan.Format, planFormat)
	case err != nil || len(value.Data) == 0:
	case !slices.Contains([]Phase{Stable, Prepare, Hold, Moving}, plan.Phase):
		err = fmt.Errorf("%q is not a phase", plan.Phase)
	default:
		err = errors.Join(plan.From.Check(), plan.To.Check())
	}
	if err != nil {
		return plan, fmt.Errorf("the stored placement cannot be read: %w", err)
	}
	if plan.Proxies == nil {
		plan.Proxies = map[string]Proxy{}
	}
	return plan, nil
}

// Groups lists the groups of From, and then those that only To has.
func (p Plan) Groups() []string {
	groups := p.From.Names()
	for _, name := range p.To.Names() {
		if !slices.Contains(groups, name) {
			groups = append(groups, name)
		}
	}
	return groups
}

// Behind names the proxies that have not taken up the round.
func (p Plan) Behind() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Proxies)), func(name string) bool { return p.Proxies[name].Round >= p.Round })
}

// Underway reports whether some keys may have moved.
func (p Plan) Underway() bool { return p.Phase == Moving || p.Turning }

// Reversed returns the placement that undoes the rebalance under way, or else the last one. It has no servers if there is none.
func (p Plan) Reversed() shard.Spec {
	if p.Phase != Stable && !p.Underway() && !p.To.Equal(p.Origin) {
		return p.From
	}
	return p.Origin
}

// sameStep reports whether two plans have keys in the same places, whatever their rounds.
func (p Plan) sameStep(other Plan) bool {
	return p.Phase == other.Phase && p.From.Equal(other.From) && p.To.Equal(other.To)
}

func (p *Plan) enter(phase Phase) {
	p.Turning = phase == Hold && p.Phase == Moving
	p.Phase = phase
	p.Round++
}

// settle ends a move, or skips it.
func (p *Plan) settle(spec shard.Spec) {
	p.From, p.To, p.Replicas = spec, spec, nil
	p.enter(Stable)
}

// giveUpHold returns to the phase that a hold interrupted.
func (p *Plan) giveUpHold() {
	if p.Turning {
		p.enter(Moving)
	} else {
		p.enter(Prepare)
	}
}

// Route says where keys are under a plan, as indexes into its Groups.
type Route struct {
	from, to shard.Placement
	// group maps an index of To's servers to one of Groups.
	group []int
}

// Route builds the plan's placements, which were checked when they were read.
func (p Plan) Route() (route Route) {
	route.from, _ = shard.New(p.From)
	route.to, _ = shard.New(p.To)
	groups := p.Groups()
	for _, name := range p.To.Names() {
		route.group = append(route.group, slices.Index(groups, name))
	}
	return route
}

// From and To are the plan's placements.
func (r Route) From() shard.Placement { return r.from }
func (r Route) To() shard.Placement   { return targets{r} }

type targets struct{ Route }

func (t targets) Owner(key []byte) int { return t.Target(key) }

// Source is the group that From gives a key to.
func (r Route) Source(key []byte) int { return r.from.Owner(key) }

// Target is the group that To gives a key to.
func (r Route) Target(key []byte) int { return r.group[r.to.Owner(key)] }
