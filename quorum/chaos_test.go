package quorum

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var chaosSeeds = flag.Uint64("chaos-seeds", 2, "how many seeds TestRandomFaultsEndInOneCluster runs")

func TestRandomFaultsEndInOneCluster(t *testing.T) {
	t.Parallel()
	for seed := range *chaosSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.tuning.snapshotAfter, w.tuning.snapshotCheck = 8, 20*time.Millisecond
			random := rand.New(rand.NewPCG(seed, 0))
			monitors := w.cluster([]string{"a b c", "a b c d e"}[seed%2])
			for round := range 16 {
				injectFault(w, random, monitors)
				watch("cache", usual, monitors...)
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(800))*time.Millisecond)
				_, _ = monitors[random.IntN(len(monitors))].Propose(ctx, fmt.Append(nil, round)) // may well fail
				cancel()
			}
			w.heal()
			w.await("one cluster with one journal", func() bool {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				_, err := monitors[0].Propose(ctx, []byte("last"))
				return err == nil && agree(monitors) != nil && !slices.ContainsFunc(monitors, func(m *monitor) bool {
					return !slices.Equal(m.journal.all(), monitors[0].journal.all())
				})
			})
			w.settle(monitors...)
		})
	}
}

func injectFault(w *world, random *rand.Rand, monitors []*monitor) {
	i := random.IntN(len(monitors))
	m := monitors[i]
	switch random.IntN(6) {
	case 0:
		monitors[i] = m.restart()
	case 1:
		m.kill()
		monitors[i] = w.startAt(m.id, m.addr, w.t.TempDir())
	case 2:
		m.kill()
		monitors[i] = w.startAt(m.id+"'", m.addr, w.t.TempDir())
	case 3:
		w.cut(without(monitors, m), m)
	default:
		w.heal()
	}
}
