package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func TestMasterThatRestartsWithLessWipesNoReplica(t *testing.T) {
	t.Parallel()
	for _, from := range []string{"nothing", "an old snapshot"} {
		// Without crash failover the master is sure to be back before anything is done about it.
		for _, crashFailover := range []string{"yes", "no"} {
			t.Run(fmt.Sprintf("from %s, crash failover %s", from, crashFailover), func(t *testing.T) {
				t.Parallel()
				c := newFilled(t, harness.Options{
					DownAfter:     time.Hour,
					MonitorConfig: harness.Lines{harness.All: {"picket-crash-failover mymaster " + crashFailover}},
				})
				old := c.Master()
				old.Must("SAVE")
				old.Fill(allKeys)
				c.WaitReplicated(old)
				old.AppendConfig(lazySync...)

				old.Kill()
				if from == "nothing" {
					old.Wipe()
				}
				old.Start()
				c.WaitFailover(old)
				expectKeys(t, c, allKeys)
			})
		}
	}
}

func TestExMasterWhoseConfigIsNeverRewrittenIsDemotedAtEachStart(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{DownAfter: time.Hour}, grantPauseBeforeRedis7)
	old := c.Master()
	c.Monitors[0].Must("SENTINEL", "FAILOVER", c.Name)
	master := c.WaitFailover(old)
	waitOutcome(t, c.Monitors[0], "promoted")
	c.WaitReady()
	old.Must("SAVE")
	old.Kill()
	master.Fill(allKeys)

	// It gets a write of its own before any monitor can see it.
	for _, m := range c.Monitors {
		m.Freeze()
	}
	old.ResetConfig()
	old.Start()
	harness.Eventually(t, "a write", func() error { return old.Do("SET", "stray", 1).Err() })
	for _, m := range c.Monitors {
		m.Thaw()
	}
	if old.BeforeRedis7() {
		// Its file tells a master nothing of its history, so it could be anyone's.
		waitReport(t, "stranger", old.Addr().String(), c.Monitors[0])
		c.Monitors[0].Must("PICKET", "ADOPT", c.Name, old.Addr().Host, old.Addr().Port)
	}
	expectKeys(t, c, allKeys)
}

func TestExMasterThatRestartsAsAMasterIsDemoted(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{DownAfter: time.Hour})
	old := c.Master()
	// This client never asks a monitor, so the returning node has writes of its own.
	stubborn := c.StartWriter(harness.WriterOptions{Node: old})
	old.Must("SAVE")
	old.Kill()
	master := c.WaitFailover(old)
	master.Fill(allKeys)

	old.Start()
	expectKeys(t, c, allKeys)
	harness.Check(t, c.Names(master))
	t.Logf("the ex-master acknowledged %d writes that were lost", len(stubborn.Lost(master)))
}

func TestThawedExMasterTakesOneRoundOfQueuedWritesAtMost(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{DownAfter: 2 * time.Second})
	old := c.Master()
	var writers []*harness.Writer
	for range 10 {
		writers = append(writers, c.StartWriter(harness.WriterOptions{
			Node: old, Interval: 5 * time.Millisecond, Timeout: harness.Patience,
		}))
	}
	old.Freeze()
	master := c.WaitFailover(old)
	c.WaitConverged()

	thawed := time.Now()
	old.Thaw()
	expectKeys(t, c, someKeys)
	harness.Check(t, c.Names(master))
	for _, w := range writers {
		if late := w.Stop().Where(func(w harness.Write) bool { return w.Sent.After(thawed) }); len(late) > 0 {
			t.Errorf("the ex-master acknowledged %d writes that were sent after its thaw", len(late))
		}
	}
}

func TestMasterDiedLongAgoWhileTheMonitorsWereDown(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{})
	old := c.Master()
	harness.Kill(c.Monitors...)
	leaveBehind(old, c.Nodes[1])
	old.Kill()

	// Sentinel rules out a replica whose link has been down for ten times down-after.
	for _, m := range c.Monitors {
		m.AppendConfig("sentinel down-after-milliseconds mymaster 400")
	}
	harness.Eventually(t, "the master to be long dead", func() error {
		return atLeastInInfo(c.Nodes[2], "master_link_down_since_seconds", 5)
	})
	harness.Start(c.Monitors...)
	c.WaitFailover(old)
	expectKeys(t, c, allKeys)
}

// persistAll makes sure that what the nodes hold now survives a kill.
func persistAll(t *testing.T, nodes ...*harness.Node) {
	t.Helper()
	for _, n := range nodes {
		waitInfo(t, n, "aof_rewrite_scheduled", "0")
		waitInfo(t, n, "aof_rewrite_in_progress", "0")
		if n.Counter("aof_enabled") == 0 {
			n.Must("SAVE")
		}
	}
}

func TestWholeSiteRestartsOnTheBestData(t *testing.T) {
	t.Parallel()
	orders := map[string]func(*harness.Cluster){
		"nodes first": func(c *harness.Cluster) {
			harness.Start(c.Nodes...)
			harness.Start(c.Monitors...)
		},
		"monitors first, the master last": func(c *harness.Cluster) {
			harness.Start(c.Monitors...)
			c.Leader()
			for _, i := range []int{1, 2, 0} {
				c.Nodes[i].Start()
				c.Nodes[i].Must("DBSIZE")
			}
		},
	}
	for from, config := range map[string][]string{"RDB": nil, "AOF": {"appendonly yes", "appendfsync no"}} {
		for order, start := range orders {
			t.Run(from+", "+order, func(t *testing.T) {
				t.Parallel()
				c := newFilled(t, harness.Options{DownAfter: 10 * time.Second, NodeConfig: harness.Lines{harness.All: config}})
				master, behind, fresh := c.Nodes[0], c.Nodes[1], c.Nodes[2]
				persistAll(t, behind)
				behind.Kill()
				master.Fill(allKeys)
				c.WaitReplicated(master)
				persistAll(t, master, fresh)
				harness.Kill(c.Monitors...)
				harness.Kill(c.Nodes...)

				start(c)
				c.WaitReady()
				expectKeys(t, c, allKeys)
			})
		}
	}
}

func TestWholeSiteRestartsOnAReplicaWithANewerSnapshot(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{DownAfter: 10 * time.Second})
	old, fresh := c.Nodes[0], c.Nodes[2]
	persistAll(t, c.Nodes...)
	old.Fill(allKeys)
	c.WaitReplicated(old)
	persistAll(t, fresh)
	harness.Kill(c.Monitors...)
	harness.Kill(c.Nodes...)

	old.AppendConfig(lazySync...)
	harness.Start(c.Monitors...)
	c.Leader()
	harness.Start(c.Nodes...)
	c.WaitFailover(old)
	expectKeys(t, c, allKeys)
}
