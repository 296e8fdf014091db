package main

import (
	"errors"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

const writable = "writable"

func crash(t *trial) {
	t.time(writable, t.Writable(t.client, t.old, t.old.Kill))
}

// crashInDetail takes three figures from one run. The second is polled for only once the first
// is in, so as not to disturb it.
func crashInDetail(t *trial) {
	var start time.Time
	t.time(writable, t.Writable(nil, t.old, func() {
		start = time.Now()
		t.old.Kill()
	}))
	t.time("all agree, replica relinked", t.until(start, func() error {
		_, err := t.Converged()
		return err
	}))
	t.time("from start to able to fail over", t.ready)
}

// crashWithLeader kills any one Sentinel, as they have no standing leader.
func crashWithLeader(t *trial) {
	leader := t.Monitors[0]
	if leader.Kind == harness.Picket {
		leader = t.Leader()
	}
	t.time(writable, t.Writable(nil, t.old, func() { harness.Kill(leader.Process, t.old.Process) }))
}

func freeze(t *trial) {
	t.time(writable, t.Writable(t.client, t.old, t.old.Freeze))
}

// hostLoss counts from the start of nft, a few milliseconds before the cut takes effect.
func hostLoss(t *trial) {
	t.time(writable, t.Writable(t.Hosts[1], t.old, func() { t.Isolate(t.old.Host) }))
}

// monitorsFrozen has a limit because Sentinel may never fail over: after its 30 s of TILT,
// it rules out replicas that have been unlinked for so long.
func monitorsFrozen(t *trial) {
	for _, m := range t.Monitors {
		m.Freeze()
	}
	time.Sleep(3 * time.Second)
	for _, m := range t.Monitors {
		m.Thaw()
	}
	took, _ := t.WritableWithin(40*time.Second, nil, t.old, t.old.Kill)
	t.time("writable; 40000 means not by then", took)
}

func exMaster(t *trial) {
	t.old.Kill()
	t.WaitFailover(t.old)
	t.WaitConverged()
	t.old.Start()
	t.time("stays a master", t.until(time.Now(), func() error {
		info, err := t.old.Info()
		if err == nil && info["role"] == "master" {
			return errors.New("the old master is still a master")
		}
		return err
	}))
}
