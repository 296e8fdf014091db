package sim

import (
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/picket-ha/picket/failover"
)

// convergenceTime outlasts a pause, a failover timeout and the grace of a stray replica.
const convergenceTime = 30 * time.Second

// Result is how one schedule went.
type Result struct {
	Steps     int
	Simulated time.Duration
	Epochs    uint64
	// Violation is nil if every promise held.
	Violation *Violation
}

// schedule is a random run: a few faults, each with its end, and then convergence.
type schedule struct {
	*world
	seed uint64
	// pending counts the faults that have not begun or not ended.
	pending int
	// One server and one monitor may stay dead.
	lostServer  *server
	lostMonitor *monitor
}

func newWorld(seed uint64) *world {
	w := &world{setup: defaultSetup(), random: rand.New(rand.NewPCG(seed, 0))}
	w.masters = map[uint64]failover.Addr{}
	return w
}

// Run plays the schedule of a seed, and describes each step to trace unless that is nil.
func Run(seed uint64, trace io.Writer) Result {
	s := &schedule{world: newWorld(seed), seed: seed}
	s.vary()
	s.out, s.verbose = trace, trace != nil
	s.detail("", "%+v", s.setup)
	s.start()
	s.run(s.between(0, 50*ms))
	if s.violation == nil {
		s.disturb()
		s.converge()
	}
	result := Result{Steps: s.steps, Simulated: s.now, Violation: s.violation}
	if s.record() != nil {
		result.Epochs = s.record().Epoch
	}
	for _, server := range s.servers {
		s.detail(server.name, "%v", server.redis)
	}
	if s.verbose && s.record() != nil {
		s.say("", "chain %v, floor %s, members %+v", s.record().Chain, s.record().Floor, s.record().Members)
	}
	return result
}

func (s *schedule) vary() {
	if s.oneIn(8) {
		s.monitors, s.settings.Quorum = 5, 3
	}
	s.firstLeader = s.random.IntN(s.monitors)
	s.priorities = slices.Clone(pick(s.world, [][]int{
		{100, 100, 100}, {100, 100, 100}, {100, 100, 100}, {100, 100, 10}, {100, 100, 10}, {100, 0, 100}, {100, 100}, {100, 50, 0, 100},
	}))
	s.old, s.aof, s.diskless, s.erratic = s.oneIn(4), s.oneIn(4), s.oneIn(3), s.oneIn(3)
	s.writableReplicas = s.oneIn(10)
	if s.oneIn(6) {
		s.backlog = 600
	}
	s.settings.DownAfter = pick(s.world, []time.Duration{300 * ms, 300 * ms, 300 * ms, 500 * ms, time.Second, 3 * time.Second})
	s.settings.Thrifty = s.oneIn(2)
	s.settings.ConfirmedReplicas = s.random.IntN(2)
	s.settings.CrashFailover = !s.oneIn(10)
}

func (s *schedule) disturb() {
	s.writing = true
	s.keepWriting()
	s.pending = 1 + s.random.IntN(6)
	s.maybeStorm()
	s.strike(s.pending)
	s.runUntil(func() bool { return s.pending == 0 }, 20*ms, time.Minute)
	s.writing = false
}

// maybeStorm has other groups keep the monitors busy during the faults. Each learns of its end in its own time.
func (s *schedule) maybeStorm() {
	if s.seed%5 != 0 {
		return
	}
	length := s.between(0, 4*time.Second)
	for _, m := range s.watchers {
		m.setStorm(true)
		s.after(length+s.between(0, 300*ms), func() { m.setStorm(false) })
	}
}

func (s *schedule) keepWriting() {
	if s.writing {
		s.maybeWrite()
		s.after(s.between(0, s.settings.DownAfter/2), s.keepWriting)
	}
}

// strike starts a fault, and plans the next: at some time, or at one of the next orders or commits.
func (s *schedule) strike(left int) {
	s.maybeWrite()
	s.after(s.between(0, 500*us), func() {
		s.anyFault()
		s.planNext(left - 1)
	})
}

func (s *schedule) planNext(left int) {
	if s.pending--; left == 0 {
		return
	}
	if s.oneIn(2) {
		s.after(s.span(), func() { s.strike(left) })
		return
	}
	countdown, fired := s.random.IntN(14), false
	s.tripwire = func(m *monitor, action failover.Action) {
		if countdown--; countdown < 0 {
			s.tripwire, fired = nil, true
			s.interrupt(m, action)
			s.planNext(left - 1)
		}
	}
	s.after(s.settings.DownAfter*3/2, func() {
		if !fired {
			s.tripwire = nil
			s.strike(left)
		}
	})
}

// span is how long something lasts: an instant, a little under down-after, or well over.
func (s *schedule) span() time.Duration {
	downAfter := s.settings.DownAfter
	switch s.random.IntN(8) {
	case 0:
		return s.between(0, 10*ms)
	case 1, 2:
		return s.between(0, 150*ms)
	case 3, 4:
		return s.between(0, downAfter)
	case 5, 6:
		return s.between(downAfter, downAfter+400*ms)
	}
	return s.between(downAfter, downAfter+2*time.Second)
}

func (s *schedule) lasting(d time.Duration, end func()) {
	s.pending++
	s.after(d, func() {
		s.pending--
		end()
		s.maybeWrite()
	})
}

// interrupt hits a monitor between two steps, or the server that it is about to command.
func (s *schedule) interrupt(m *monitor, action failover.Action) {
	target := s.anyServer()
	if order, ok := action.(failover.Order); ok {
		target = s.serverAt(order.Node)
	}
	switch s.random.IntN(9) {
	case 0, 1:
		s.kill(m)
	case 2, 3:
		s.lasting(s.between(0, 2500*ms), s.freezeMonitor(m))
	case 4:
		s.lasting(s.span(), s.partition([]*place{&m.place}, s.somePlaces(), s.oneIn(2)))
	case 5:
		d := s.between(0, 3*time.Second)
		s.delayOrder(d)
		s.lasting(d, nothing)
	case 6:
		s.lasting(s.between(0, 300*us), func() { s.crash(target) })
	case 7:
		s.lasting(s.between(0, 2500*ms), s.partition([]*place{&m.place}, s.everyPlace()[:s.monitors], true))
	default:
		s.lasting(s.between(0, 300*us), func() { s.freeze(target) })
	}
}

func (s *schedule) anyFault() {
	m, master := pick(s.world, s.watchers), s.heir.host
	switch s.random.IntN(21) {
	case 0, 1, 2, 3, 4:
		s.crash(s.anyServer())
	case 5, 6, 7:
		s.freeze(s.anyServer())
	case 8, 9, 10:
		s.switchOver(m, master, pick(s.world, s.servers))
	case 11:
		d := s.span()
		if s.oneIn(2) {
			d += 2500 * ms
		}
		s.lasting(d, s.isolate(&master.place, &m.place))
		s.checkCutOff(s.heir, d)
	case 12:
		s.lasting(s.span(), s.isolate(s.somePlaces()...))
	case 13:
		s.lasting(s.span(), s.partition([]*place{&master.place}, s.somePlaces(), s.oneIn(2)))
	case 14:
		s.lasting(s.span(), s.partition(s.somePlaces(), s.somePlaces(), false))
	case 15, 16:
		s.leaveBehind(master, pick(s.world, s.servers))
	case 17:
		s.kill(m)
	case 18:
		s.lasting(s.span(), s.freezeMonitor(m))
	case 19:
		s.lasting(s.span(), s.partition([]*place{&m.place}, []*place{&master.place}, true))
	default:
		s.rareFault(m)
	}
}

func (s *schedule) rareFault(m *monitor) {
	switch s.random.IntN(4) {
	case 0:
		s.lasting(s.span(), s.blindMonitor(m))
	case 1:
		all := s.everyPlace()
		s.lasting(s.span(), s.slow(pick(s.world, all), pick(s.world, all[s.monitors:]), s.between(ms, 200*ms)))
	case 2:
		for _, server := range s.servers {
			s.crash(server)
		}
	default:
		if target := pick(s.world, s.servers); target != s.heir.host && target.redis != nil && len(s.servers) > 2 {
			s.crashServer(target)
			s.lasting(s.span(), func() { s.replaceByStranger(target) })
		}
	}
}

// switchOver asks for one, at times to a replica that lags.
func (s *schedule) switchOver(m *monitor, master, target *server) {
	var to failover.Addr
	if s.oneIn(2) {
		to = target.addr
	}
	if target != master && s.oneIn(3) {
		s.lasting(s.span(), s.slow(&master.place, &target.place, s.between(ms, 20*ms)))
	}
	s.requestFailover(m, to, false)
}

// leaveBehind makes one replica miss some writes, and then loses the master.
func (s *schedule) leaveBehind(master, replica *server) {
	s.lasting(s.span()+5*ms, s.partition([]*place{&master.place}, []*place{&replica.place}, false))
	s.maybeWrite()
	s.maybeWrite()
	s.lasting(s.between(ms, 4*ms), func() { s.crash(master) })
}

// anyServer favours the master.
func (s *schedule) anyServer() *server {
	if s.oneIn(2) {
		return s.heir.host
	}
	return pick(s.world, s.servers)
}

func (s *schedule) somePlaces() []*place {
	return slices.DeleteFunc(s.everyPlace(), func(*place) bool { return s.oneIn(2) })
}

func (s *schedule) freeze(target *server) {
	s.lasting(s.span(), s.freezeServer(target))
}

func (s *schedule) kill(m *monitor) {
	if restart := s.crashMonitor(m); s.lostMonitor == nil && s.oneIn(3) {
		s.lostMonitor = m
	} else {
		s.lasting(s.span(), restart)
	}
}

// crash kills a server, which comes back empty, from an old snapshot or with all that it had.
func (s *schedule) crash(target *server) {
	if target.redis == nil || target.foreign {
		return
	}
	if s.oneIn(3) {
		target.save()
	}
	s.crashServer(target)
	if s.oneIn(3) {
		target.disk = snapshot{}
	}
	if s.lostServer == nil && s.settings.ConfirmedReplicas == 0 && s.oneIn(3) {
		s.lostServer = target
		return
	}
	var loadTime time.Duration
	if target.disk.data != 0 && s.oneIn(3) {
		loadTime = s.between(ms, 200*ms)
	}
	s.lasting(s.span(), func() { s.restartServer(target, loadTime) })
}

// recoverable is the precondition of promise 7. While a server is missing for good, Picket rightly
// refuses the others unless one is known to have the data, and one may be announced.
func (s *schedule) recoverable() bool {
	holder, candidate := false, false
	for _, server := range s.servers {
		if server.redis != nil && !s.estranged(server) {
			holder = holder || s.lineage&^server.data == 0 && s.comparable(server) && !s.knownOld(server)
			candidate = candidate || server.priority != 0
		}
	}
	return s.suffered&disguise == 0 && (s.lostServer == nil || holder && candidate)
}

// converge holds promises 6 and 7, and now and then watches that the group stays calm.
func (s *schedule) converge() {
	if !s.runUntil(func() bool { return s.divergence() == "" || !s.recoverable() }, 25*ms, convergenceTime) {
		s.fail("promise 7: no convergence", "%s", s.divergence())
	}
	if s.divergence() != "" || !s.oneIn(16) {
		return
	}
	s.run(3 * time.Second)
	entries := len(s.entries)
	if s.run(2 * time.Second); len(s.entries) > entries+2 || s.divergence() != "" {
		s.fail("unrest", "%d commits in a calm group; %s", len(s.entries)-entries, s.divergence())
	}
}
