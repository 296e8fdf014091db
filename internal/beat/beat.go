// Package beat aligns periodic work to the clock. Waking an idle process costs more than most of
// its chores do, so they share their wake-ups.
package beat

import (
	"context"
	"time"
)

// Next returns the first multiple of period after now, with now's monotonic reading carried along.
func Next(now time.Time, period time.Duration) time.Time {
	return now.Add(period - time.Duration(now.UnixNano())%period)
}

// Every runs job at each multiple of period, until ctx ends. It makes up for no
// beat that a stall missed, and no two runs are less than half a period apart.
func Every(ctx context.Context, period time.Duration, job func()) {
	timer := time.NewTimer(time.Until(Next(time.Now(), period)))
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		job()
		timer.Reset(time.Until(Next(time.Now().Add(period/2), period)))
	}
}
