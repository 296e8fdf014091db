package rebalance

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/words"
	"github.com/picket-ha/picket/proxy/config"
)

// MONITOR slows a server, so a sample ends at these bounds if they come before its time.
const (
	sampleCommands = 5000
	sampleBytes    = 4 << 20
)

// Load is what one shard's master holds and does. The rates are per second.
type Load struct {
	Shard    string  `json:"shard"`
	Keys     int64   `json:"keys"`
	Memory   int64   `json:"memory_bytes"`
	CPU      float64 `json:"cpu_cores"`
	Traffic  float64 `json:"traffic_bytes"`
	Requests float64 `json:"requests"`
	// Hottest is in falling order.
	Hottest []HotKey `json:"hottest,omitempty"`
	// Problem says why figures are missing.
	Problem string `json:"problem,omitempty"`
}

// HotKey is a key, and the share of its shard's sampled commands that named it.
type HotKey struct {
	Key   string  `json:"key"`
	DB    string  `json:"db"`
	Share float64 `json:"share"`
}

// Measure watches each shard for a period. Then it samples commands for as long again at most, to find so many hot keys.
func Measure(ctx context.Context, pool *config.Pool, locate Locator, shards []string, period time.Duration, hottest int) []Load {
	loads := make([]Load, len(shards))
	var work sync.WaitGroup
	for i, name := range shards {
		work.Go(func() {
			d, load := dialer{pool: pool, locate: locate}, &loads[i]
			load.Shard = name
			err := d.with(ctx, name, func(c *conn) error {
				if err := load.measure(ctx, c, period); err != nil || hottest == 0 {
					return err
				}
				var sample []string
				err := d.with(ctx, name, func(watcher *conn) (err error) {
					sample, err = watcher.monitor(period)
					return err
				})
				if err != nil {
					return err
				}
				return load.rank(c, sample, hottest)
			})
			if err != nil {
				load.Problem = err.Error()
			}
		})
	}
	work.Wait()
	return loads
}

func (l *Load) measure(ctx context.Context, c *conn, period time.Duration) error {
	before, err := c.info()
	if err != nil {
		return err
	}
	start := time.Now()
	pause(ctx, period)
	after, err := c.info()
	if err != nil {
		return err
	}
	rate := func(fields ...string) (sum float64) {
		for _, field := range fields {
			sum += max(0, after.number(field)-before.number(field))
		}
		return sum / time.Since(start).Seconds()
	}
	l.Keys = after.keys()
	l.Memory, l.CPU = int64(after.number("used_memory")), rate("used_cpu_sys", "used_cpu_user")
	l.Traffic, l.Requests = rate("total_net_input_bytes", "total_net_output_bytes"), rate("total_commands_processed")
	return nil
}

// monitor returns MONITOR's lines, and uses up the connection.
func (c *conn) monitor(period time.Duration) ([]string, error) {
	if _, err := c.do("MONITOR"); err != nil {
		return nil, err
	}
	err := c.socket.SetDeadline(time.Now().Add(period))
	for lines, seen := 0, 0; err == nil && lines < sampleCommands && len(c.in) < sampleBytes; seen = len(c.in) {
		err = c.fill()
		lines += strings.Count(string(c.in[seen:]), "\n")
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = nil
	}
	lines := strings.Split(string(c.in), "\r\n")
	return lines[1:max(1, len(lines)-1)], err
}

// rank has the server say which words of each sampled command are keys.
func (l *Load) rank(c *conn, sample []string, hottest int) error {
	var databases []string
	for _, line := range sample {
		// +1700000000.000000 [0 127.0.0.1:50000] "GET" "key"
		origin, text, _ := strings.Cut(line, `] "`)
		command, err := words.Split(`"` + text)
		if fields := strings.Fields(origin); err == nil && len(fields) > 1 {
			c.queue(append([]string{"COMMAND", "GETKEYS"}, command...)...)
			databases = append(databases, strings.TrimPrefix(fields[1], "["))
		}
	}
	replies, err := c.exchange() // a command without keys gets an error
	counts := map[HotKey]int{}
	for i, reply := range replies {
		for _, key := range resp.Elements(reply) {
			counts[HotKey{Key: string(resp.Text(key)), DB: databases[i]}]++
		}
	}
	l.Hottest = slices.SortedFunc(maps.Keys(counts), func(a, b HotKey) int {
		return cmp.Or(counts[b]-counts[a], strings.Compare(a.Key, b.Key))
	})[:min(hottest, len(counts))]
	for i, key := range l.Hottest {
		l.Hottest[i].Share = float64(counts[key]) / float64(len(replies))
	}
	return err
}
