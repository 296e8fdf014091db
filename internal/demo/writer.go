package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/sandbox"
)

const ledgerKey = "demo:ledger"

// writer adds 0, 1, 2... to a set, each until it is acknowledged, so the set's size shows what is lost.
type writer struct {
	client       *redis.Client
	acknowledged int64
}

func newWriter(monitors []*sandbox.Process) *writer {
	options := &redis.FailoverOptions{
		MasterName: groupName,
		// The default pauses between retries are longer than the failover.
		MaxRetries:         -1,
		DialerRetries:      100,
		DialerRetryTimeout: 3 * time.Millisecond,
	}
	for _, monitor := range monitors {
		options.SentinelAddrs = append(options.SentinelAddrs, monitor.Addr().String())
	}
	return &writer{client: redis.NewFailoverClient(options)}
}

// waitForReplicas waits until writes reach the replicas, which can take a second after their first sync.
func (w *writer) waitForReplicas(ctx context.Context, count int) error {
	return waitFor(ctx, "replication", func() error {
		pipe := w.client.Pipeline()
		pipe.Set(ctx, "demo:started", "yes", 0)
		wait := pipe.Do(ctx, "WAIT", count, 1000)
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		if reached, _ := wait.Int(); reached < count {
			return fmt.Errorf("writes reach %d of %d replicas", reached, count)
		}
		return nil
	})
}

func (w *writer) write(ctx context.Context, count int64) error {
	for goal := w.acknowledged + count; w.acknowledged < goal; time.Sleep(time.Millisecond) {
		err := w.client.SAdd(ctx, ledgerKey, w.acknowledged).Err()
		if err == nil {
			w.acknowledged++
		} else if ctx.Err() != nil {
			return fmt.Errorf("gave up writing: %w", err)
		}
	}
	return nil
}

func (w *writer) lost(ctx context.Context) (int64, error) {
	kept, err := w.client.SCard(ctx, ledgerKey).Result()
	return w.acknowledged - kept, err
}
