package proxy

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/picket-ha/picket/proxy/rebalance"
)

// leastHold lets a request outlast a rebalance's hold, however short the pool's own is.
const leastHold = 5 * time.Second

// move is a router's part in a rebalance. Package rebalance says why it is safe.
type move struct {
	route rebalance.Route
	// puller is nil during a hold, in which requests for crossing keys are held, oldest first.
	puller *rebalance.Puller
	held   []*request
}

func (s *sharded) keysMove() bool { return s.move != nil && s.move.puller != nil }

// detain keeps back a request, and its client's later ones, unless its keys may be served at once.
func (s *sharded) detain(r *request, keys [][]byte) bool {
	route, puller := s.move.route, s.move.puller
	var crossing [][]byte
	for _, key := range keys {
		if route.Source(key) != route.Target(key) {
			crossing = append(crossing, key)
		}
	}
	if len(crossing) == 0 {
		return false
	}
	if puller == nil {
		s.hold(r)
		return true
	}
	// A replica may not have the key yet, however fresh it is otherwise.
	r.balanced = false
	var wanted []rebalance.Key
	for _, db := range r.databases() {
		for _, key := range crossing {
			if !puller.Moved(db, key) {
				wanted = append(wanted, rebalance.Key{DB: db, Name: string(key)})
			}
		}
	}
	if len(wanted) > 0 {
		s.pull(r, wanted)
	} else {
		s.dispatch(r, s.keysOf(r))
	}
	return true
}

// databases lists those in which a request may touch its keys.
func (r *request) databases() []int {
	all := []int{r.profile.Value().db}
	if !r.transaction && r.cmd.name != "move" && r.cmd.name != "copy" {
		return all
	}
	for words := range r.commands {
		for i := 1; i < len(words); i++ {
			names := is(words[0], "select") || is(words[0], "move") && i == 2 || is(words[0], "copy") && i > 3 && is(words[i-1], "db")
			if db, err := strconv.Atoi(string(words[i])); names && err == nil && !slices.Contains(all, db) {
				all = append(all, db)
			}
		}
	}
	return all
}

func (s *sharded) pull(r *request, keys []rebalance.Key) {
	p, c, missing := s.pool, r.client, len(keys)
	var failure error
	arrived := func(err error) {
		p.loop.Post(func() {
			failure = cmp.Or(failure, err)
			switch missing--; {
			case missing > 0:
			case p.routing.router != s:
				p.routeAgain(r)
			case failure != nil:
				r.fail("TRYAGAIN a key could not be moved to its new shard (" + failure.Error() + "): the command was not run")
				c.resume()
			default:
				s.dispatch(r, s.keysOf(r))
				c.resume()
			}
		})
	}
	c.pause()
	for _, key := range keys {
		name := []byte(key.Name)
		s.move.puller.Pull(key, s.move.route.Source(name), s.move.route.Target(name), arrived)
	}
}

func (s *sharded) hold(r *request) {
	m := s.move
	r.client.pause()
	if m.held = append(m.held, r); len(m.held) > 1 {
		return
	}
	// Only the loss of the monitors makes a hold last this long.
	s.pool.loop.After(max(s.pool.cfg.Hold, leastHold), func() {
		held := m.held
		m.held = nil
		for _, r := range held {
			r.client.resume()
			r.fail("TRYAGAIN a rebalance is waiting for the monitors: the command was not run")
		}
	})
}

// stopMoving ends the current router's part in a move, and returns the requests that it holds.
func (p *pool) stopMoving() (held []*request) {
	if p.routing == nil {
		return nil
	}
	if s, ok := p.routing.router.(*sharded); ok && s.move != nil {
		if held, s.move.held = s.move.held, nil; s.move.puller != nil {
			s.move.puller.Stop()
		}
	}
	return held
}

// routeAgain gives the current router a request that an earlier one detained.
func (p *pool) routeAgain(r *request) {
	c := r.client
	r.routing.unanswered--
	p.route(r)
	c.resume()
}
