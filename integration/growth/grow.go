package growth

import (
	"fmt"
	"strconv"
	"time"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/proxy/rebalance"
)

// Trial is one growth from three groups to four, with confirm 1, through two proxies.
type Trial struct {
	Distribution   string
	Keys, Counters int
	// Nodes is how many each group has.
	Nodes int
	// Rate limits the first mover, so that the kills fall within the move. Step keys arrive before each kill.
	Rate, Step int
	// Victims are the groups whose masters are killed; the new group is 3.
	Victims []int
	// Rest is how long each of eight writers rests between commands.
	Rest time.Duration
}

// Result is what a trial that passed has counted.
type Result struct {
	Tally
	// Share is the part of the keys that changed group.
	Share float64
}

// Run kills masters, a proxy and the mover in the middle of the move, and checks every key afterwards.
func (trial Trial) Run(t harness.T) Result {
	var confirmed []string
	for _, name := range []string{"mymaster", "group1", "group2", "group3"} {
		confirmed = append(confirmed, fmt.Sprintf("picket-confirmed-replicas %s 1", name))
	}
	options := harness.Options{Groups: 4, Nodes: trial.Nodes, Kind: harness.Picket, DownAfter: harness.Patience, MonitorConfig: harness.Lines{harness.All: confirmed}}
	p := NewPool(t, options, 2, "confirm: 1", "confirm_timeout: 30000", "distribution: "+trial.Distribution)
	data := p.Fill(trial.Keys)
	census := p.Census()
	writers := p.StartWriters(trial.Counters, 8, trial.Rest)

	mover := p.Start("rebalance", "--rate", strconv.Itoa(trial.Rate))
	midMove := func(kill func()) {
		p.WaitArrivals(trial.Step)
		if kill(); p.Plan().Phase != rebalance.Moving {
			t.Fatalf("a kill came after the move:\n%s", mover.Notes())
		}
	}
	for _, victim := range trial.Victims {
		g := p.Groups[victim]
		old := g.Master()
		midMove(old.Kill)
		g.WaitFailover(old)
		old.Start()
		g.WaitConverged()
	}
	midMove(p.Proxies[1].Restart)
	midMove(mover.Kill)
	if mover.ProcessState.Exited() {
		t.Fatalf("the first mover gave up: %v", mover.Wait())
	}
	p.Run("rebalance")

	result := Result{writers.Check(), float64(census.Moving) / float64(census.Keys)}
	data.Verify()
	p.ExpectKeys(trial.Keys + result.Left)
	return result
}
