package sim

import (
	"strings"
	"testing"
)

func TestPromisesHoldUnderRandomFaults(t *testing.T) {
	for seed := uint64(1); seed <= 200; seed++ {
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
