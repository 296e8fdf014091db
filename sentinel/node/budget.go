package node

import (
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"
)

// A dial costs as much as twenty pings. These budgets are for the whole process, in dials a second
// and at once. A few groups never reach them. With hundreds in trouble, they keep a monitor from
// making its own answers late, and dialling all the more for it.
var (
	// spareDials is for attempts beside a connection or a dial that is slow.
	spareDials = rate.NewLimiter(200, 100)
	// redials is for nodes that refused the last probe.
	redials = rate.NewLimiter(200, 20)
	// rightsChecks is for connections that only ask what a node would deny.
	rightsChecks = rate.NewLimiter(50, 20)
	// routineChecks is for those that are only due by age.
	routineChecks = rate.NewLimiter(1, 20)
)

// spread returns between three quarters of a period and all of it, so that links drift apart.
func spread(period time.Duration) time.Duration { return period - rand.N(period/4) }
