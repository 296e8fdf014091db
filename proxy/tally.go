package proxy

import (
	"maps"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/proxy/balance"
	"github.com/picket-ha/picket/proxy/config"
)

const (
	// The latency buckets end at firstBound, twice that, and so on. The last has no end.
	firstBound = 1 << 16 * time.Nanosecond
	buckets    = 17
	// paceWindow is the time over which a node's requests a second are measured.
	paceWindow = time.Second
)

// tally counts one command on one node.
type tally struct {
	requests, errors uint64
	// latency and buckets leave out the commands that block.
	latency time.Duration
	buckets [buckets]uint64
}

func (n *node) count(r *request, failed bool) {
	id := r.cmd.id
	if id >= len(n.tallies) || n.tallies[id] == nil {
		n.tallies = append(n.tallies, make([]*tally, max(0, id+1-len(n.tallies)))...)
		n.tallies[id] = new(tally)
	}
	t := n.tallies[id]
	n.served++
	if t.requests++; failed {
		t.errors++
	}
	if !r.blocks {
		latency := n.backend.pool.loop.Now - r.sentAt
		t.latency += latency
		t.buckets[min(buckets-1, bits.Len64(uint64(latency/firstBound)))]++
		n.load.Observe(latency)
	}
}

func (t *tally) add(other *tally) {
	t.requests += other.requests
	t.errors += other.errors
	t.latency += other.latency
	for i, count := range other.buckets {
		t.buckets[i] += count
	}
}

// timed counts the requests whose latency is known.
func (t *tally) timed() (count uint64) {
	for _, in := range t.buckets {
		count += in
	}
	return count
}

// pace is a node's requests a second.
type pace struct {
	since  time.Duration
	served uint64
	rate   float64
}

func (p *pace) update(now time.Duration, served uint64) {
	if elapsed := now - p.since; elapsed >= paceWindow {
		*p = pace{since: now, served: served, rate: float64(served-p.served) / elapsed.Seconds()}
	}
}

// report is a pool's figures at one moment.
type report struct {
	name                        string
	serving                     bool
	clients, held, heldBytes    int
	rejected, retries, switches uint64
	refusals                    map[string]uint64
	nodes                       []nodeReport
	// deviation is that of the rates of the nodes in use.
	deviation float64
}

type nodeReport struct {
	backend, addr, role string
	// inUse: it takes requests now.
	inUse           bool
	epoch           uint64
	links, inFlight int
	latency         time.Duration
	rate            float64
	commands        map[string]tally
}

func (p *pool) report() report {
	r := report{
		name: p.cfg.Name, serving: p.commands != nil && p.routing != nil, clients: len(p.clients), held: p.held, heldBytes: p.heldBytes,
		rejected: uint64(p.rejected.Load()), retries: p.retries, switches: p.switches, refusals: maps.Clone(p.refusals),
	}
	var rates []float64
	for n := range p.nodes {
		if !slices.Contains(p.backends, n.backend) {
			continue
		}
		r.nodes = append(r.nodes, n.report())
		if n.sharesLoad() {
			rates = append(rates, n.pace.rate)
		}
	}
	slices.SortFunc(r.nodes, func(a, b nodeReport) int { return strings.Compare(a.backend+" "+a.addr, b.backend+" "+b.addr) })
	r.deviation = balance.Deviation(rates)
	return r
}

// sharesLoad picks the nodes whose loads should be even: those that share the reads, or else the masters.
func (n *node) sharesLoad() bool {
	cfg := n.backend.pool.cfg
	if n == n.backend.master {
		return cfg.Reads == balance.Master || cfg.Weights[config.Master] > 0
	}
	return cfg.Reads != balance.Master && n.readable(0)
}

func (n *node) report() nodeReport {
	b := n.backend
	r := nodeReport{
		backend: b.name, addr: n.addr, role: "replica", inUse: n.readable(0), epoch: b.epoch,
		links: len(n.links), inFlight: n.load.InFlight, latency: n.load.Latency(), rate: n.pace.rate, commands: map[string]tally{},
	}
	if n == b.master {
		r.role = "master"
	}
	for id, t := range n.tallies {
		if t != nil {
			r.commands[b.pool.commandNames[id]] = *t
		}
	}
	return r
}
