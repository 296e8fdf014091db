package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/failover"
)

// harm is a set of kinds of fault. The checks state their preconditions in these terms.
type harm int

const (
	monitorTrouble harm = 1 << iota
	replicaTrouble
	masterCrash
	replicaCrash
	stall
	linkTrouble
	lateOrder
	request
	// disguise: a stranger stands where the record expects a master to come back.
	disguise

	serverCrash = masterCrash | replicaCrash
)

// Each fault returns the function that ends it.

func nothing() {}

func (w *world) suffer(kind harm, who, format string, args ...any) {
	w.suffered |= kind
	w.faults++
	w.detail(who, "FAULT "+format, args...)
	w.rewire()
}

func (w *world) recover(who, what string) {
	w.detail(who, "HEAL %s", what)
	w.rewire()
}

func (w *world) crashServer(s *server) {
	if s.redis == nil {
		return
	}
	kind := replicaCrash | replicaTrouble
	if s.redis == w.heir || s.master() {
		kind = masterCrash
	}
	s.die()
	w.lastCrash = w.now
	w.suffer(kind, s.name, "crashes")
}

func (w *world) restartServer(s *server, loadTime time.Duration) {
	if s.redis == nil {
		s.boot(loadTime)
		w.recover(s.name, "restarts from "+s.disk.data.String())
	}
}

// replaceByStranger starts another deployment's master at a dead server's address.
func (w *world) replaceByStranger(s *server) {
	if s.redis == nil {
		s.disk, s.saved = snapshot{data: foreignData}, failover.Addr{}
		s.boot(0)
		s.foreign = true
		w.noteDisguises()
		w.recover(s.name, "is replaced by a stranger")
	}
}

func (w *world) freezeServer(s *server) (thaw func()) {
	r := s.redis
	if r == nil || s.frozen {
		return nothing
	}
	s.frozen, s.frozenAt = true, w.now
	kind := replicaTrouble
	if r == w.heir {
		kind = stall
	}
	w.suffer(kind, s.name, "freezes")
	return func() {
		if r.alive() && s.frozen {
			s.frozen = false
			if kind == stall {
				w.stalledFor += w.now - s.frozenAt
			}
			w.recover(s.name, "thaws")
		}
	}
}

func (w *world) crashMonitor(m *monitor) (restart func()) {
	if m.incarnation == nil {
		return nothing
	}
	m.incarnation, m.frozen = nil, false
	w.suffer(monitorTrouble, m.name, "crashes")
	return func() {
		if m.incarnation == nil {
			m.start()
			w.recover(m.name, "restarts")
		}
	}
}

func (w *world) freezeMonitor(m *monitor) (thaw func()) {
	if !m.running() {
		return nothing
	}
	process := m.incarnation
	m.frozen, m.frozenAt = true, w.now
	w.suffer(monitorTrouble, m.name, "freezes")
	return func() {
		if m.incarnation == process && m.frozen {
			m.thaw()
			w.recover(m.name, "thaws")
		}
	}
}

func (w *world) blindMonitor(m *monitor) (heal func()) {
	m.blind = true
	w.suffer(monitorTrouble, m.name, "has the wrong password")
	return func() {
		m.blind = false
		w.recover(m.name, "has the right password")
	}
}

func (w *world) everyPlace() (all []*place) {
	for _, m := range w.watchers {
		all = append(all, &m.place)
	}
	for _, s := range w.servers {
		all = append(all, &s.place)
	}
	return all
}

func (w *world) isolate(side ...*place) (heal func()) {
	rest := slices.DeleteFunc(w.everyPlace(), func(p *place) bool { return slices.Contains(side, p) })
	return w.partition(side, rest, true)
}

func (w *world) partition(from, to []*place, bothWays bool) (heal func()) {
	change := func(by int) {
		for _, a := range from {
			for _, b := range to {
				if a == b {
					continue
				}
				if w.cuts[a.index][b.index] += by; bothWays {
					w.cuts[b.index][a.index] += by
				}
			}
		}
	}
	kind, what := linkTrouble, names(from)+" -> "+names(to)
	if len(from) == 1 && from[0].index < maxMonitors && w.suffered&monitorTrouble == 0 {
		kind = monitorTrouble
	}
	if bothWays {
		what += " and back"
	}
	change(1)
	w.suffer(kind, "net", "cut %s", what)
	return func() {
		change(-1)
		w.recover("net", what)
	}
}

func (w *world) slow(from, to *place, lag time.Duration) (heal func()) {
	w.lag[from.index][to.index] += lag
	w.suffer(linkTrouble, "net", "%s -> %s takes %v", from.name, to.name, lag)
	return func() {
		w.lag[from.index][to.index] -= lag
		w.recover("net", from.name+" -> "+to.name)
	}
}

// delayOrder holds the next order in the network.
func (w *world) delayOrder(d time.Duration) {
	w.orderDelay = d
	w.suffer(lateOrder, "net", "the next order takes %v", d)
}

func (w *world) takeOrderDelay() (d time.Duration) {
	d, w.orderDelay = w.orderDelay, 0
	return d
}

func (w *world) requestFailover(m *monitor, to failover.Addr, force bool) {
	if m.running() {
		w.suffer(request, m.name, "is asked for a failover to %q", to.Host)
		m.input(func(s *failover.Supervisor) { m.replied(s.Request(to, force)) })
	}
}

func names(places []*place) string {
	var all []string
	for _, p := range places {
		all = append(all, p.name)
	}
	return strings.Join(all, ",")
}
