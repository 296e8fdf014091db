package drive

import (
	"time"

	"github.com/picket-ha/picket/failover"
)

// lookup is the answer that clients get. It is read with no lock.
type lookup struct {
	master  failover.Addr
	current bool
	// stalled is the process's stall total when this was decided. After another stall it is void:
	// a request that waited in a frozen monitor's socket must not get the master from before.
	stalled time.Duration
	// outdated is closed when another takes its place.
	outdated chan struct{}
}

func (g *Group) setLookup(master failover.Addr, current bool) {
	old := g.lookup.Load()
	if master != old.master || current != old.current || g.stalled != old.stalled {
		g.lookup.Store(&lookup{master: master, current: current, stalled: g.stalled, outdated: make(chan struct{})})
		close(old.outdated)
	}
}

// Master returns the master, unless this monitor may be behind.
func (g *Group) Master() (master failover.Addr, current bool) {
	l := g.checkedLookup()
	return l.master, l.current
}

func (g *Group) checkedLookup() *lookup {
	if stalled, _ := g.monitor.Lost(); g.lookup.Load().stalled != stalled {
		g.Poke()
	}
	return g.lookup.Load()
}

// AwaitMaster is like Master, but waits that long for the monitor to catch up.
func (g *Group) AwaitMaster(patience time.Duration) (master failover.Addr, current bool) {
	g.Start(0)
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for {
		l := g.checkedLookup()
		if l.current {
			return l.master, true
		}
		select {
		case <-l.outdated:
		case <-timeout.C:
			return failover.Addr{}, false
		}
	}
}
