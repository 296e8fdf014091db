package rebalance

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

// A load keeps a server busy for well under a millisecond, unless one key is larger than this.
// The time that Redis takes for a WATCH grows with the square of its keys.
const (
	loadKeys  = 100
	loadBytes = 256 << 10
)

// leastBulkLimit is the least that a server can be set to take. It closes the connection on more than it takes.
const leastBulkLimit = 1 << 20

var (
	wordMemory, wordUsage  = []byte("MEMORY"), []byte("USAGE")
	wordWatch, wordUnlink  = []byte("WATCH"), []byte("UNLINK")
	wordDump, wordRestore  = []byte("DUMP"), []byte("RESTORE")
	wordExpiry, wordPTTL   = []byte("PEXPIRETIME"), []byte("PTTL")
	wordAbsolute, noExpiry = []byte("ABSTTL"), []byte("0")
)

// carrier takes keys from one source to any target, by the steps in the package comment.
type carrier struct {
	dialer
	group   string
	source  *conn
	targets map[string]*conn
	// relative is set for Redis 6.2, which cannot say when a key expires but only how soon.
	relative bool
	// light is set if the source's keys are small on average, and come in no order. Few bulky ones then
	// meet in a load, and weighing is not worth its cost. A failure turns it off.
	light bool
}

func (d dialer) carrier(source string) *carrier {
	return &carrier{dialer: d, group: source, targets: map[string]*conn{}}
}

func (c *carrier) close() {
	c.source.close()
	for _, target := range c.targets {
		target.close()
	}
	c.source = nil
	clear(c.targets)
}

// carry returns once the keys are gone from the source for good. It counts those that it took itself.
func (c *carrier) carry(ctx context.Context, group string, db int, keys [][]byte) (carried int, err error) {
	defer func() {
		if err != nil {
			c.close()
			c.light = false
		}
	}()
	loads, err := c.weigh(ctx, db, keys)
	if err != nil {
		return 0, err
	}
	if len(loads) == 0 {
		_, err = c.source.barrier()
		return 0, err
	}
	target := c.targets[group]
	if target == nil {
		if target, err = c.dial(ctx, group); err != nil {
			return 0, err
		}
		c.targets[group] = target
	}
	if err = target.use(db); err != nil {
		return 0, err
	}
	return c.take(target, loads)
}

// load is keys that are copied together.
type load struct {
	keys  [][]byte
	bytes int
}

// weigh leaves out the keys that the source lacks, and divides the rest by their size.
func (c *carrier) weigh(ctx context.Context, db int, keys [][]byte) (loads []load, err error) {
	if err = c.connect(ctx); err == nil {
		err = c.source.use(db)
	}
	if err != nil {
		return nil, err
	}
	if c.light {
		for chunk := range slices.Chunk(slices.Clone(keys), loadKeys) {
			loads = append(loads, load{keys: chunk})
		}
		return loads, nil
	}
	for _, key := range keys {
		c.source.queueBytes(wordMemory, wordUsage, key)
	}
	replies, err := c.source.round()
	for i, reply := range replies {
		size, exists := resp.Int(reply)
		if !exists {
			continue
		}
		if n := len(loads); n == 0 || len(loads[n-1].keys) == loadKeys || loads[n-1].bytes+int(size) > loadBytes {
			loads = append(loads, load{})
		}
		last := &loads[len(loads)-1]
		last.keys, last.bytes = append(last.keys, keys[i]), last.bytes+int(size)
	}
	return loads, err
}

func (c *carrier) connect(ctx context.Context) (err error) {
	if c.source != nil {
		return nil
	}
	if c.source, err = c.dial(ctx, c.group); err != nil {
		return err
	}
	_, err = c.source.do("PEXPIRETIME", barrierChannel)
	if c.relative = refused(err, "ERR unknown command"); c.relative {
		return nil
	}
	return err
}

// take carries loads. Each one's WATCH goes with the copy of the one before, and its UNLINK with the
// dump of the next, so a load costs one round trip to each side.
func (c *carrier) take(target *conn, loads []load) (carried int, err error) {
	for watched := false; len(loads) > 0; {
		l := loads[0]
		if loads = loads[1:]; !watched {
			if err := watch(target, l); err != nil {
				return carried, err
			}
		}
		if err := c.dump(target, &l); err != nil {
			return carried, err
		}
		if watched = false; len(l.keys) == 0 {
			continue
		}
		var next load
		if watched = len(loads) > 0; watched {
			next = loads[0]
		}
		switch done, err := restore(target, l, next); {
		case err != nil:
			return carried, err
		case done:
			c.source.queueKeys(wordUnlink, l.keys)
			carried += len(l.keys)
		default:
			// Someone else got further with one of its keys, which the next dump will leave out.
			loads = append(loads, l)
		}
	}
	if c.source.queued > 0 {
		_, err = c.source.barrier()
	}
	return carried, err
}

func watch(target *conn, l load) error {
	target.queue("UNWATCH")
	target.queueKeys(wordWatch, l.keys)
	_, err := target.round()
	return err
}

// dump reads a load at the source, drops the keys that have left, and queues the transaction that writes the rest at the target.
func (c *carrier) dump(target *conn, l *load) error {
	expiry := wordExpiry
	if c.relative {
		expiry = wordPTTL
	}
	earlier := c.source.queued
	c.source.queue("TIME")
	for _, key := range l.keys {
		c.source.queueBytes(wordDump, key)
		c.source.queueBytes(expiry, key)
	}
	c.source.bulk = l.bytes
	replies, err := c.source.barrier()
	if err != nil {
		return err
	}
	replies = replies[earlier:]
	now, present := parseTime(replies[0]).UnixMilli(), l.keys[:0]
	for i, key := range l.keys {
		payload, reply := resp.Text(replies[1+2*i]), replies[2+2*i]
		at, _ := resp.Int(reply)
		deadline := resp.Text(reply)
		switch {
		case payload == nil || at == -2:
			continue
		case at == -1:
			deadline = noExpiry
		case c.relative:
			deadline = strconv.AppendInt(nil, now+at, 10)
		}
		if present = append(present, key); len(present) == 1 {
			target.queue("MULTI")
		}
		target.queueBytes(wordRestore, key, deadline, payload, wordAbsolute)
	}
	l.keys = present
	return nil
}

// restore runs the queued transaction, and reports whether the target has the whole load for good. It also watches the next.
func restore(target *conn, l, next load) (bool, error) {
	exec := target.queued
	if target.queue("EXEC"); len(next.keys) > 0 {
		target.queueKeys(wordWatch, next.keys)
	}
	size := len(target.out)
	target.bulk = size
	replies, err := target.barrier()
	if err != nil {
		if size >= leastBulkLimit {
			err = fmt.Errorf("%w (a key must fit the target's proto-max-bulk-len and client-query-buffer-limit)", err)
		}
		return false, fmt.Errorf("copy %d keys of about %d bytes, starting with %.100q: %w", len(l.keys), size, l.keys[0], err)
	}
	results := resp.Elements(replies[exec])
	for i, result := range results {
		if resp.IsError(result) && !bytes.HasPrefix(result, []byte("-BUSYKEY")) {
			return false, fmt.Errorf("copy %.100q to %s: %w", l.keys[i], target.group, refusal(resp.Text(result)))
		}
	}
	return len(results) == len(l.keys), nil
}

// parseTime reads the reply to TIME.
func parseTime(reply []byte) time.Time {
	var micros int64
	for _, field := range resp.Elements(reply) {
		n, _ := strconv.ParseInt(string(resp.Text(field)), 10, 64)
		micros = micros*1e6 + n
	}
	return time.UnixMicro(micros)
}

// hopeless reports whether trying again cannot help.
func hopeless(err error) bool {
	return refused(err, "NOPERM", "NOAUTH", "WRONGPASS", "OOM", "ERR DUMP payload", "ERR Bad data", "ERR DB index", "ERR unknown", "ERR Protocol", "ERR AUTH")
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
