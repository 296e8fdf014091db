package main

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

const writesLost = "writes lost"

// settle waits until the old master and the writer have both gone over to a new master.
func (t *trial) settle(w *harness.Writer) *harness.Node {
	t.WaitFailover(t.old)
	master := t.WaitConverged()
	w.WaitWritesOn(master)
	return master
}

func switchover(t *trial) {
	fullSyncs := func() (sum int) {
		for _, n := range t.Nodes {
			sum += int(n.Counter("sync_full"))
		}
		return sum
	}
	before := fullSyncs()
	w := t.StartWriter(harness.WriterOptions{Host: t.client})
	w.WaitWrites(50)

	start := time.Now()
	t.Monitors[0].Must("SENTINEL", "FAILOVER", t.Name)
	t.count(writesLost, len(w.Lost(t.settle(w))))
	t.time("longest pause", w.Ledger().LongestPause(start))
	t.count("full resyncs", fullSyncs()-before)
}

// cutOff counts two masters from the first write on the new one to the last on the old one.
func cutOff(t *trial) {
	w := t.StartWriter(harness.WriterOptions{Host: t.old.Host})
	var start time.Time
	replaced := t.Writable(t.Hosts[1], t.old, func() {
		start = time.Now()
		t.Isolate(t.old.Host)
	})
	time.Sleep(10*time.Second - time.Since(start))
	t.Heal()

	lost := w.Lost(t.settle(w))
	last := func(writes harness.Ledger) time.Duration {
		if len(writes) == 0 {
			return 0
		}
		return writes[len(writes)-1].Acked.Sub(start)
	}
	t.count(writesLost, len(lost))
	t.time("from the cut to the last lost write", last(lost))
	t.time("time with two masters", max(0, last(w.Ledger().On(t.old))-replaced))
}

func emptyRestart(t *trial) {
	const keys = 1000
	t.old.Fill(keys)
	t.WaitReplicated(t.old)
	t.old.Kill()
	t.old.Wipe()
	time.Sleep(100 * time.Millisecond)
	t.old.Start()
	t.count("keys lost of 1,000", t.WaitConverged().Missing(keys))
}

// preferredBehind freezes the preferred replica under more writes than its socket buffers hold.
func preferredBehind(t *trial) {
	const keys = 400
	ctx, preferred, value := context.Background(), t.Nodes[1], strings.Repeat("x", 100_000)
	conn := t.old.Client().Conn()
	defer conn.Close()

	preferred.Freeze()
	for i := range keys {
		harness.Check(t.t, conn.Set(ctx, "key:"+strconv.Itoa(i), value, 0).Err())
	}
	// WAIT confirms all the earlier writes of its connection.
	if replicas, err := conn.Do(ctx, "WAIT", 1, 5000).Int(); replicas < 1 {
		t.t.Fatalf("no replica confirmed the writes: %v", err)
	}
	t.old.Kill()
	preferred.Thaw()
	t.WaitFailover(t.old)
	t.count("confirmed writes lost of 400", t.WaitConverged().Missing(keys))
}

func passwordChange(t *trial) {
	t.old.Must("ACL", "SETUSER", harness.MonitorUser, "resetpass", ">changed")
	t.old.Must("CLIENT", "KILL", "USER", harness.MonitorUser)
	time.Sleep(5 * t.Options.DownAfter)
	failovers := 0
	if slices.ContainsFunc(harness.Except(t.Nodes, t.old), func(n *harness.Node) bool { return n.IsMaster() == nil }) {
		failovers++
	}
	t.count("needless failovers", failovers)
}
