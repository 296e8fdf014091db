package beat

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestJobsRunOnTheClockAndSkipTheBeatsThatAStallMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		time.Sleep(300 * time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), 7*time.Second)
		defer cancel()
		var runs []time.Duration
		Every(ctx, time.Second, func() {
			if runs = append(runs, time.Since(start)); len(runs) == 2 {
				time.Sleep(2900 * time.Millisecond)
			}
		})
		if want := []time.Duration{time.Second, 2 * time.Second, 6 * time.Second, 7 * time.Second}; !slices.Equal(runs, want) {
			t.Errorf("it ran at %v, not %v", runs, want)
		}
	})
}
