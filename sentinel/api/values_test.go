package api

import (
	"context"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// noValues is the store of a monitor without a majority, which remembers nothing.
type noValues struct{}

func (noValues) Value(context.Context, string) (status.Value, error) {
	return status.Value{}, ErrNoQuorum
}

func (noValues) SwapValue(context.Context, string, status.Value) (status.Value, bool, error) {
	return status.Value{}, false, ErrNoQuorum
}

func (noValues) AwaitValue(context.Context, string, uint64, time.Duration) status.Value {
	return status.Value{}
}

func (noValues) ValueNames(context.Context) ([]string, error) { return nil, ErrNoQuorum }
