package integration

import (
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/integration/harness"
)

func TestFailoverClientRidesThrough(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{}, grantPauseBeforeRedis7)
	client := redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName:    c.Name,
		SentinelAddrs: c.MonitorAddrs(),
		Username:      harness.AdminUser,
		Password:      harness.AdminPassword,
	})
	defer client.Close()
	writesTo := func(master *harness.Node) {
		t.Helper()
		harness.Eventually(t, "a write", func() error { return client.Set(t.Context(), "at", master.Name, 0).Err() })
		if got := master.Must("GET", "at").Val(); got != master.Name {
			t.Fatalf("the write did not go to %s, which holds %q", master, got)
		}
	}

	first := c.Master()
	writesTo(first)
	c.WaitReplicated(first)
	first.Kill()
	second := c.WaitFailover(first)
	writesTo(second)

	c.WaitReady()
	c.Monitors[0].Must("SENTINEL", "FAILOVER", c.Name)
	c.WaitFailover(second)
	writesTo(c.WaitConverged())
}

func TestEveryMonitorPublishesSentinelsEvents(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{})
	var subscribers []*harness.Events
	for _, m := range c.Monitors {
		subscribers = append(subscribers, m.Subscribe())
	}
	old := c.Master()
	old.Kill()
	master := c.WaitFailover(old)

	from, to := old.Addr(), master.Addr()
	oldAsMaster := fmt.Sprintf("master mymaster %s %d", from.Host, from.Port)
	oldAsReplica := fmt.Sprintf("slave %s %s %d @ mymaster %s %d", from, from.Host, from.Port, to.Host, to.Port)
	switched := fmt.Sprintf("+switch-master mymaster %s %d %s %d", from.Host, from.Port, to.Host, to.Port)
	for _, events := range subscribers {
		events.Wait("+new-epoch ", switched, "+slave "+oldAsReplica, "+sdown "+oldAsReplica)
	}
	old.Start()
	c.WaitConverged()

	// As with Sentinel, a monitor may hear of the outcome before it has judged the master itself.
	var down, agreed int
	for i, events := range subscribers {
		events.Wait("-sdown " + oldAsReplica)
		down += len(events.Matching("+sdown " + oldAsMaster))
		agreed += len(events.Matching("+odown " + oldAsMaster + " #quorum "))
		if switches := events.Matching("+switch-master"); len(switches) != 1 {
			t.Errorf("%s announced %v", c.Monitors[i], switches)
		}
	}
	if down < c.Options.Quorum || agreed == 0 {
		t.Errorf("the master got %d +sdown and %d +odown", down, agreed)
	}
}
