package node

import (
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"

	"github.com/picket-ha/picket/failover"
)

// A dial costs as much as twenty pings. These budgets are for the whole process, in dials a second
// and at once. A few groups never reach them. With hundreds in trouble, they keep a monitor from
// making its own answers late, and dialling all the more for it.
var (
	// spareDials is for attempts beside a connection or a dial that is slow.
	spareDials = rate.NewLimiter(200, 100)
	// These are for nodes that refused the last probe. A dead replica never keeps a master waiting.
	masterRedials   = rate.NewLimiter(300, 20)
	exMasterRedials = rate.NewLimiter(200, 20)
	replicaRedials  = rate.NewLimiter(100, 20)
	// rightsChecks is for connections that only ask what a node would deny.
	rightsChecks = rate.NewLimiter(50, 20)
	// Of those, deniedChecks is for nodes that denied something, and routineChecks for the rest.
	deniedChecks  = rate.NewLimiter(20, 20)
	routineChecks = rate.NewLimiter(1, 20)
)

func redials(p failover.Probe) *rate.Limiter {
	switch {
	case p.Master:
		return masterRedials
	case p.Led:
		return exMasterRedials
	}
	return replicaRedials
}

// spread returns between three quarters of a period and all of it, so that links drift apart.
func spread(period time.Duration) time.Duration { return period - rand.N(period/4) }
