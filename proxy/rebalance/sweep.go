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
	"github.com/picket-ha/picket/proxy/shard"
)

const (
	scanCount = 500
	// batchKeys is the most that one carrier is given at once.
	batchKeys = 10 * loadKeys
	// carriers is shared among the sources, which each get at least one. A load thus travels while another waits for replicas.
	carriers = 3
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
			for _, rest := resp.Header(page[resp.Length(page):]); len(rest) > 0; {
				key := resp.Text(rest)
				keys, rest = append(keys, key), rest[bytes.IndexByte(rest, '\n')+1+len(key)+len("\r\n"):]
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
	shortcuts
}

// sweeper empties the sources of their crossing keys.
type sweeper struct {
	*Mover
	dialer  dialer
	route   Route
	groups  []string
	limiter *rate.Limiter
	// size is that of a batch, and carriers how many each source has.
	size, carriers int
}

func (m *Mover) sweep(ctx context.Context, plan Plan) error {
	route := plan.Route()
	sources := shard.Gainers(plan.To, plan.From)
	if len(sources) == 0 {
		return nil
	}
	s := sweeper{m, m.fencedDialer(plan), route, plan.Groups(), rate.NewLimiter(rate.Inf, 0), batchKeys, max(1, carriers/len(sources))}
	if m.Rate > 0 {
		s.size = min(batchKeys, 1+m.Rate/20)
		s.limiter = rate.NewLimiter(rate.Limit(m.Rate), s.size)
	}
	m.show(Moving, nil)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer m.problem.Store(nil)
	go m.followReplicas(ctx, plan)
	if m.rooms == nil && !m.Force {
		m.rooms = map[string]*room{}
		for _, group := range shard.Gainers(plan.From, plan.To) {
			m.rooms[group] = new(room)
		}
	}
	err := s.checkRooms(ctx)
	if err == nil {
		err = eachGroup(ctx, sources, s.empty)
	}
	if err == nil {
		err = s.checkRooms(ctx)
	}
	return err
}

// empty scans a source only while one of its carriers is idle, so that clients queue behind little.
func (s sweeper) empty(ctx context.Context, _ int, group string) error {
	work, ctx := errgroup.WithContext(ctx)
	idle := make(chan *carrier, s.carriers)
	for range s.carriers {
		c := s.dialer.carrier(group)
		c.rooms = s.rooms
		defer c.close()
		idle <- c
	}
	hand := func(b batch) {
		c := <-idle
		work.Go(func() error {
			defer func() { idle <- c }()
			return s.carry(ctx, c, b)
		})
		idle <- <-idle
	}
	work.Go(func() error {
		// A cursor means nothing to another node, so a scan that breaks starts again.
		return s.persist(ctx, func() error {
			return s.dialer.with(ctx, group, func(c *conn) error { return s.find(c, hand) })
		})
	})
	return work.Wait()
}

func (s sweeper) find(c *conn, hand func(batch)) error {
	source, filling := slices.Index(s.groups, c.group), make([]batch, len(s.groups))
	fields, err := c.info()
	if err != nil {
		return err
	}
	memory := fields.number("used_memory")
	light := memory <= float64(fields.keys()*loadBytes/loadKeys)
	flush := func(b *batch) {
		if len(b.keys) > 0 {
			room := s.rooms[s.groups[b.target]]
			b.shortcuts = shortcuts{light: light && (room == nil || room.ample(memory)), strings: light, lasting: fields.lasting(b.db)}
			hand(*b)
			*b = batch{}
		}
	}
	err = scan(c, func(db int, keys [][]byte) error {
		for _, key := range keys {
			if target := s.route.Target(key); target != source && s.route.Source(key) == source {
				b := &filling[target]
				if b.db != db || len(b.keys) == s.size {
					flush(b)
				}
				b.target, b.db, b.keys = target, db, append(b.keys, bytes.Clone(key))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i := range filling {
		flush(&filling[i])
	}
	_, err = c.barrier()
	return err
}

// persist lets Progress tell of an error while it is being retried.
func (s sweeper) persist(ctx context.Context, try func() error) error {
	var mine *error
	defer func() { s.problem.CompareAndSwap(mine, nil) }()
	return persist(ctx, moverPatience, func() error {
		err := try()
		if err != nil {
			mine = &err
			s.problem.Store(mine)
		}
		return err
	})
}

func (s sweeper) carry(ctx context.Context, c *carrier, b batch) error {
	if err := s.limiter.WaitN(ctx, len(b.keys)); err != nil {
		return err
	}
	c.shortcuts = b.shortcuts
	return s.persist(ctx, func() error {
		carried, err := c.carry(ctx, s.groups[b.target], b.db, b.keys)
		s.moved.Add(int64(carried))
		return err
	})
}
