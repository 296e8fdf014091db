package rebalance

import (
	"context"
	"errors"
	"time"
)

// obstacle is an error that lasts until someone removes its cause.
type obstacle string

func (o obstacle) Error() string { return string(o) }

// hopeless reports whether trying again cannot help.
func hopeless(err error) bool {
	_, lasts := errors.AsType[obstacle](err)
	return lasts || refused(err, "NOPERM", "NOAUTH", "WRONGPASS", "OOM", "ERR DUMP payload", "ERR Bad data", "ERR DB index", "ERR unknown", "ERR Protocol", "ERR AUTH")
}

// persist calls try until it succeeds, is hopeless, or has failed for as long as patience.
// One try that outlasts patience was working, and starts it afresh.
func persist(ctx context.Context, patience time.Duration, try func() error) error {
	var since time.Time
	for delay := time.Millisecond; ; delay = min(2*delay, 100*time.Millisecond) {
		start := time.Now()
		err := try()
		if since.IsZero() || time.Since(start) > max(patience, moverPatience) {
			since = time.Now()
		}
		if err == nil || hopeless(err) || superseded(err) || time.Since(since) >= patience || !pause(ctx, delay) {
			return err
		}
	}
}
