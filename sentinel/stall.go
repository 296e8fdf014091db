package sentinel

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/internal/beat"
)

const (
	stallTick = time.Second / 16
	// stallGap is the longest gap between two signs of life that does not count.
	stallGap = stallTick + 100*time.Millisecond
)

// stallMeter adds up the time that the process lost. Whoever runs first after a loss notices it,
// so nothing is decided or answered as if there had been none.
type stallMeter struct {
	start time.Time
	mu    sync.Mutex
	// ticked is when the ticker last ran, and ran when anything did; both are durations since start.
	ticked, ran atomic.Int64
	// stalled is the time in which nothing ran. lagged is that in which the ticker waited behind other work.
	stalled, lagged atomic.Int64
}

func (s *stallMeter) run(ctx context.Context) {
	beat.Every(ctx, stallTick, func() { s.note(true) })
}

func (s *stallMeter) read() (stalled, lagged time.Duration) {
	if time.Since(s.start)-time.Duration(s.ran.Load()) > stallTick/5 {
		s.note(false)
	}
	return time.Duration(s.stalled.Load()), time.Duration(s.lagged.Load())
}

func (s *stallMeter) note(tick bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := int64(time.Since(s.start))
	if gap := now - s.ran.Load(); gap > int64(stallGap) {
		s.stalled.Add(gap)
		s.ticked.Add(gap)
	}
	if gap := now - s.ticked.Load(); gap > int64(stallGap) {
		s.lagged.Add(gap)
		tick = true
	}
	if tick {
		s.ticked.Store(now)
	}
	s.ran.Store(now)
}
