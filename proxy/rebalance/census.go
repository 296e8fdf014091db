package rebalance

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/shard"
)

const sampleKeys = 5000

// Census is what a scan of the groups found.
type Census struct {
	From   shard.Spec `json:"from"`
	To     shard.Spec `json:"to"`
	Keys   int64      `json:"keys"`
	Moving int64      `json:"moving"`
	// Bytes is the memory of the keys that move, estimated from a sample.
	Bytes int64  `json:"bytes"`
	Flows []Flow `json:"flows"`
	// Strays are hidden now, being on a group that does not own them, and would be served after the move.
	Strays     int64  `json:"strays"`
	FirstStray string `json:"first_stray,omitempty"`
	// databases is how many a target must have.
	databases int
}

// Flow is the keys that go from one group to another.
type Flow struct {
	Source string `json:"source"`
	Target string `json:"target"`
	Keys   int64  `json:"keys"`
	Bytes  int64  `json:"bytes"`
	// sample is the dump of one small key.
	sample []byte
}

// DryRun says what Run would move, and makes the checks that it would. It changes nothing.
// If a check fails, the census is returned with the error.
func (m *Mover) DryRun(ctx context.Context) (*Census, error) {
	plan, err := m.Monitors.Plan(ctx)
	if err != nil {
		return nil, err
	}
	move, err := m.intend(ctx, plan)
	if err != nil {
		return nil, err
	}
	if plan.Underway() || move.From.Equal(move.To) {
		census, err := m.count(ctx, move, move.Groups())
		if err == nil {
			census.Strays, census.FirstStray = 0, "" // they are the keys that have moved
		}
		return census, err
	}
	if err := m.checkSharing(ctx, move); err != nil {
		return nil, err
	}
	return m.inspect(ctx, move, move.Groups())
}

// count scans the groups that are named, and estimates the others from a sample.
func (m *Mover) count(ctx context.Context, move Plan, whole []string) (*Census, error) {
	m.show(Stable, nil)
	route := move.Route()
	groups := move.Groups()
	parts := make([]Census, len(groups))
	err := eachGroup(ctx, groups, func(ctx context.Context, i int, group string) error {
		return persist(ctx, m.Pool.Hold, func() error {
			parts[i] = Census{Flows: make([]Flow, len(groups))}
			return m.dialer(move).with(ctx, group, func(c *conn) error { return parts[i].take(c, route, i, slices.Contains(whole, group)) })
		})
	})
	if err != nil {
		return nil, err
	}
	all := &Census{From: move.From, To: move.To, Flows: []Flow{}}
	for i, part := range parts {
		all.Keys, all.Strays = all.Keys+part.Keys, all.Strays+part.Strays
		all.FirstStray, all.databases = cmp.Or(all.FirstStray, part.FirstStray), max(all.databases, part.databases)
		for target, flow := range part.Flows {
			if flow.Source, flow.Target = groups[i], groups[target]; flow.Keys > 0 {
				all.Moving, all.Bytes, all.Flows = all.Moving+flow.Keys, all.Bytes+flow.Bytes, append(all.Flows, flow)
			}
		}
	}
	m.total.Store(all.Moving)
	return all, nil
}

var errSampled = errors.New("the sample is large enough")

func (c *Census) take(conn *conn, route Route, group int, whole bool) error {
	err := scan(conn, func(db int, keys [][]byte) error {
		if c.Keys >= sampleKeys && !whole {
			return errSampled
		}
		return c.add(conn, route, group, db, keys)
	})
	if !errors.Is(err, errSampled) {
		return err
	}
	fields, err := conn.info()
	var total int64
	for db, keys := range fields.keyspace() {
		total, c.databases = total+keys, max(c.databases, db+1)
	}
	scale := float64(total) / float64(c.Keys)
	for i, flow := range c.Flows {
		c.Flows[i].Keys, c.Flows[i].Bytes = int64(float64(flow.Keys)*scale), int64(float64(flow.Bytes)*scale)
	}
	c.Keys = total
	return err
}

// add counts one page of a group's keys, and weighs one key of it for each target.
func (c *Census) add(conn *conn, route Route, group, db int, keys [][]byte) error {
	type share struct {
		target int
		first  []byte
		keys   int64
	}
	var shares []share
	for _, key := range keys {
		switch source, target := route.Source(key), route.Target(key); {
		case source == group && target != group:
			i := slices.IndexFunc(shares, func(s share) bool { return s.target == target })
			if i < 0 {
				i, shares = len(shares), append(shares, share{target: target, first: bytes.Clone(key)})
			}
			shares[i].keys++
			c.databases = db + 1
		case source != group && target == group:
			if c.Strays++; c.Strays == 1 {
				c.FirstStray = fmt.Sprintf("%.100q in database %d of %s", key, db, conn.group)
			}
		}
	}
	c.Keys += int64(len(keys))
	for _, s := range shares {
		reply, err := conn.do("MEMORY", "USAGE", string(s.first))
		size, _ := resp.Int(reply)
		flow := &c.Flows[s.target]
		flow.Keys, flow.Bytes = flow.Keys+s.keys, flow.Bytes+size*s.keys
		if err == nil && flow.sample == nil && size < loadBytes {
			reply, err = conn.do("DUMP", string(s.first))
			flow.sample = bytes.Clone(resp.Text(reply))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteStrays runs while the plan is in prepare, when no client and no carrier writes such keys.
func (m *Mover) deleteStrays(ctx context.Context, plan Plan) error {
	route := plan.Route()
	return eachGroup(ctx, plan.Groups(), func(ctx context.Context, i int, group string) error {
		return m.fencedDialer(plan).with(ctx, group, func(c *conn) error {
			err := scan(c, func(_ int, keys [][]byte) error {
				for _, key := range keys {
					if route.Source(key) != i && route.Target(key) == i {
						c.queueBytes(wordUnlink, key)
					}
				}
				_, err := c.round()
				return err
			})
			if err == nil {
				_, err = c.barrier()
			}
			return err
		})
	})
}
