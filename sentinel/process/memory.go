package process

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

const (
	// By how much the heap grows between collections, in percent.
	calmGrowth, busyGrowth = 25, 100
	// Collections less than busyWithin apart make the process busy, and none for calmAfter calm again.
	// These differ by more than the growths do, so that a steady load settles on one.
	busyWithin, calmAfter = 500 * time.Millisecond, 3 * time.Second
)

// TuneMemory keeps the heap tight, except while that would cost much CPU. A monitor shares its host
// with servers that need the memory more. GOGC overrides it.
func TuneMemory() {
	if os.Getenv("GOGC") != "" {
		return
	}
	go func() {
		for {
			debug.SetGCPercent(busyGrowth)
			for collectsWithin(calmAfter) {
			}
			debug.SetGCPercent(calmGrowth)
			debug.FreeOSMemory()
			for <-nextCollection(); !collectsWithin(busyWithin); <-nextCollection() {
			}
		}
	}()
}

func collectsWithin(d time.Duration) bool {
	select {
	case <-nextCollection():
		return true
	case <-time.After(d):
		return false
	}
}

func nextCollection() <-chan struct{} {
	collected := make(chan struct{})
	runtime.AddCleanup(new(*int), func(c chan struct{}) { close(c) }, collected)
	return collected
}
