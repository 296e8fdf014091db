// Package balance chooses the node for a read. It does no I/O and reads no clock.
package balance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Policy is a way to choose.
type Policy string

// The policies. Master chooses no replica.
const (
	Master     Policy = "master"
	Random     Policy = "random"
	RoundRobin Policy = "round-robin"
	Weighted   Policy = "weighted"
	LeastLoad  Policy = "least-load"
)

// ParsePolicy reads a policy's name.
func ParsePolicy(name string) (Policy, error) {
	if !slices.Contains([]Policy{Master, Random, RoundRobin, Weighted, LeastLoad}, Policy(name)) {
		return "", fmt.Errorf("%q is not master, random, round-robin, weighted or least-load", name)
	}
	return Policy(name), nil
}

const (
	// smoothing is how many replies it takes for a node's latency to follow a change.
	smoothing = 8
	// LeastLoad passes over a node whose latency is over outlierFactor times the best, plus outlierMargin.
	outlierFactor = 3
	outlierMargin = 500 * time.Microsecond
	leastLatency  = 10 * time.Microsecond
)

// Load is what has been measured of a node.
type Load struct {
	InFlight int
	latency  time.Duration
}

// Observe takes the latency of a request or a probe. Probes are how a node that was passed over comes back.
func (l *Load) Observe(latency time.Duration) {
	if l.latency == 0 {
		l.latency = latency
	}
	l.latency = max(leastLatency, l.latency+(latency-l.latency)/smoothing)
}

// Latency is a moving average.
func (l *Load) Latency() time.Duration { return max(l.latency, leastLatency) }

// Choice is one node among those that share a kind of read.
type Choice struct {
	*Load
	Weight int
	// Fit says whether it may take the read at hand.
	Fit bool
	// credit is how far it is behind its share.
	credit float64
}

// Pick returns the index of a fit choice, or -1. It keeps its turn in the choices.
func Pick(policy Policy, choices []Choice) int {
	switch policy {
	case Random:
		return pickAny(choices)
	case RoundRobin:
		return pickSmoothly(choices, func(*Choice) float64 { return 1 })
	case Weighted:
		return pickSmoothly(choices, func(c *Choice) float64 { return float64(c.Weight) })
	case LeastLoad:
		return pickLeastLoaded(choices)
	}
	return -1
}

func pickAny(choices []Choice) int {
	picked, seen := -1, 0
	for i := range choices {
		if choices[i].Fit {
			if seen++; rand.IntN(seen) == 0 {
				picked = i
			}
		}
	}
	return picked
}

// pickSmoothly gives each its share, spread evenly: weights of 2 and 1 give a b a, not a a b.
func pickSmoothly(choices []Choice, weight func(*Choice) float64) int {
	total := 0.0
	for i := range choices {
		if choices[i].Fit {
			total += weight(&choices[i])
		}
	}
	picked := -1
	for i := range choices {
		if c := &choices[i]; c.Fit {
			if c.credit += weight(c) / total; picked < 0 || c.credit > choices[picked].credit {
				picked = i
			}
		}
	}
	if picked >= 0 {
		choices[picked].credit--
	}
	return picked
}

// pickLeastLoaded drops outliers altogether, as even 1% of the reads on a slow node would set the p99.
func pickLeastLoaded(choices []Choice) int {
	best := time.Duration(math.MaxInt64)
	for i := range choices {
		if choices[i].Fit {
			best = min(best, choices[i].Latency())
		}
	}
	for i := range choices {
		choices[i].Fit = choices[i].Fit && choices[i].Latency() <= outlierFactor*best+outlierMargin
	}
	return pickSmoothly(choices, func(c *Choice) float64 {
		latency := c.Latency().Seconds()
		return float64(c.Weight) / (latency * latency * float64(c.InFlight+1))
	})
}

// Deviation is the standard deviation of the loads: 0 when they are even.
func Deviation(loads []float64) float64 {
	var mean, variance float64
	for _, load := range loads {
		mean += load / float64(len(loads))
	}
	for _, load := range loads {
		variance += (load - mean) * (load - mean) / float64(len(loads))
	}
	return math.Sqrt(variance)
}
