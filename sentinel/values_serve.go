package sentinel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/api"
)

func (b backend) Value(ctx context.Context, name string) (status.Value, error) {
	result, err := b.changeValue(ctx, valueChange{Kind: valueRead, Name: name})
	return result.Value, err
}

func (b backend) SwapValue(ctx context.Context, name string, next status.Value) (status.Value, bool, error) {
	if len(next.Data) > maxValueBytes {
		return status.Value{}, false, fmt.Errorf("the value has %d bytes, and the limit is %d", len(next.Data), maxValueBytes)
	}
	result, err := b.changeValue(ctx, valueChange{Kind: valueSwap, Name: name, Value: next})
	return result.Value, result.Swapped, err
}

func (b backend) AwaitValue(ctx context.Context, name string, version uint64, patience time.Duration) status.Value {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		changed := b.records.values.changed()
		if value := b.records.values.recalled(name); value.Version != version || ctx.Err() != nil {
			return value
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (b backend) ValueNames(ctx context.Context) ([]string, error) {
	if _, err := b.proposeValue(ctx, valueChange{Kind: valueRead}); err != nil {
		return nil, err
	}
	_, remembered := b.records.values.copies()
	return slices.Sorted(maps.Keys(remembered)), nil
}

func (m *monitor) changeValue(ctx context.Context, change valueChange) (valueResult, error) {
	if name := change.Name; name == "" || len(name) > maxValueName || !utf8.ValidString(name) {
		return valueResult{}, fmt.Errorf("a value's name is 1 to %d bytes of UTF-8", maxValueName)
	}
	if !m.view.Load().Majority {
		return valueResult{}, api.ErrNoQuorum
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	if err := m.awaitOffers(ctx, change.Name); err != nil {
		return valueResult{}, err
	}
	return m.proposeValue(ctx, change)
}

func (m *monitor) proposeValue(ctx context.Context, change valueChange) (result valueResult, err error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	reply, err := m.quorum.Propose(ctx, append([]byte{valueChangeMark}, mustEncode(change)...))
	if err == nil {
		err = json.Unmarshal(reply, &result)
	}
	if err == nil && result.Refusal != "" {
		err = errors.New(result.Refusal)
	}
	return result, err
}
