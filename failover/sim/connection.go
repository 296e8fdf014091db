package sim

import (
	"strings"
	"time"

	"github.com/picket-ha/picket/failover"
)

// route is a monitor's connections to one server.
type route struct {
	// up and down carry probes and hellos.
	up, down   *pipe
	subscribed *redis
	control    *connection
	// probes numbers the probe in flight.
	probes int
}

// connection is a control connection.
type connection struct {
	monitor  *monitor
	process  *incarnation
	redis    *redis
	session  uint64
	up, down *pipe
	// killed is the server's view, and pending the monitor's.
	killed  bool
	pending bool
	sent    time.Duration
}

func (m *monitor) route(addr failover.Addr) *route {
	return &m.routes[m.w.serverAt(addr).index-maxMonitors]
}

func (m *monitor) probe(p failover.Probe) {
	s, route, process := m.w.serverAt(p.Node), m.route(p.Node), m.incarnation
	route.probes++
	number := route.probes
	awaited := func() bool { return m.incarnation == process && route.probes == number }
	m.w.after(p.Timeout, func() {
		if awaited() {
			m.do(process, func() {
				if awaited() {
					m.finishProbe(route, failover.Answer{Node: p.Node, Trouble: failover.Unanswered})
				}
			})
		}
	})
	route.up.send(func() {
		if !awaited() {
			return
		}
		answer, r, control := failover.Answer{Node: p.Node}, s.redis, route.control
		switch {
		case r == nil:
			answer.Trouble, control = failover.Refused, nil
		case m.blind:
			answer.Trouble, control = failover.Blind, nil
		case control == nil || control.killed || control.pending && m.w.now-control.sent > time.Second:
			control, answer.Info = m.dial(r), r.info()
		case p.Info:
			answer.Info = r.info()
		}
		route.down.send(func() {
			if awaited() {
				m.takeAnswer(route, answer, control)
			}
		})
	})
}

func (m *monitor) takeAnswer(route *route, answer failover.Answer, control *connection) {
	process, old := m.incarnation, route.control
	if control != nil && control != old && control.pending {
		control = nil
	}
	if control != old {
		route.control = control
		if old != nil {
			old.broke()
		}
	}
	if control != nil && control.redis.alive() {
		route.subscribed = control.redis
	}
	m.do(process, func() { m.finishProbe(route, answer) })
}

func (m *monitor) finishProbe(route *route, answer failover.Answer) {
	route.probes++
	if route.control != nil {
		answer.Session = route.control.session
	}
	m.input(func(s *failover.Supervisor) { s.Probed(answer) })
}

func (m *monitor) dial(r *redis) *connection {
	w := m.w
	w.serial++
	c := &connection{
		monitor: m, process: m.incarnation, redis: r, session: w.serial,
		up: w.pipe(&m.place, &r.host.place), down: w.pipe(&r.host.place, &m.place),
	}
	r.conns = append(r.conns, c)
	return c
}

func (m *monitor) order(o failover.Order) {
	w, c, sent := m.w, m.route(o.Node).control, m.w.now
	if c == nil || c.session != o.Session {
		m.later(10*us, func() {
			m.input(func(s *failover.Supervisor) { s.Obeyed(failover.Result{Node: o.Node, Broken: true}) })
		})
		return
	}
	c.pending, c.sent = true, sent
	sender, decided := m.report, m.steppedAt
	c.up.sendAfter(w.takeOrderDelay(), func() {
		if c.killed {
			c.down.send(c.broke)
			return
		}
		w.checkOrder(c, o, sender)
		result := c.redis.obey(o, c, decided)
		if w.out != nil {
			w.sayOrder(m, o, result, c.redis)
		}
		if o.Role != failover.KeepRole || o.Unpause {
			w.maybeWrite()
		}
		c.down.send(func() { c.finish(result) })
	})
}

func (c *connection) finish(result failover.Result) {
	if c.pending && c.monitor.incarnation == c.process {
		c.pending = false
		c.monitor.input(func(s *failover.Supervisor) { s.Obeyed(result) })
	}
}

// kill closes the server's end. The monitor notices only if it is waiting for a reply.
func (c *connection) kill() {
	if c.killed = true; c.pending {
		c.down.send(c.broke)
	}
}

func (c *connection) broke() {
	if c.monitor.incarnation != c.process {
		return
	}
	addr := c.redis.host.addr
	if route := c.monitor.route(addr); route.control == c {
		route.control = nil
	}
	c.finish(failover.Result{Node: addr, Broken: true})
}

func (w *world) sayOrder(m *monitor, o failover.Order, result failover.Result, r *redis) {
	var words []string
	add := func(holds bool, word string) {
		if holds {
			words = append(words, word)
		}
	}
	add(o.Pause > 0, "pause")
	add(o.Role == failover.Park, "park")
	add(o.Role == failover.Promote, "promote")
	add(o.Role == failover.Follow, "follow "+o.Master.Host)
	add(o.KillClients, "kill clients")
	add(o.Unpause, "unpause")
	add(o.Rewrite, "rewrite")
	add(result.Refusal != "", "refused")
	if w.verbose {
		w.say(m.name, "-> %s: [%s] %v", o.Node.Host, strings.Join(words, ", "), r)
	} else if len(words) > 0 {
		w.say(m.name+" -> "+o.Node.Host, "%s", strings.Join(words, ", "))
	}
}

func (m *monitor) greet(g failover.Greet) {
	hello, route := g.Hello, m.route(g.Node)
	hello.Addr = monitorAddr(m.name)
	if r := route.subscribed; r != nil {
		route.up.send(func() {
			if r.alive() {
				r.publish(&hello)
			}
		})
	}
}

// hear passes on a hello. A monitor's own are left out, as they change nothing.
func (m *monitor) hear(r *redis, hello *failover.Hello) {
	if hello.ID != m.name {
		m.notify(r, func(s *failover.Supervisor) { s.Heard(r.host.addr, *hello) })
	}
}

func (m *monitor) unsubscribe(r *redis) {
	if m.notify(r, func(s *failover.Supervisor) { s.Disconnected(r.host.addr) }) {
		m.route(r.host.addr).subscribed = nil
	}
}

// notify sends an input down the monitor's subscription, if it has one.
func (m *monitor) notify(r *redis, give func(*failover.Supervisor)) bool {
	process := m.incarnation
	if process == nil || m.route(r.host.addr).subscribed != r {
		return false
	}
	m.route(r.host.addr).down.send(func() {
		if m.incarnation == process {
			m.input(give)
		}
	})
	return true
}
