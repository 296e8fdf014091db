package sentinel

import (
	"time"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/api"
)

func (b backend) Stalled() time.Duration {
	stalled, _ := b.stalls.read()
	return stalled
}

func (b backend) MasterAddrNow(name string, stalled time.Duration) (status.Addr, error) {
	g, watched := b.group(name)
	if !watched {
		return status.Addr{}, api.ErrNoSuchGroup
	}
	if master, current := g.MasterAsOf(stalled); current {
		return master, nil
	}
	return status.Addr{}, api.ErrStale
}
