package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// round is the time from one convergence to the next.
type round struct {
	*run
	random *rand.Rand

	// victim is the only node that may crash: a write survives only while one of its two holders keeps its data.
	victim *harness.Node
	// amnesiac is the only monitor that may lose its disk, so that a majority remembers each commit.
	amnesiac *harness.Monitor
	// disturbed is set once the monitors may have been kept from acting, and risky once an
	// acknowledged write may have been kept from the replicas.
	disturbed, risky bool
	replaced         bool
}

func (r *round) play() {
	r.note("round %d: the master is %s", r.totals.rounds, r.Master().Name)
	writers, plain := r.startWriters(), r.startPlainWriters()
	r.pause(300*time.Millisecond, time.Second)
	if r.random.IntN(20) == 0 {
		r.wipeMostMonitors()
	} else {
		for range 1 + r.random.IntN(5) {
			r.inject()
			r.pauseAfterFault()
		}
	}

	r.heal()
	healed := time.Now()
	r.converge()
	r.totals.slowest = max(r.totals.slowest, time.Since(healed))
	for _, w := range writers {
		w.WaitWrites(5)
		w.Stop()
	}
	for _, w := range plain {
		w.WaitWrites(5)
		w.Stop()
	}
	master := r.converge()
	r.audit(master, writers)
	r.auditProxies(master, plain)
	if r.replaced && r.kind == harness.Sentinel {
		r.resetSentinels()
	}
}

// startWriters also takes the snapshots, which are old by the time that a node restarts from one.
func (r *round) startWriters() (writers []*harness.Writer) {
	for _, n := range r.Nodes {
		if r.persistence(n) == "RDB" {
			n.Do("BGSAVE") // if one is under way, that will do
		}
	}
	plain := pick(r, r.Hosts)
	for _, host := range r.Hosts {
		options := harness.WriterOptions{Host: host, Confirm: 1, Interval: 10 * time.Millisecond, Timeout: time.Second}
		if host == plain {
			options.Confirm = 0
		}
		writers = append(writers, r.StartWriter(options))
	}
	return writers
}

func pick[V any](r *round, from []V) V { return from[r.random.IntN(len(from))] }

func (r *round) pause(least, most time.Duration) {
	time.Sleep(least + time.Duration(r.random.Int64N(int64(most-least))))
}

// pauseAfterFault lets the next step fall within a failover, before down-after, or after it.
func (r *round) pauseAfterFault() {
	switch r.random.IntN(4) {
	case 0:
		r.pause(0, 20*time.Millisecond)
	case 1:
		r.pause(0, r.downAfter)
	default:
		r.pause(r.downAfter*9/10, r.downAfter*3/2)
	}
}

func (r *round) heal() {
	r.note("heal")
	r.mend()
	if r.victim == nil || r.victim.Running() {
		return
	}
	// The monitors get the time to take its replicas away from it.
	for start := time.Now(); r.followed(r.victim) && time.Since(start) < 10*time.Second+2*r.downAfter; {
		time.Sleep(100 * time.Millisecond)
	}
	r.restartVictim()
}

// mend ends every fault but a node's crash.
func (r *round) mend() {
	r.Heal()
	for _, n := range r.Nodes {
		n.Thaw()
	}
	for _, p := range r.proxies {
		p.Thaw()
	}
	for _, m := range r.Monitors {
		if m.Thaw(); !m.Running() {
			m.Start()
		}
	}
}

// followed reports whether another node may be pointed at n, and so would copy whatever n restarts with.
func (r *round) followed(n *harness.Node) bool {
	for _, other := range harness.Except(r.Nodes, n) {
		if !other.Up() {
			return true
		}
		if info, err := other.Info(); err != nil || info["master_host"] == n.Addr().Host {
			return true
		}
	}
	return false
}

// converge waits until the group could fail over again and every node has all of the master's data.
func (r *round) converge() (master *harness.Node) {
	harness.Eventually(r.t, "the group to converge after healing", func() (err error) {
		time.Sleep(100 * time.Millisecond) // each look costs a dozen connections
		if err := r.Ready(); err != nil {
			return err
		}
		if master, err = r.Converged(); err != nil {
			return err
		}
		want := master.Counter("master_repl_offset")
		for _, n := range harness.Except(r.Nodes, master) {
			if offset := n.Counter("master_repl_offset"); offset < want {
				return fmt.Errorf("%s is at offset %d of %d", n, offset, want)
			}
		}
		return nil
	})
	return master
}

// resetSentinels does what Sentinel's manual asks after a replacement. Dead peers would count against its majority.
func (r *round) resetSentinels() {
	for _, m := range r.Monitors {
		m.Must("SENTINEL", "RESET", r.Name)
		r.converge()
	}
}
