package drive

import (
	"errors"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/sentinel/node"
)

var errBehind = errors.New("this monitor's record is not current")

// perform starts one action. Whatever waits does so on a goroutine, and comes back as an input.
func (g *Group) perform(action failover.Action) {
	switch a := action.(type) {
	case failover.Probe:
		g.probe(a)
	case failover.Order:
		g.order(a)
	case failover.Commit:
		spawn(func() { g.commit(a.Change) })
	case failover.Greet:
		g.greet(a)
	case failover.Release:
		g.link(a.Node).Close()
		delete(g.links, a.Node)
	case failover.Gossip:
		g.monitor.Gossip(g.name, a.Report)
	case failover.Introduce:
		g.monitor.Introduce(a.ID, a.Addr)
	case failover.Publish:
		g.monitor.Publish(g.settings, a)
	case failover.Switch:
		g.monitor.Switched(g.name, g.settings, a)
	case failover.Explain:
		g.monitor.Explain(a.Text)
	case failover.Reply:
		g.reply(a.Err)
	case failover.Save:
		g.restake = true
		g.monitor.Remember()
	}
}

// probe lets the probes of a node in trouble skip the queue. They mostly wait, and have budgets of their own.
func (g *Group) probe(p failover.Probe) {
	link := g.link(p.Node)
	ask := func(held bool) {
		if held {
			g.hear(link, 0, func(s *failover.Supervisor) { s.Sent(p.Node) })
		}
		answer := link.Probe(p)
		g.hear(link, 1, func(s *failover.Supervisor) { s.Probed(answer) })
	}
	queue := &g.load.urgent
	if p.Routine {
		queue = &g.load.routine
	}
	if g.asking++; link.Troubled() {
		spawn(func() { ask(false) })
	} else if queue.run(ask) {
		g.supervisor.Held(p.Node)
	}
}

func (g *Group) order(o failover.Order) {
	link := g.link(o.Node)
	g.asking++
	spawn(func() {
		result := link.Obey(o)
		g.hear(link, 1, func(s *failover.Supervisor) { s.Obeyed(result) })
	})
}

func (g *Group) greet(greeting failover.Greet) {
	greeting.Hello.Addr = g.monitor.Announced()
	link := g.link(greeting.Node)
	g.load.routine.run(func(bool) { link.Greet(g.name, greeting.Hello) })
}

// hear takes news that ends that many questions to a node, and drops it if the node has been released since.
func (g *Group) hear(link *node.Link, answered int, news func(*failover.Supervisor)) {
	g.Update(func(s *failover.Supervisor) {
		if g.asking -= answered; !link.Closed() {
			news(s)
		}
	})
}

func (g *Group) commit(change failover.Change) {
	err := g.monitor.Propose(change)
	g.Update(func(s *failover.Supervisor) {
		if err == nil && !g.cluster.Current {
			err = errBehind
		}
		s.Committed(err)
	})
}

func (g *Group) reply(err error) {
	if g.replies != nil {
		g.replies <- err
		g.replies = nil
	}
}

func (g *Group) link(addr failover.Addr) *node.Link {
	if link, ok := g.links[addr]; ok {
		return link
	}
	link := node.New(node.Options{
		Addr: addr, Dialer: g.dialer, Access: g.settings.Access, Monitor: g.id,
		OnHello: func(group string, hello failover.Hello) {
			if group == g.name && hello.ID != g.id {
				await(func() { g.Update(func(s *failover.Supervisor) { s.Heard(addr, hello) }) })
			}
		},
		OnChange: func() { g.Update(func(s *failover.Supervisor) { s.Disconnected(addr) }) },
	})
	g.links[addr] = link
	return link
}
