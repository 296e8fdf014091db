package drive

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/failover"
)

const (
	// maxVoluntary is how many operations a process drives before a drain's switchovers must wait.
	maxVoluntary = 4
	// stormSize is how many failovers at once begin a storm. It ends with the last of them.
	stormSize = 16
	// afterStorm lets clients reach their new masters before the work that was put off begins,
	// and releaseEvery then spreads that work, a group at a time.
	afterStorm, releaseEvery = 100 * time.Millisecond, time.Millisecond
)

// Load adds up what the groups of one monitor ask of it. The zero value is ready for use.
type Load struct {
	// A failover never waits behind the routine of the other groups.
	routine, urgent gate

	driving, pressing atomic.Int32
	storm             atomic.Bool

	mu sync.Mutex
	// sheltered are the groups that have been told of a storm, and not yet of its end.
	sheltered []*Group
	releasing bool
}

// share is one group's part in a [Load]. The group's lock guards it.
type share struct {
	demand    failover.Demand
	sheltered bool
}

func count(set bool) int32 {
	if set {
		return 1
	}
	return 0
}

// Storm reports whether many masters are being replaced.
func (l *Load) Storm() bool { return l.storm.Load() }

// on returns the load that the other groups put on g.
func (l *Load) on(g *Group) failover.Load {
	if !g.share.sheltered && l.storm.Load() {
		l.mu.Lock()
		if g.share.sheltered = l.storm.Load(); g.share.sheltered {
			l.sheltered = append(l.sheltered, g)
		}
		l.mu.Unlock()
	}
	return failover.Load{Crowded: l.driving.Load()-count(g.share.demand.Driving) >= maxVoluntary, Storm: g.share.sheltered}
}

func (l *Load) set(g *Group, demand failover.Demand) {
	previous := g.share.demand
	if g.share.demand = demand; demand == previous {
		return
	}
	l.driving.Add(count(demand.Driving) - count(previous.Driving))
	l.mu.Lock()
	defer l.mu.Unlock()
	switch pressing := l.pressing.Add(count(demand.Pressing) - count(previous.Pressing)); {
	case pressing >= stormSize:
		l.storm.Store(true)
	case pressing == 0 && l.storm.Swap(false) && !l.releasing:
		l.releasing = true
		time.AfterFunc(afterStorm, l.release)
	}
}

func (l *Load) release() {
	for g := l.nextToRelease(); g != nil; g = l.nextToRelease() {
		g.Update(func(*failover.Supervisor) { g.share.sheltered = false })
		time.Sleep(releaseEvery)
	}
}

// nextToRelease returns nil once all are released, or another storm has begun.
func (l *Load) nextToRelease() (g *Group) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.releasing = len(l.sheltered) > 0 && !l.storm.Load(); l.releasing {
		g, l.sheltered = l.sheltered[0], l.sheltered[1:]
	}
	return g
}
