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
		ask(g, g.link(a.Node), a, (*node.Link).Probe, (*failover.Supervisor).Probed)
	case failover.Order:
		ask(g, g.link(a.Node), a, (*node.Link).Obey, (*failover.Supervisor).Obeyed)
	case failover.Commit:
		spawn(func() { g.commit(a.Change) })
	case failover.Greet:
		a.Hello.Addr = g.monitor.Announced()
		link := g.link(a.Node)
		spawn(func() { link.Greet(g.name, a.Hello) })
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

// ask puts a question to a node, and drops the answer if the node has been released since.
func ask[Q, A any](g *Group, link *node.Link, question Q, put func(*node.Link, Q) A, take func(*failover.Supervisor, A)) {
	spawn(func() {
		answer := put(link, question)
		g.Update(func(s *failover.Supervisor) {
			if !link.Closed() {
				take(s, answer)
			}
		})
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
				g.Update(func(s *failover.Supervisor) { s.Heard(addr, hello) })
			}
		},
		OnChange: func() { g.Update(func(s *failover.Supervisor) { s.Disconnected(addr) }) },
	})
	g.links[addr] = link
	return link
}
