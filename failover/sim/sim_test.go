package sim

import (
	"slices"
	"strings"
	"testing"
)

// rareSeeds reach states that come up once in many thousands of schedules.
var rareSeeds = []uint64{522, 16322, 283031, 331084, 374372, 477474, 517528, 564938, 769418, 830181, 833282, 880777}

func TestPromisesHoldUnderRandomFaults(t *testing.T) {
	seeds := slices.Clone(rareSeeds)
	for seed := range uint64(200) {
		seeds = append(seeds, seed+1)
	}
	for _, seed := range seeds {
		if violation := Run(seed, nil).Violation; violation != nil {
			t.Errorf("%v\nSee: go run ./failover/sim/simulate -seed %d", violation, seed)
		}
	}
}

func TestSeedReplaysItsRun(t *testing.T) {
	for seed := uint64(1); seed <= 5; seed++ {
		var first, second strings.Builder
		traced, untraced := Run(seed, &first), Run(seed, nil)
		Run(seed, &second)
		if first.Len() == 0 || first.String() != second.String() {
			t.Errorf("seed %d gave two traces", seed)
		}
		if traced.Steps != untraced.Steps || traced.Simulated != untraced.Simulated {
			t.Errorf("seed %d ran as %+v with a trace, and as %+v without", seed, traced, untraced)
		}
	}
}
