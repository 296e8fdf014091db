package drive

import (
	"time"

	"github.com/picket-ha/picket/failover"
)

// MasterAsOf is Master for a caller that has read the monitor's stall total since the question arrived.
// That takes the clock, which costs more than the lookup, and once is enough for all that arrived together.
func (g *Group) MasterAsOf(stalled time.Duration) (master failover.Addr, current bool) {
	if l := g.lookup.Load(); l.stalled == stalled {
		return l.master, l.current
	}
	return g.Master()
}
