package growth

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/integration/harness"
)

const (
	// firstCount is where every counter starts, so that a counter that is lost or brought back shows.
	firstCount  = 1000
	hotCounters = 40
	// unknown is the result of a command that may have run, at any later time.
	unknown = int64(-1)
)

// counter is a key that is 0 while it does not exist.
var counter = porcupine.Model{
	Init: func() any { return int64(firstCount) },
	Step: func(state, command, result any) (bool, any) {
		before := state.(int64)
		want, after := before, before
		switch command {
		case "INCR":
			want, after = before+1, before+1
		case "DEL":
			want, after = min(before, 1), 0
		}
		return result == unknown || result == want, after
	},
}

// Writers increment, delete and read counters through every proxy, and record all that they see.
type Writers struct {
	pool    *Pool
	start   time.Time
	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	histories [][]porcupine.Operation
}

// Tally counts the commands in a history.
type Tally struct {
	Acknowledged, Unknown int
	// Left is how many counters exist at the end.
	Left int
}

func counterKey(i int) string { return "counter:" + strconv.Itoa(i) }

// StartWriters creates the counters, and starts clients that each rest for so long between commands.
func (p *Pool) StartWriters(counters, clients int, rest time.Duration) *Writers {
	ctx, stop := context.WithCancel(context.Background())
	w := &Writers{pool: p, start: time.Now(), stop: stop, histories: make([][]porcupine.Operation, counters)}
	p.t.Cleanup(func() { stop(); w.running.Wait() })
	pipe := p.Client(0, 0).Pipeline()
	for i := range counters {
		pipe.Set(ctx, counterKey(i), firstCount, 0)
	}
	_, err := pipe.Exec(ctx)
	harness.Check(p.t, err)
	for i := range clients {
		client, random := p.Client(i%len(p.Proxies), 0), rand.New(rand.NewPCG(uint64(i), 1))
		w.running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(rest) {
				// The hot counters see races, and the others are still to be pulled late in the move.
				key := random.IntN([]int{hotCounters, counters}[random.IntN(2)])
				if !w.do(client, []string{"INCR", "INCR", "DEL", "GET"}[random.IntN(4)], key) {
					w.awaitService(ctx, client)
				}
			}
		})
	}
	return w
}

// awaitService keeps a dead proxy from filling the history with commands of unknown fate.
func (w *Writers) awaitService(ctx context.Context, client *redis.Client) {
	for ctx.Err() == nil && client.Ping(ctx).Err() != nil {
		time.Sleep(10 * time.Millisecond)
	}
}

// do reports whether the command was answered.
func (w *Writers) do(client *redis.Client, command string, key int) bool {
	op := porcupine.Operation{Input: command, Call: int64(time.Since(w.start))}
	result, err := client.Do(context.Background(), command, counterKey(key)).Int64()
	op.Output, op.Return = result, int64(time.Since(w.start))
	answered := err == nil || errors.Is(err, redis.Nil)
	if !answered {
		if command == "GET" || strings.HasSuffix(err.Error(), "the command was not run") {
			return false
		}
		op.Output, op.Return = unknown, math.MaxInt64
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.histories[key] = append(w.histories[key], op)
	return answered
}

// Check stops the writers, reads every counter, and fails unless each history is linearizable.
func (w *Writers) Check() (tally Tally) {
	t := w.pool.t
	w.stop()
	w.running.Wait()
	pipe, ended := w.pool.Client(0, 0).Pipeline(), int64(time.Since(w.start))
	var finals []*redis.StringCmd
	for key := range w.histories {
		finals = append(finals, pipe.Get(context.Background(), counterKey(key)))
	}
	_, _ = pipe.Exec(context.Background()) // each reply is looked at below
	for key, history := range w.histories {
		final, err := finals[key].Int64()
		if err != nil && !errors.Is(err, redis.Nil) {
			t.Fatalf("read %s: %v", counterKey(key), err)
		}
		doubts := len(history)
		doubts -= len(slices.DeleteFunc(slices.Clone(history), func(op porcupine.Operation) bool { return op.Output == unknown }))
		tally.Acknowledged, tally.Unknown, tally.Left = tally.Acknowledged+len(history)-doubts, tally.Unknown+doubts, tally.Left+int(min(final, 1))
		if doubts > 0 {
			// Reads wait for no replica, so they may see an unacknowledged write that a failover then drops.
			history = slices.DeleteFunc(history, func(op porcupine.Operation) bool { return op.Input == "GET" })
		}
		history = append(history, porcupine.Operation{Input: "GET", Output: final, Call: ended, Return: ended + 1})
		if verdict := porcupine.CheckOperationsTimeout(counter, history, harness.Patience); verdict != porcupine.Ok {
			t.Fatalf("the history of %s is %s, and ends: %v", counterKey(key), verdict, history[max(0, len(history)-200):])
		}
	}
	return tally
}
