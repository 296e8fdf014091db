package main

import (
	"fmt"
	"slices"

	"github.com/picket-ha/picket/integration/harness"
)

// fault is one kind of trouble. Inject returns what it hit, or "" if it cannot happen now.
type fault struct {
	name   string
	weight int
	inject func(*round) string
}

var faults = []fault{
	{"crash a node", 4, (*round).crashNode},
	{"restart a node at once", 3, (*round).bounceNode},
	{"start the crashed node", 3, (*round).reviveNode},
	{"freeze a node", 3, (*round).freezeNode},
	{"lose a host", 2, (*round).loseHost},
	{"isolate a host", 3, (*round).isolateHost},
	{"cut a link", 2, (*round).cutLink},
	{"cut a link one way", 2, (*round).cutOneWay},
	{"cut monitors from the master", 1, (*round).blindMonitors},
	{"kill a monitor", 2, (*round).killMonitor},
	{"freeze a monitor", 2, (*round).freezeMonitor},
	{"freeze a proxy", 1, (*round).freezeProxy},
	{"stop the driver midway", 4, (*round).stopDriver},
	{"wipe a monitor's disk", 1, (*round).wipeMonitor},
	{"replace a monitor", 1, (*round).replaceMonitor},
	{"switch over", 3, (*round).switchOver},
	{"mend all but crashes", 2, (*round).mendEarly},
}

func (r *round) inject() {
	var lots []fault
	for _, f := range faults {
		lots = append(lots, slices.Repeat([]fault{f}, f.weight)...)
	}
	for {
		f := pick(r, lots)
		if hit := f.inject(r); hit != "" {
			r.record(f.name, hit)
			return
		}
	}
}

func (r *round) record(fault, hit string) {
	r.totals.faults[fault]++
	r.note("%s: %s", fault, hit)
}

// aim picks a node: more often than not, the one that was announced last.
func (r *round) aim() *harness.Node {
	n, atMaster := pick(r, r.Nodes), r.random.IntN(2) == 0
	if atMaster {
		return r.announced.latest()
	}
	return n
}

func (r *round) crash(n *harness.Node) string {
	if !n.Running() || r.victim != nil && r.victim != n {
		return ""
	}
	r.victim, r.risky = n, true
	n.Kill()
	return n.Name
}

func (r *round) crashNode() string { return r.crash(r.aim()) }

func (r *round) bounceNode() string {
	if r.disturbed || r.risky {
		return ""
	}
	hit := r.crashNode()
	r.restartVictim()
	// The next fault must not keep the monitors from replicas that are about to copy it.
	r.converge()
	return hit
}

// reviveNode holds back a node that others follow. With the monitors in trouble nothing could stop
// them from copying it, and one crash would destroy the data of all three.
func (r *round) reviveNode() string {
	if r.victim == nil || r.victim.Running() || r.followed(r.victim) {
		return ""
	}
	r.restartVictim()
	return r.victim.Name
}

func (r *round) restartVictim() {
	from := "from " + r.persistence(r.victim)
	if r.random.IntN(3) == 0 {
		from = "empty"
		r.victim.Wipe()
	}
	r.record("(nodes that started "+from+")", r.victim.Name)
	r.victim.Start()
}

func (r *round) freezeNode() string {
	n := r.aim()
	if !n.Up() {
		return ""
	}
	r.risky = true
	n.Freeze()
	return n.Name
}

// loseHost is a power cut: the processes die, and nobody is told.
func (r *round) loseHost() string {
	n := r.aim()
	if !n.Running() || r.victim != nil && r.victim != n {
		return ""
	}
	r.Isolate(n.Host)
	for _, m := range r.Monitors {
		if m.Host == n.Host {
			m.Kill()
		}
	}
	r.disturbed = true
	return "that of " + r.crash(n)
}

func (r *round) isolateHost() string {
	n := r.aim()
	r.disturbed, r.risky = true, true
	r.Isolate(n.Host)
	return "that of " + n.Name
}

// place is one end of a link.
type place struct {
	harness.Place
	name string
}

// link picks a host or a process on each of two hosts.
func (r *round) link() (from, to place) {
	r.disturbed, r.risky = true, true
	near := r.aim()
	from, to = r.placeBeside(near), r.placeBeside(pick(r, harness.Except(r.Nodes, near)))
	if r.random.IntN(2) == 0 {
		return to, from
	}
	return from, to
}

func (r *round) placeBeside(n *harness.Node) place {
	places := []place{{n.Host, "the host of " + n.Name}, {n, n.Name}}
	for _, m := range r.Monitors {
		if m.Host == n.Host {
			places = append(places, place{m, m.Name})
		}
	}
	return pick(r, places)
}

func (r *round) cutLink() string {
	from, to := r.link()
	r.Cut(from.Place, to.Place)
	return from.name + " and " + to.name
}

func (r *round) cutOneWay() string {
	from, to := r.link()
	if r.random.IntN(2) == 0 {
		r.CutDials(from.Place, to.Place)
		return fmt.Sprintf("connections from %s to %s", from.name, to.name)
	}
	r.CutOneWay(from.Place, to.Place)
	return fmt.Sprintf("packets from %s to %s", from.name, to.name)
}

// blindMonitors leaves the master to its clients and replicas, and to one monitor at most.
func (r *round) blindMonitors() string {
	master, monitors, hit := r.announced.latest(), r.Monitors, "all"
	if spared := pick(r, r.Monitors); r.random.IntN(2) == 0 {
		monitors, hit = harness.Except(monitors, spared), "all but "+spared.Name
	}
	for _, m := range monitors {
		r.Cut(m, master)
	}
	r.disturbed, r.risky = true, true
	return hit + " from " + master.Name
}

func (r *round) mendEarly() string {
	if !r.disturbed && !r.risky {
		return ""
	}
	r.mend()
	return "done"
}
