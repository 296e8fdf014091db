package sentinel

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	stallTick = 50 * time.Millisecond
	// stallGap is the longest gap between two ticks that does not count as a stall.
	stallGap = 3 * stallTick
)

// stallMeter adds up the time for which the process did not run. Whoever runs first after a stall
// notices it, so nothing is decided or answered as if there had been none.
type stallMeter struct {
	start time.Time
	mu    sync.Mutex
	// tick and total are durations, the first since start.
	tick, total atomic.Int64
}

func (s *stallMeter) run(ctx context.Context) {
	ticker := time.NewTicker(stallTick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.note()
		case <-ctx.Done():
			return
		}
	}
}

func (s *stallMeter) read() time.Duration {
	if time.Since(s.start)-time.Duration(s.tick.Load()) > stallGap {
		s.note()
	}
	return time.Duration(s.total.Load())
}

func (s *stallMeter) note() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Since(s.start)
	if gap := now - time.Duration(s.tick.Load()); gap > stallGap {
		s.total.Add(int64(gap))
	}
	s.tick.Store(int64(now))
}
