package balance

import (
	"slices"
	"testing"
	"time"
)

func choicesOf(weights ...int) (choices []Choice) {
	for _, weight := range weights {
		choices = append(choices, Choice{Load: new(Load), Weight: weight})
	}
	return choices
}

// picks takes a choice of weight 0 for unfit.
func picks(policy Policy, choices []Choice, count int) (order []int, shares []int) {
	shares = make([]int, len(choices))
	for range count {
		for i := range choices {
			choices[i].Fit = choices[i].Weight > 0
		}
		i := Pick(policy, choices)
		order = append(order, i)
		shares[i]++
	}
	return order, shares
}

func TestTurnsAreSpreadEvenly(t *testing.T) {
	if order, _ := picks(Weighted, choicesOf(2, 0, 1, 1), 8); !slices.Equal(order, []int{0, 2, 3, 0, 0, 2, 3, 0}) {
		t.Errorf("weighted: %v", order)
	}
	if order, _ := picks(RoundRobin, choicesOf(5, 0, 1), 4); !slices.Equal(order, []int{0, 2, 0, 2}) {
		t.Errorf("round robin: %v", order)
	}
	if _, shares := picks(Random, choicesOf(5, 0, 1), 2000); shares[1] > 0 || min(shares[0], shares[2]) < 800 {
		t.Errorf("random: %v", shares)
	}
	for _, policy := range []Policy{Master, Random, RoundRobin, Weighted, LeastLoad} {
		if i := Pick(policy, choicesOf(1, 1)); i != -1 {
			t.Errorf("%s picked the unfit %d", policy, i)
		}
	}
}

func TestLeastLoadLeavesASlowNodeUntilItRecovers(t *testing.T) {
	choices := choicesOf(1, 1, 1)
	for i, latency := range []time.Duration{200 * time.Microsecond, 200 * time.Microsecond, 5 * time.Millisecond} {
		choices[i].Observe(latency)
	}
	choices[1].InFlight = 2
	if _, shares := picks(LeastLoad, choices, 400); !slices.Equal(shares, []int{300, 100, 0}) {
		t.Errorf("with one slow and one busy: %v", shares)
	}
	for range 60 {
		choices[2].Observe(200 * time.Microsecond)
	}
	if _, shares := picks(LeastLoad, choices, 700); shares[2] < 280 {
		t.Errorf("after it recovered: %v", shares)
	}
}

func TestDeviation(t *testing.T) {
	if got := Deviation([]float64{2, 4, 4, 4, 5, 5, 7, 9}); got != 2 || Deviation(nil) != 0 {
		t.Errorf("got %v", got)
	}
}
