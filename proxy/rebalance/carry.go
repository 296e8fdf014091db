package rebalance

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/picket-ha/picket/internal/resp"
)

// A load keeps a server busy for well under a millisecond, unless one key is larger than this.
// The time that Redis takes for a WATCH grows with the square of its keys.
const (
	loadKeys  = 150
	loadBytes = 256 << 10
)

var (
	wordMemory, wordUsage = []byte("MEMORY"), []byte("USAGE")
	wordWatch, wordUnlink = []byte("WATCH"), []byte("UNLINK")
)

// carrier takes keys from one source to any target, by the steps in the package comment.
type carrier struct {
	dialer
	group   string
	source  *conn
	targets map[string]*conn
	// relative is set for Redis 6.2, which cannot say when a key expires but only how soon.
	relative bool
	// rooms has the targets that must not evict keys.
	rooms map[string]*room
	shortcuts
}

// shortcuts say what work a carrier may skip. A failure turns them off.
type shortcuts struct {
	// light is set if the source's keys are small on average, and come in no order. Few bulky ones then
	// meet in a load, and weighing is not worth its cost.
	light bool
	// strings has keys read as strings first, for as long as most are.
	strings bool
	// lasting is set if no key had an expiry when the scan began. That may have been in an earlier move.
	lasting bool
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
			c.shortcuts = shortcuts{}
		}
		if b, ok := errors.AsType[bulky](err); ok {
			err = cmp.Or(b.exceeded(ctx, c.dialer, group), err)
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
	if room := c.rooms[group]; room != nil {
		bytes := 0
		for _, l := range loads {
			bytes += l.bytes
		}
		if err = room.reserve(target, bytes); err != nil {
			return 0, err
		}
		defer room.release(bytes)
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
		for chunk := range slices.Chunk(keys, loadKeys) {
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
// reading of the next, so a load costs one round trip to each side.
func (c *carrier) take(target *conn, loads []load) (carried int, err error) {
	for watched := false; len(loads) > 0; {
		l := loads[0]
		if loads = loads[1:]; !watched {
			if err := watch(target, l); err != nil {
				return carried, err
			}
		}
		t, err := c.read(target, l)
		if err != nil {
			return carried, err
		}
		if watched = false; len(t.keys) == 0 {
			continue
		}
		var next load
		if watched = len(loads) > 0; watched {
			next = loads[0]
		}
		switch done, err := t.commit(next); {
		case err != nil:
			return carried, err
		case done:
			c.source.queueKeys(wordUnlink, t.keys)
			carried += len(t.keys)
		default:
			// Someone else got further with one of its keys, which RESTORE can pass over.
			loads, c.strings = append(loads, l), false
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
