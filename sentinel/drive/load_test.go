package drive

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/picket-ha/picket/failover"
)

func TestOnlyOtherGroupsOperationsCrowdAGroup(t *testing.T) {
	var load Load
	groups := make([]Group, maxVoluntary+1)
	for i := range maxVoluntary {
		load.set(&groups[i], failover.Demand{Driving: true})
	}
	if driver, other := load.on(&groups[0]), load.on(&groups[maxVoluntary]); driver.Crowded || !other.Crowded {
		t.Errorf("a driver has the load %+v, and another group %+v", driver, other)
	}
	if load.set(&groups[0], failover.Demand{}); load.on(&groups[maxVoluntary]).Crowded {
		t.Error("it is still crowded after an operation has ended")
	}
}

func TestStormLastsUntilItsLastFailoverEnds(t *testing.T) {
	var load Load
	groups := make([]Group, stormSize)
	for i := range groups {
		if load.Storm() {
			t.Fatalf("%d failovers are a storm", i)
		}
		load.set(&groups[i], failover.Demand{Pressing: true})
	}
	for i := range groups {
		if !load.Storm() {
			t.Fatalf("there is no storm with %d failovers left", stormSize-i)
		}
		load.set(&groups[i], failover.Demand{})
	}
	if load.Storm() {
		t.Error("the storm outlasts its failovers")
	}
}

func TestGateBoundsItsJobsAndGivesAStuckOnesPlaceAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := gate{inside: turns}
		var ran atomic.Int32
		stuck := make(chan struct{})
		for range 3 {
			if !g.run(func(bool) { ran.Add(1); <-stuck }) {
				t.Fatal("a full gate let a job in")
			}
		}
		go g.work(func(bool) {})
		for want := range int32(3) {
			if synctest.Wait(); ran.Load() != want+1 {
				t.Fatalf("%d jobs ran in %d turns", ran.Load(), want+1)
			}
			time.Sleep(turnLength)
		}
		close(stuck)
		if synctest.Wait(); g.next() != nil || g.inside != turns-2 {
			t.Errorf("%d places are taken", g.inside+1)
		}
	})
}
