package proxy

import "slices"

// router decides where the commands on data go. It finishes each request, at once or later.
type router interface {
	route(r *request)
}

// routing is one router's time in office.
type routing struct {
	router
	backends []*backend
	// unanswered counts the requests that it was given.
	unanswered int
	// drained is called once all earlier routers have none left.
	drained func()
}

// setRouter replaces the router. Drained, which may be nil, is called once all that earlier ones were given has
// been answered. Blocked commands are routed anew, and a transaction whose WATCH came earlier is aborted.
func (p *pool) setRouter(rt router, backends []*backend, drained func()) {
	p.routing = &routing{router: rt, backends: backends, drained: drained}
	p.routings, p.backends = append(p.routings, p.routing), backends
	for c := range p.clients {
		if c.tied != nil && (len(backends) > 1 || backends[0] != c.tied.node.backend) {
			c.lost(c.tied)
		}
	}
	for c := range p.subscribers {
		c.spreadSubscriptions()
	}
	for n := range p.nodes {
		n.unblock()
	}
}

func (p *pool) route(r *request) {
	r.routing = p.routing
	r.routing.unanswered++
	r.routing.route(r)
}

// reroute starts over with a blocking command that the proxy has interrupted.
func (p *pool) reroute(r *request) {
	t := r.track
	r.journey = journey{}
	switch {
	case p.draining:
		r.fail("ERR the proxy is shutting down: the command was not run")
	case r.routing == nil:
		t.submit(r)
	default:
		r.routing.unanswered--
		p.route(r)
	}
}

// retireRouters ends the earlier routers that have nothing left, and closes the backends that only they had.
func (p *pool) retireRouters() {
	for len(p.routings) > 0 {
		oldest := p.routings[0]
		if drained := oldest.drained; drained != nil {
			oldest.drained = nil
			drained()
		}
		if oldest == p.routing || oldest.unanswered > 0 {
			return
		}
		p.routings = p.routings[1:]
		for _, b := range oldest.backends {
			if !b.closed && !slices.ContainsFunc(p.routings, func(later *routing) bool { return slices.Contains(later.backends, b) }) {
				b.close()
			}
		}
	}
}

func (p *pool) nodes(yield func(*node) bool) {
	for _, b := range p.started {
		if b == nil {
			continue
		}
		for _, n := range b.nodes {
			if !yield(n) {
				return
			}
		}
	}
}
