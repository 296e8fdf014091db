package sentinel

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLostTimeIsALagIfAnythingRanAndElseAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meter := stallMeter{start: time.Now()}
		for range 10 {
			time.Sleep(100 * time.Millisecond)
			meter.read()
		}
		time.Sleep(3 * time.Second)
		if stalled, lagged := meter.read(); stalled != 3*time.Second || lagged != time.Second {
			t.Errorf("stalled for %v, and lagged for %v", stalled, lagged)
		}
	})
}
