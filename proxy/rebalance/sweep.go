package rebalance

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/picket-ha/picket/internal/resp"
)

const (
	scanCount = 800
	// carriersPerSource lets one batch travel while another waits for replicas.
	carriersPerSource = 2
)

// scan passes each page of keys in each database to f, which may use the connection only once it has done with the page.
func scan(c *conn, f func(db int, keys [][]byte) error) error {
	fields, err := c.info()
	if err != nil {
		return err
	}
	var keys [][]byte
	for _, db := range slices.Sorted(maps.Keys(fields.keyspace())) {
		if err := c.use(db); err != nil {
			return err
		}
		for cursor, first := "0", true; first || cursor != "0"; first = false {
			reply, err := c.do("SCAN", cursor, "COUNT", strconv.Itoa(scanCount))
			if err != nil {
				return err
			}
			_, page := resp.Header(reply)
			cursor, keys = string(resp.Text(page)), keys[:0]
			for _, rest := resp.Header(page[resp.Length(page):]); len(rest) > 0; rest = rest[resp.Length(rest):] {
				keys = append(keys, resp.Text(rest))
			}
			if err := f(db, keys); err != nil {
				return err
			}
		}
	}
	return nil
}

// batch is keys with the same source, target and database.
type batch struct {
	target, db int
	keys       [][]byte
}

// sweeper empties the sources of their crossing keys.
type sweeper struct {
	*Mover
	dialer  dialer
	route   Route
	groups  []string
	limiter *rate.Limiter
	size    int
}

func (m *Mover) sweep(ctx context.Context, plan Plan) error {
	route := plan.Route()
	s := sweeper{m, m.fencedDialer(plan), route, plan.Groups(), rate.NewLimiter(rate.Inf, 0), batchKeys}
	if m.Rate > 0 {
		s.size = min(batchKeys, 1+m.Rate/20)
		s.limiter = rate.NewLimiter(rate.Limit(m.Rate), s.size)
	}
	m.show(Moving, nil)
	return eachGroup(ctx, plan.From.Names(), s.empty)
}

func (s sweeper) empty(ctx context.Context, source int, group string) error {
	work, ctx := errgroup.WithContext(ctx)
	batches := make(chan batch)
	for range carriersPerSource {
		work.Go(func() error { return s.carryAll(ctx, group, batches) })
	}
	work.Go(func() error {
		defer close(batches)
		// A cursor means nothing to another node, so a scan that breaks starts again.
		return persist(ctx, moverPatience, func() error {
			return s.dialer.with(ctx, group, func(c *conn) error { return s.find(ctx, c, source, batches) })
		})
	})
	return work.Wait()
}

func (s sweeper) find(ctx context.Context, c *conn, source int, batches chan<- batch) error {
	filling := make([]batch, len(s.groups))
	send := func(b *batch) {
		if len(b.keys) > 0 {
			select {
			case batches <- *b:
			case <-ctx.Done():
			}
			b.keys = nil
		}
	}
	err := scan(c, func(db int, keys [][]byte) error {
		for _, key := range keys {
			if target := s.route.Target(key); target != source && s.route.Source(key) == source {
				b := &filling[target]
				if b.db != db || len(b.keys) == s.size {
					send(b)
				}
				b.target, b.db, b.keys = target, db, append(b.keys, bytes.Clone(key))
			}
		}
		return nil
	})
	for i := range filling {
		send(&filling[i])
	}
	if err == nil {
		_, err = c.barrier()
	}
	return err
}

func (s sweeper) carryAll(ctx context.Context, source string, batches <-chan batch) error {
	c := s.dialer.carrier(source)
	defer c.close()
	for b := range batches {
		if err := s.limiter.WaitN(ctx, len(b.keys)); err != nil {
			return err
		}
		err := persist(ctx, moverPatience, func() error {
			carried, err := c.carry(ctx, s.groups[b.target], b.db, b.keys)
			s.moved.Add(int64(carried))
			return err
		})
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
