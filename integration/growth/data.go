package growth

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	pipelineKeys = 500
	// otherDB holds one key in sixteen.
	otherDB = 3
)

// kinds has each type of key: the commands that write and read it, with K for the key and V for its value, and the reply.
var kinds = []struct {
	write, read []any
	want        string
}{
	{[]any{"SET", "K", "V"}, []any{"GET", "K"}, "%s"},
	{[]any{"HSET", "K", "field", "V"}, []any{"HGETALL", "K"}, "[field %s]"},
	{[]any{"RPUSH", "K", "first", "V"}, []any{"LRANGE", "K", 0, -1}, "[first %s]"},
	{[]any{"SADD", "K", "V"}, []any{"SMEMBERS", "K"}, "[%s]"},
	{[]any{"ZADD", "K", 1.5, "V"}, []any{"ZRANGE", "K", 0, -1, "WITHSCORES"}, "[%s 1.5]"},
	{[]any{"XADD", "K", "7-1", "field", "V"}, []any{"XRANGE", "K", "-", "+"}, "[[7-1 [field %s]]]"},
}

// Data is keys of every type that nobody changes. One in five expires, in a day or so.
type Data struct {
	pool  *Pool
	count int
	base  time.Time
}

func dataKey(i int) string   { return "data:" + strconv.Itoa(i) }
func dataValue(i int) string { return "\xff" + strconv.Itoa(7*i) }

func (d Data) expiry(i int) (time.Time, bool) {
	return d.base.Add(time.Duration(i%9973) * time.Second), i%5 == 0
}

func fillIn(template []any, i int) []any {
	args := make([]any, len(template))
	for j, word := range template {
		switch args[j] = word; word {
		case "K":
			args[j] = dataKey(i)
		case "V":
			args[j] = dataValue(i)
		}
	}
	return args
}

// pipelines calls queue for each key, with a pipeline to its database, and then what that returns, once it has run.
func (d Data) pipelines(queue func(pipe redis.Pipeliner, i int) (check func(sent time.Time))) {
	clients := []*redis.Client{d.pool.Client(0, 0), d.pool.Client(0, otherDB)}
	for start := 0; start < d.count; start += pipelineKeys {
		pipes := []redis.Pipeliner{clients[0].Pipeline(), clients[1].Pipeline()}
		var checks []func(time.Time)
		for i := start; i < min(start+pipelineKeys, d.count); i++ {
			if check := queue(pipes[i%16/15], i); check != nil {
				checks = append(checks, check)
			}
		}
		sent := time.Now()
		for _, pipe := range pipes {
			if _, err := pipe.Exec(context.Background()); err != nil {
				d.pool.t.Fatalf("keys from %s on: %v", dataKey(start), err)
			}
		}
		for _, check := range checks {
			check(sent)
		}
	}
}

// Fill writes the keys through the first proxy.
func (p *Pool) Fill(count int) Data {
	d, ctx := Data{p, count, time.Now().Add(24 * time.Hour).Truncate(time.Millisecond)}, context.Background()
	d.pipelines(func(pipe redis.Pipeliner, i int) func(time.Time) {
		pipe.Do(ctx, fillIn(kinds[i%len(kinds)].write, i)...)
		if at, expires := d.expiry(i); expires {
			pipe.PExpireAt(ctx, dataKey(i), at)
		}
		return nil
	})
	return d
}

// Verify reads each key's value and expiry through the first proxy.
func (d Data) Verify() {
	// Redis 6.2 tells only the time that is left, which lets an expiry slip by the time that a batch takes.
	const slack = time.Second / 2
	t, ctx := d.pool.t, context.Background()
	d.pipelines(func(pipe redis.Pipeliner, i int) func(time.Time) {
		kind := kinds[i%len(kinds)]
		value, ttl := pipe.Do(ctx, fillIn(kind.read, i)...), pipe.PTTL(ctx, dataKey(i))
		return func(sent time.Time) {
			if got, want := fmt.Sprint(value.Val()), fmt.Sprintf(kind.want, dataValue(i)); got != want {
				t.Fatalf("%s is %q, want %q", dataKey(i), got, want)
			}
			at, expires := d.expiry(i)
			if left := ttl.Val(); !expires && left != -1 || expires && (left > at.Sub(sent)+slack || left < time.Until(at)-slack) {
				t.Fatalf("%s expires in %v; want %v, at %v", dataKey(i), left, expires, at)
			}
		}
	})
}

// ExpectKeys checks that the masters hold so many keys in all, so that none is there twice.
func (p *Pool) ExpectKeys(want int) {
	p.t.Helper()
	if census := p.Census(); census.Keys != int64(want) {
		p.t.Errorf("the groups hold %d keys, want %d", census.Keys, want)
	}
}
