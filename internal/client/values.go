package client

import (
	"context"
	"fmt"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// ValueNames lists the values that the cluster keeps.
func (c *Client) ValueNames(ctx context.Context) ([]string, error) {
	return c.do(ctx, "PICKET", "VALUES").StringSlice()
}

// Value reads a value as a majority of monitors has it.
func (c *Client) Value(ctx context.Context, name string) (status.Value, error) {
	value, _, err := c.value(ctx, "PICKET", "GETVALUE", name)
	return value, err
}

// AwaitValue returns the monitor's own copy, which may be behind, once that has another version or patience ends.
func (c *Client) AwaitValue(ctx context.Context, name string, version uint64, patience time.Duration) (status.Value, error) {
	value, _, err := c.value(ctx, "PICKET", "WAITVALUE", name, version, patience.Milliseconds())
	return value, err
}

// SwapValue writes next if the value has next's version, and returns the value as it then is.
// After an error, the write may still happen.
func (c *Client) SwapValue(ctx context.Context, name string, next status.Value) (now status.Value, swapped bool, err error) {
	return c.value(ctx, "PICKET", "SETVALUE", name, next.Version, next.Rank, next.Data)
}

func (c *Client) value(ctx context.Context, args ...any) (value status.Value, swapped bool, err error) {
	fields, err := c.do(ctx, args...).Slice()
	if err != nil {
		return value, false, err
	}
	if len(fields) >= 3 {
		version, isVersion := fields[0].(int64)
		rank, isRank := fields[1].(int64)
		if data, isData := fields[2].(string); isVersion && isRank && isData {
			value = status.Value{Version: uint64(version), Rank: uint64(rank), Data: []byte(data)}
			return value, len(fields) > 3 && fields[3] == int64(1), nil
		}
	}
	return value, false, fmt.Errorf("%s: its reply to %s cannot be read", c.addr, args[1])
}
