package rebalance

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/resp"
)

const (
	// maxSkew bounds how much sooner or later a key may expire for having moved.
	maxSkew = time.Second
	// probeKey is never created.
	probeKey = "__picket__:probe"
)

// checkSharing refuses to move keys from under the proxies of another placement.
func (m *Mover) checkSharing(ctx context.Context, move Plan) error {
	var names []string
	err := m.Monitors.ask(ctx, func(ctx context.Context, c *client.Client) (err error) {
		names, err = c.ValueNames(ctx)
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		placement, isPlan := strings.CutPrefix(name, valuePrefix)
		if !isPlan || name == m.Monitors.value {
			continue
		}
		value, err := m.Monitors.read(ctx, name)
		if err != nil {
			return err
		}
		other, err := decodePlan(value)
		if err != nil {
			return fmt.Errorf("%s: %w", placement, err)
		}
		for _, group := range other.Groups() {
			if (len(other.Proxies) > 0 || other.Underway()) && slices.Contains(move.Groups(), group) {
				return fmt.Errorf("the placement %q uses %s too, and its proxies would lose track of their keys: "+
					"give pools that share groups one placement name", placement, group)
			}
		}
	}
	return nil
}

// inspect counts the keys as count does, and looks for whatever would stop the move halfway.
func (m *Mover) inspect(ctx context.Context, move Plan, whole []string) (*Census, error) {
	census, err := m.count(ctx, move, whole)
	if err != nil {
		return nil, err
	}
	groups := move.Groups()
	servers := make([]server, len(groups))
	err = eachGroup(ctx, groups, func(ctx context.Context, i int, group string) error {
		return persist(ctx, m.Pool.Hold, func() error {
			return m.dialer(move).with(ctx, group, func(c *conn) error { return servers[i].examine(c, census, m.Force) })
		})
	})
	if err != nil {
		return census, err
	}
	for i, a := range servers {
		for j, b := range servers[:i] {
			if a.runID == b.runID {
				return census, fmt.Errorf("%s and %s have the same master", groups[j], groups[i])
			}
			if skew := (a.clock - b.clock).Abs(); skew > maxSkew+a.roundTrip+b.roundTrip {
				return census, fmt.Errorf("the clocks of %s and %s differ by %v, which would shift the expiry of keys", groups[j], groups[i], skew.Round(time.Millisecond))
			}
		}
	}
	if err := checkUsers(groups, servers, len(move.From.Servers)); err != nil && !m.Force {
		return census, err
	}
	if census.Strays > 0 && !m.DeleteStrays {
		return census, fmt.Errorf("%d keys are on a group that does not own them, and the new placement would serve them, starting with %s; "+
			"--delete-strays deletes them, and if they are the copies to keep, --no-move serves them again", census.Strays, census.FirstStray)
	}
	return census, m.checkFormats(ctx, move, census)
}

// checkUsers refuses a new group that lacks a user whom all the old ones have.
func checkUsers(groups []string, servers []server, old int) error {
	for _, user := range servers[0].users {
		lacking := slices.IndexFunc(servers, func(s server) bool { return len(s.users) > 0 && !slices.Contains(s.users, user) })
		if lacking >= old {
			return fmt.Errorf("%s lacks the user %q, whom the pool's groups have; if no client needs that one, --force goes ahead", groups[lacking], user)
		}
	}
	return nil
}

// server is what is compared between masters.
type server struct {
	runID string
	// users is empty if the pool's own may not list them.
	users []string
	// clock is how far its clock is ahead of the mover's, give or take roundTrip.
	clock, roundTrip time.Duration
}

// examine tries each command of a move, to no effect, and sees that the keys will fit.
func (s *server) examine(c *conn, census *Census, force bool) error {
	start := time.Now()
	reply, err := c.do("TIME")
	if err != nil {
		return err
	}
	s.clock, s.roundTrip = parseTime(reply).Sub(start), time.Since(start)
	fields, err := c.info()
	if err != nil {
		return err
	}
	s.runID = fields["run_id"]
	gain, gains := 0.0, false
	for _, flow := range census.Flows {
		if flow.Target == c.group {
			gain, gains = gain+float64(flow.Bytes), true
		} else if flow.Source == c.group {
			gain -= float64(flow.Bytes)
		}
	}
	if gains && gain > fields.spare() && (!force || !fields.evicts()) {
		return obstacle(fmt.Sprintf("%s would gain about %.0f bytes, and maxmemory leaves room for %.0f; "+
			"if its policy evicts and keys may be lost, --force goes ahead", c.group, gain, fields.spare()))
	}
	users, err := c.do("ACL", "USERS")
	if err != nil && !refused(err, "NOPERM", "ERR unknown") {
		return err
	}
	for _, user := range resp.Elements(users) {
		s.users = append(s.users, string(resp.Text(user)))
	}
	if gains {
		c.queue("SELECT", strconv.Itoa(census.databases-1))
		c.queue("MULTI")
		c.queue("SET", probeKey, "")
		c.queue("MSETNX", probeKey, "")
		c.queue("DISCARD")
	}
	for _, command := range []string{"WATCH", "MGET", "DUMP", "PTTL", "UNLINK"} {
		c.queue(command, probeKey)
	}
	c.queue("MEMORY", "USAGE", probeKey)
	c.queue("UNWATCH")
	c.queue("MULTI")
	c.queue("EXEC")
	c.queue("CLIENT", "SETNAME", "picket-check")
	c.queue("CLIENT", "LIST", "ID", "1")
	c.queue("CLIENT", "KILL", "ADDR", "none")
	_, err = c.barrier()
	return err
}

// checkFormats has each target read a dump from each of its sources, as a key that has expired already.
func (m *Mover) checkFormats(ctx context.Context, move Plan, census *Census) error {
	return eachGroup(ctx, move.To.Names(), func(ctx context.Context, _ int, group string) error {
		return m.dialer(move).with(ctx, group, func(c *conn) error {
			for _, flow := range census.Flows {
				if flow.Target != group || flow.sample == nil {
					continue
				}
				if _, err := c.do("RESTORE", probeKey, "1", string(flow.sample), "ABSTTL"); err != nil {
					return fmt.Errorf("%s cannot take the keys of %s, as happens if its server is older: %w", group, flow.Source, err)
				}
			}
			return nil
		})
	})
}

// copyFunctions gives new groups the function libraries of the first old one.
func (m *Mover) copyFunctions(ctx context.Context, move Plan) error {
	return persist(ctx, moverPatience, func() error {
		return m.dialer(move).with(ctx, move.From.Servers[0].Name, func(source *conn) error {
			if fields, err := source.info(); err != nil || fields.number("number_of_libraries") == 0 {
				return err
			}
			libraries, err := source.do("FUNCTION", "DUMP")
			if err != nil {
				return err
			}
			return eachGroup(ctx, move.Groups()[len(move.From.Servers):], func(ctx context.Context, _ int, group string) error {
				return m.dialer(move).with(ctx, group, func(c *conn) error {
					c.queue("FUNCTION", "RESTORE", string(resp.Text(libraries)), "REPLACE")
					_, err := c.barrier()
					return err
				})
			})
		})
	})
}
