package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/proxy/rebalance"
)

func replyTo(t *testing.T, client redis.Cmdable, command string) string {
	var args []any
	for _, word := range strings.Fields(command) {
		args = append(args, word)
	}
	pipe := client.Pipeline()
	reply := pipe.Do(t.Context(), args...)
	if _, err := pipe.Exec(t.Context()); err != nil {
		return err.Error()
	}
	return fmt.Sprint(reply.Val())
}

// expectReplies takes commands, each with the start of its reply.
func expectReplies(t *testing.T, client redis.Cmdable, script [][2]string) {
	t.Helper()
	for _, step := range script {
		if got := replyTo(t, client, step[0]); !strings.HasPrefix(got, step[1]) {
			t.Errorf("%s gave %q, want %q", step[0], got, step[1])
		}
	}
}

// scanFrom goes on with a scan to its end.
func scanFrom(t *testing.T, client redis.Cmdable, cursor uint64, count int64) (keys []string) {
	for {
		page, next, err := client.Scan(t.Context(), cursor, "", count).Result()
		harness.Check(t, err)
		if keys, cursor = append(keys, page...), next; cursor == 0 {
			return keys
		}
	}
}

// alphabeticPool has three fixed servers, for keys before h, before p, and the rest.
func alphabeticPool(t *testing.T, config ...string) (*harness.Cluster, *harness.Proxy) {
	c := harness.Prepare(t, harness.Options{Groups: 3, Nodes: 1, Monitors: harness.None})
	return c, c.StartProxy(harness.ProxyOptions{Config: append(config, "distribution: range", "bounds: [h, p]", `hash_tag: "{}"`)})
}

func TestSplitCommandsAnswerAsOneServerWould(t *testing.T) {
	t.Parallel()
	c, proxy := alphabeticPool(t)
	direct, through, random := c.AddGroup("whole").Nodes[0].Client(), proxy.Client(), rand.New(rand.NewPCG(3, 4))
	const wrongCount = "ERR wrong number of arguments" // the rest differs between versions
	for range 400 {
		command := []string{"MGET", "MSET", "MSET", "DEL", "UNLINK", "EXISTS", "TOUCH", "DBSIZE"}[random.IntN(8)]
		for range random.IntN(9) {
			command += " " + string(rune('a'+random.IntN(26)))
		}
		if got, want := replyTo(t, through, command), replyTo(t, direct, command); got != want && (!strings.HasPrefix(got, wrongCount) || !strings.HasPrefix(want, wrongCount)) {
			t.Fatalf("%s gave %q, and on one server %q", command, got, want)
		}
	}
	scanned := scanFrom(t, through, 0, 2)
	want := slices.Sorted(slices.Values(direct.Keys(t.Context(), "*").Val()))
	for _, got := range [][]string{scanned, through.Keys(t.Context(), "*").Val()} {
		if slices.Sort(got); !slices.Equal(slices.Compact(got), want) {
			t.Errorf("the pool lists %v, want %v", got, want)
		}
	}
}

func TestCommandsAcrossShardsRunWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	c, proxy := alphabeticPool(t)
	conn := proxy.Client().Conn()
	sha := redis.NewScript("return(1)").Hash()
	expectReplies(t, conn, [][2]string{
		{"RANDOMKEY", "redis: nil"}, {"SET z 1", "OK"}, {"RANDOMKEY", "z"},
		{"RENAME z a", "CROSSSLOT"}, {"MSETNX a 1 y 2", "CROSSSLOT"}, {"EVAL return(1) 2 a z", "CROSSSLOT"},
		{"SORT a GET z*", "CROSSSLOT"}, {"BLPOP a z 0", "CROSSSLOT"}, {"RENAME z a{z}", "OK"},
		{"MULTI", "OK"}, {"SET a 1", "QUEUED"}, {"SET y 1", "QUEUED"}, {"EXEC", "CROSSSLOT"},
		{"MULTI", "OK"}, {"SET a 1", "QUEUED"}, {"FLUSHDB", "QUEUED"}, {"EXEC", "CROSSSLOT"},
		{"WATCH z", "OK"}, {"MULTI", "OK"}, {"SET a 1", "QUEUED"}, {"EXEC", "CROSSSLOT"},
		{"EXISTS a y", "0"},
		{"WATCH y", "OK"}, {"MULTI", "OK"}, {"INCR y", "QUEUED"}, {"INCR a{z}", "QUEUED"}, {"EXEC", "[1 2]"},
		{"EVAL return(1) 1 a", "1"}, {"SCRIPT EXISTS " + sha, "[0]"},
		{"SCRIPT LOAD return(1)", sha}, {"SCRIPT EXISTS " + sha, "[1]"}, {"EVALSHA " + sha + " 1 z", "1"},
		{"SCRIPT KILL", "NOTBUSY"}, {"SCAN x", "ERR invalid cursor"},
		{"SET a 1", "OK"}, {"FLUSHALL", "OK"}, {"DBSIZE", "0"},
	})

	subscriber := proxy.Client().PSubscribe(t.Context(), "*")
	_, err := subscriber.Receive(t.Context())
	harness.Check(t, err)
	c.Groups[2].Nodes[0].Must("PUBLISH", "from", "the last shard")
	c.Groups[0].Nodes[0].Kill()
	harness.Eventually(t, "the outage to be seen", func() error {
		if got := replyTo(t, conn, "GET a"); !strings.HasPrefix(got, "MASTERDOWN") {
			return fmt.Errorf("GET gave %q", got)
		}
		return nil
	})
	expectReplies(t, conn, [][2]string{{"MSET k 1 z 2", "OK"}, {"MGET k z", "[1 2]"}, {"MGET a z", "MASTERDOWN"}, {"PUBLISH a later", "1"}})
	for _, want := range []string{"the last shard", "later"} {
		if message, err := subscriber.ReceiveMessage(t.Context()); err != nil || message.Payload != want {
			t.Errorf("the subscriber got %v (%v), want %q", message, err, want)
		}
	}
	if got := replyTo(t, conn, "DEL a z"); !strings.Contains(got, "others have run their part") {
		t.Errorf("a write that half ran gave %q", got)
	}
}

func TestAnEjectedServerGetsItsKeysBack(t *testing.T) {
	t.Parallel()
	c, proxy := alphabeticPool(t, "auto_eject_hosts: true", "server_failure_limit: 1", "server_retry_timeout: 50")
	last := c.Groups[2].Nodes[0]
	lands := func(on *harness.Node) {
		harness.Eventually(t, "a key to land on "+on.String(), func() error {
			proxy.Do("SET", "z", 1)
			return on.Do("GET", "z").Err()
		})
	}
	last.Kill()
	lands(c.Groups[1].Nodes[0])
	last.Start()
	lands(last)
}

func TestReportShowsTheSkewAndTheHottestKey(t *testing.T) {
	t.Parallel()
	_, proxy := alphabeticPool(t)
	const hot = "z \"hot\"\x1b"
	client := proxy.Client()
	harness.Check(t, client.MSet(t.Context(), "a", 1, "x", 1, "y", 1).Err())
	go func() {
		for client.Incr(t.Context(), hot).Err() == nil && client.MGet(t.Context(), "x", hot).Err() == nil {
		}
	}()
	shard := func(args ...string) []byte {
		cmd := exec.Command(harness.Binary(t), append([]string{"shard"}, args...)...)
		cmd.Env = append(os.Environ(), "PICKET_PROXY_FILE="+proxy.ConfigPath, "GORACE=atexit_sleep_ms=0")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return out
	}
	harness.Eventually(t, "a report of the hot key", func() error {
		var report struct {
			Shards []rebalance.Load
			Skew   map[string]float64
		}
		harness.Check(t, json.Unmarshal(shard("report", "--period", "100ms", "--json"), &report))
		if last := report.Shards[2]; last.Keys != 3 || report.Skew["keys"] != 2.25 || last.Requests <= report.Shards[0].Requests ||
			len(last.Hottest) != 2 || last.Hottest[0].Key != hot {
			return fmt.Errorf("it is %+v", report)
		}
		if text := string(shard("report", "--period", "100ms")); !strings.Contains(text, `"z \"hot\"\x1b"`) {
			return fmt.Errorf("it says:\n%s", text)
		}
		return nil
	})
	if got := string(shard("where", "k")); !strings.HasPrefix(got, "k  group1  127.0.0.1:") {
		t.Errorf("where says %q", got)
	}
}
