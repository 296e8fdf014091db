package api

import (
	"context"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// maxValueWait bounds how long a client that has gone away keeps its place.
const maxValueWait = 10 * time.Second

// ValueStore keeps opaque values in the Raft record. All but AwaitValue are linearizable, and need a majority.
type ValueStore interface {
	Value(ctx context.Context, name string) (status.Value, error)
	// SwapValue writes next if the value has next's version. It returns the value as it then is.
	SwapValue(ctx context.Context, name string, next status.Value) (now status.Value, swapped bool, err error)
	// AwaitValue returns this monitor's own copy, once its version differs from the one given or patience ends.
	AwaitValue(ctx context.Context, name string, version uint64, patience time.Duration) status.Value
	ValueNames(ctx context.Context) ([]string, error)
}

// valueTable lets whoever may look up a master read the values too, as they say which master to look up.
func valueTable() []*command {
	lookups := func() []string {
		return []string{"sentinel", "sentinel|get-master-addr-by-name", "sentinel|get-primary-addr-by-name", "sentinel|masters", "sentinel|primaries"}
	}
	return []*command{
		{name: "values", arity: 2, class: classSentinel, run: (*client).valueNames, rightsOf: lookups(),
			summary: "Lists the names of the stored values."},
		{name: "getvalue", arity: 3, class: classSentinel, run: (*client).getValue, rightsOf: lookups(),
			usage: "<name>", summary: "Returns a stored value's version, rank and data, as a majority has them."},
		{name: "waitvalue", arity: 5, class: classSentinel, run: (*client).waitValue, rightsOf: lookups(),
			usage: "<name> <version> <milliseconds>", summary: "Returns this monitor's copy of a value, once it has another version or the time is up."},
		{name: "setvalue", arity: 6, class: classSentinel, run: (*client).setValue, traits: steers, rightsOf: []string{"sentinel", "sentinel|set"},
			usage: "<name> <version> <rank> <data>", summary: "Replaces a value if it has that version. Returns what GETVALUE would, and 1 or 0."},
	}
}

func parseCounts(words ...string) ([]uint64, error) {
	counts := make([]uint64, len(words))
	for i, word := range words {
		n, err := parseInt(word, errNotInteger)
		if err != nil || n < 0 {
			return nil, errNotInteger
		}
		counts[i] = uint64(n)
	}
	return counts, nil
}

func (c *client) replyValue(value status.Value, more ...int64) {
	c.out.Array(3 + len(more))
	c.out.Int(int64(value.Version))
	c.out.Int(int64(value.Rank))
	c.out.Bulk(string(value.Data))
	for _, n := range more {
		c.out.Int(n)
	}
}

func (c *client) valueNames([]string) error {
	return c.replyGroups(c.server.backend.ValueNames(c.server.ctx))
}

func (c *client) getValue(args []string) error {
	value, err := c.server.backend.Value(c.server.ctx, args[0])
	if err == nil {
		c.replyValue(value)
	}
	return err
}

func (c *client) waitValue(args []string) error {
	counts, err := parseCounts(args[1:]...)
	if err == nil {
		patience := time.Duration(min(counts[1], uint64(maxValueWait.Milliseconds()))) * time.Millisecond
		c.replyValue(c.server.backend.AwaitValue(c.server.ctx, args[0], counts[0], patience))
	}
	return err
}

func (c *client) setValue(args []string) error {
	counts, err := parseCounts(args[1:3]...)
	if err != nil {
		return err
	}
	now, swapped, err := c.server.backend.SwapValue(c.server.ctx, args[0], status.Value{Version: counts[0], Rank: counts[1], Data: []byte(args[3])})
	switch {
	case err != nil:
	case swapped:
		c.replyValue(now, 1)
	default:
		c.replyValue(now, 0)
	}
	return err
}
