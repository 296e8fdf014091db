package main

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// soak replaces every master in each round, and compares the last fifth of the run with the first.
// Memory and the store rise and fall in cycles, so it takes the peak of each.
func soak(t *trial) {
	length, start, rounds := t.run.plan.soak, time.Now(), 0
	early, late := map[string]float64{}, map[string]float64{}
	for ; time.Since(start) < length || len(late) == 0; rounds++ {
		t.replaceAllMasters(rounds)
		peaks := early
		if elapsed := time.Since(start); rounds > 0 && elapsed > length*4/5 {
			peaks = late
		} else if rounds > 0 && elapsed > length/5 {
			continue
		}
		for name, value := range t.footprint() {
			peaks[name] = max(peaks[name], value)
		}
	}
	t.count("masters replaced", rounds*len(t.Groups))
	for _, name := range slices.Sorted(maps.Keys(early)) {
		t.note(name+", first fifth", early[name])
		t.note(name+", last fifth", late[name])
	}
}

// replaceAllMasters gives each group a crash, a switchover or a freeze in turn, and then mends it.
func (t *trial) replaceAllMasters(round int) {
	old := make([]*harness.Node, len(t.Groups))
	for i, g := range t.Groups {
		switch old[i] = g.Master(); (round + i) % 3 {
		case 0:
			old[i].Kill()
		case 1:
			t.Monitors[i%len(t.Monitors)].Must("SENTINEL", "FAILOVER", g.Name)
		default:
			old[i].Freeze()
		}
	}
	for i, g := range t.Groups {
		g.WaitFailover(old[i])
		if old[i].Thaw(); !old[i].Running() {
			old[i].Start()
		}
	}
	for _, g := range t.Groups {
		g.WaitReplicated(g.WaitConverged())
	}
	for _, m := range t.Monitors {
		harness.Eventually(t.t, "every group to be ready", func() error { return readyForAll(m) })
	}
}

// footprint is that of all the monitors together.
func (t *trial) footprint() map[string]float64 {
	var goroutines, stored float64
	for i, m := range t.Monitors {
		goroutines += t.metric(i, "go_goroutines")
		// Files come and go as it is walked.
		_ = filepath.WalkDir(m.DataDir, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				if info, err := entry.Info(); err == nil {
					stored += float64(info.Size())
				}
			}
			return nil
		})
	}
	used := t.usage(t.Monitors...)
	return map[string]float64{
		"goroutines": goroutines, "descriptors": float64(used.descriptors),
		"memory (MB)": float64(used.memory) / 1e6, "store (MB)": stored / 1e6,
	}
}
