package integration

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/growth"
	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/proxy/rebalance"
	"github.com/picket-ha/picket/proxy/shard"
)

func TestGrowingThroughKillsLosesNothing(t *testing.T) {
	t.Parallel()
	result := growth.Trial{
		Distribution: "slots", Keys: 4000, Counters: 1000, Nodes: 2, Rate: 15, Step: 5, Victims: []int{0, 3}, Rest: 10 * time.Millisecond,
	}.Run(t)
	if math.Abs(result.Share-0.25) > 0.03 || result.Acknowledged == 0 {
		t.Errorf("the trial counted %+v", result)
	}
}

// smallPool has two groups of one node each, of which the proxies use the first.
func smallPool(t *testing.T, proxies int) *growth.Pool {
	return growth.NewPool(t, crashOnly(harness.Options{Groups: 2, Nodes: 1, Kind: harness.Picket}), proxies)
}

func expectShardRefused(t *testing.T, p *growth.Pool, why string, args ...string) {
	t.Helper()
	if err := p.Start(args...).Wait(); err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("picket shard %v: want a failure with %q, got %v", args, why, err)
	}
}

// crossingKeys are on the second of two groups, and were on the first.
func crossingKeys(p *growth.Pool, count int) (keys []string) {
	placement, _ := shard.New(shard.Spec{Servers: []shard.Server{{Name: p.Groups[0].Name, Weight: 1}, {Name: p.Groups[1].Name, Weight: 1}}})
	for i := 0; len(keys) < count; i++ {
		if key := fmt.Sprint(i, ":crossing"); placement.Owner([]byte(key)) == 1 {
			keys = append(keys, key)
		}
	}
	return keys
}

func TestAPoolServesHalfMovedAndTurnsBack(t *testing.T) {
	t.Parallel()
	p := smallPool(t, 1)
	data, client, ctx, keys := p.Fill(1500), p.Client(0, 0), t.Context(), crossingKeys(p, 5)
	harness.Check(t, client.MSet(ctx, keys[0], 1, keys[1], 2, keys[2], 3).Err())
	harness.Check(t, p.Client(0, 1).Set(ctx, keys[2], "taken", 0).Err())
	popped := make(chan string, 1)
	go func() { popped <- fmt.Sprint(client.BLPop(ctx, harness.Patience, keys[3]).Result()) }()
	subscriber := client.Subscribe(ctx, "news")
	_, err := subscriber.Receive(ctx)
	harness.Check(t, err)
	harness.Eventually(t, "the pop to block", func() error {
		if p.Nodes[0].Counter("blocked_clients") == 0 {
			return fmt.Errorf("no client is blocked")
		}
		return nil
	})
	before := client.Keys(ctx, "*").Val()
	scanned, cursor := client.Scan(ctx, 0, "", 100).Val()

	mover := p.Start("rebalance", "--rate", "10")
	p.WaitArrivals(2)
	scanned = slices.Compact(slices.Sorted(slices.Values(append(scanned, scanFrom(t, client, cursor, 50)...))))
	if listed := client.Keys(ctx, "*").Val(); len(scanned) != len(before) || len(listed) != len(before) {
		t.Errorf("of %d keys, SCAN found %d and KEYS %d", len(before), len(scanned), len(listed))
	}
	expectReplies(t, client, [][2]string{
		{"EVAL return(redis.call('incr',KEYS[1])) 1 " + keys[0], "2"},
		{"MGET data:0 " + keys[1], "[\xff0 2]"},
		{"MOVE " + keys[2] + " 1", "0"},
		{"RPUSH " + keys[3] + " woken", "1"},
		{"DEL " + keys[1], "1"},
		{"FLUSHDB", "TRYAGAIN FLUSHDB cannot run while the pool is being rebalanced"},
		{"PUBLISH news moving", "1"},
	})
	if got, want := <-popped, fmt.Sprintf("[%s woken] <nil>", keys[3]); got != want {
		t.Errorf("the pop gave %s, want %s", got, want)
	}
	if got := p.Run("where", keys[0]); !strings.Contains(got, "group1") || !strings.Contains(got, "moving from mymaster") {
		t.Errorf("where says %q", got)
	}

	p.Run("rebalance", "--reverse")
	if err := mover.Wait(); err == nil || !strings.Contains(err.Error(), "another rebalance") {
		t.Errorf("the first mover ended with %v", err)
	}
	if left := p.Groups[1].Master().Must("INFO", "keyspace").String(); strings.Contains(left, "keys=") {
		t.Errorf("the second group still has %s", left)
	}
	expectReplies(t, client, [][2]string{{"MGET " + keys[0] + " " + keys[1] + " " + keys[2], "[2 <nil> 3]"}})
	data.Verify()
}

func TestASilentProxyBlocksAMoveUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	p := smallPool(t, 2)
	data := p.Fill(300)
	silent := p.Proxies[1]
	names := slices.Collect(maps.Keys(p.Plan().Proxies))
	name := names[slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, silent.Addr().String()) })]
	expectShardRefused(t, p, "is alive", "forget", name)

	silent.Kill()
	mover := p.Start("rebalance")
	harness.Eventually(t, "the mover to name the proxy", func() error {
		if notes := mover.Notes(); !strings.Contains(notes, "Waiting for "+name+".") {
			return fmt.Errorf("it says %q", notes)
		}
		return nil
	})
	if data.Verify(); p.Size(p.Groups[1]) > 0 {
		t.Fatal("keys have moved")
	}
	p.Run("forget", name)
	harness.Check(t, mover.Wait())

	// With its old file, a proxy serves by the stored placement or not at all.
	harness.Kill(p.Monitors[1:]...)
	p.Monitors[0].WaitProblem("no-majority")
	silent.Configure(harness.ProxyOptions{Servers: growth.Servers(p.Groups[:1]), Config: []string{"hold: 0"}})
	silent.Start()
	if err := silent.Do("GET", "data:0").Err(); err == nil || !strings.Contains(err.Error(), "NOQUORUM") {
		t.Errorf("without a majority, a new proxy answered %v", err)
	}
	data.Verify()

	// The proxies outlast even the loss of every monitor's store.
	harness.Kill(p.Monitors...)
	silent.Kill()
	for _, m := range p.Monitors {
		m.Wipe()
	}
	harness.Start(p.Monitors...)
	if plan := p.Plan(); len(plan.From.Servers) != 2 {
		t.Fatalf("the plan came back as %+v", plan)
	}
	silent.Start()
	harness.Eventually(t, "the proxy to serve", func() error { return silent.Do("PING").Err() })
	p.Proxies[0].Stop()
	p.Proxies = p.Proxies[1:]
	data.Verify()
	if listed := p.Plan().Proxies; len(listed) != 1 {
		t.Errorf("after one proxy has stopped, the monitors list %v", listed)
	}
}

func TestARebalanceLooksBeforeItMoves(t *testing.T) {
	t.Parallel()
	p := smallPool(t, 1)
	data, target, key := p.Fill(300), p.Groups[1].Master(), crossingKeys(p, 1)[0]
	functions := p.Master().Do("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('one', function() return 1 end)").Err() == nil

	target.Must("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	target.Must("CONFIG", "SET", "maxmemory", 1)
	expectShardRefused(t, p, "maxmemory leaves room for 0", "rebalance")
	target.Must("CONFIG", "SET", "maxmemory", 0)
	expectShardRefused(t, p, "no rebalance to reverse", "rebalance", "--reverse")
	p.Master().Must("ACL", "SETUSER", "app")
	expectShardRefused(t, p, `group1 lacks the user "app"`, "rebalance", "--dry-run")
	target.Must("ACL", "SETUSER", "app")

	p.Run("rebalance", "--no-move")
	p.Run("rebalance", "--reverse")

	other := p.StartProxy(harness.ProxyOptions{Servers: growth.Servers(p.Groups[:1]), Config: []string{"placement: other"}})
	expectShardRefused(t, p, `the placement "other" uses mymaster too`, "rebalance")
	other.Stop()

	target.Must("SET", key, "deleted long ago")
	expectShardRefused(t, p, key+`" in database 0 of group1`, "rebalance")
	if plan := p.Plan(); plan.Phase != rebalance.Stable {
		t.Fatalf("after the refusals, the plan is %+v", plan)
	}
	p.Run("rebalance", "--delete-strays")
	data.Verify()
	p.ExpectKeys(300)
	if functions {
		p.Proxies[0].Must("FCALL", "one", 1, key)
	}

	// Draining the first group also changes the distribution.
	p.Goal.Configure(harness.ProxyOptions{Servers: growth.Servers(p.Groups[1:]), Config: []string{"distribution: modula"}})
	if got := p.Run("rebalance", "--dry-run"); !strings.Contains(got, "of 300 keys would move") {
		t.Errorf("the dry run says:\n%s", got)
	}
	p.Run("rebalance")
	p.Master().Kill()
	data.Verify()
}

func TestAMoveWaitsForEveryReplicaThatIsUpAndForOneAtLeast(t *testing.T) {
	t.Parallel()
	p := growth.NewPool(t, harness.Options{Groups: 2, Nodes: 3, Kind: harness.Picket}, 1, "hold: 0")
	data, key := p.Fill(300), crossingKeys(p, 1)[0]
	p.Start("rebalance", "--rate", "2")
	p.WaitArrivals(1)
	if replicas := p.Plan().Replicas; replicas["mymaster"] != 2 {
		t.Errorf("the plan waits for %v", replicas)
	}
	p.Nodes[2].Kill()
	p.WaitArrivals(2)
	p.Nodes[1].Kill()
	if err := p.Proxies[0].Do("INCR", key).Err(); err == nil || !strings.Contains(err.Error(), "0 of its replicas") {
		t.Errorf("with no replica at the source, a write gave %v", err)
	}
	p.Run("rebalance", "--replicas", "0")
	data.Verify()
	p.ExpectKeys(300)
}

func TestAMoveStopsBeforeItsTargetEvictsAndTellsIfItHas(t *testing.T) {
	t.Parallel()
	const count, size = 60, 100 << 10
	p := smallPool(t, 1)
	client, target, keys := p.Client(0, 0), p.Groups[1].Master(), crossingKeys(p, count)
	for _, key := range keys {
		harness.Check(t, client.SetRange(t.Context(), key, size-1, "x").Err())
	}

	// A key that expires is the only kind that may go, and it makes enough room.
	target.Must("CONFIG", "SET", "maxmemory-policy", "volatile-random")
	mover := p.Start("rebalance", "--rate", "2")
	p.WaitArrivals(1)
	target.Must("EVAL", "redis.call('setrange', KEYS[1], 2^25, 'x') return redis.call('expire', KEYS[1], 1000)", 1, "victim")
	target.Must("CONFIG", "SET", "maxmemory", "24mb")
	if err := mover.Wait(); err == nil || !strings.Contains(err.Error(), "group1 has evicted 1 keys during the move") {
		t.Fatalf("the mover ended with %v", err)
	}

	target.Must("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	target.Must("CONFIG", "SET", "maxmemory", target.Counter("used_memory")+10*size)
	expectShardRefused(t, p, "group1 would have to evict keys", "rebalance", "--rate", "100")
	target.Must("CONFIG", "SET", "maxmemory", 0)
	p.Run("rebalance")
	if moved := p.Size(p.Groups[1]); moved != count {
		t.Errorf("the target has %d of the %d keys", moved, count)
	}
}
