package failover

import "time"

const (
	// stormPatience is the longest that a storm puts off a probe.
	stormPatience = 4 * time.Second
	// stormTurnTime is turnTime in a storm, where the better placed monitor is more likely busy than stuck.
	stormTurnTime = 4 * time.Second
	// pressingTime keeps a failover that is going nowhere from holding up the other groups.
	pressingTime = 5 * time.Second
	// thriftyReads is how many periods may pass between a replica's reads by a monitor that leaves them to another.
	thriftyReads = 5
)

// Load is what the monitor's other groups ask of it.
type Load struct {
	// Crowded holds back the switchovers that nobody is waiting for. Each stops writes for longer
	// when many run at once.
	Crowded bool
	// Storm is set while many masters are being replaced. Whatever no failover needs then waits.
	Storm bool
}

// Demand is a group's share in the [Load].
type Demand struct {
	// Driving is set while this monitor carries out an operation.
	Driving bool
	// Pressing is set while clients wait for a failover that can go ahead.
	Pressing bool
}

// SetLoad replaces the load.
func (s *Supervisor) SetLoad(load Load) {
	if load.Storm != s.load.Storm {
		s.restUntil = noTime
	}
	s.load = load
}

// Demand is as of the last step.
func (s *Supervisor) Demand() Demand { return Demand{Driving: s.run != nil, Pressing: s.pressing} }

func (s *Supervisor) judgeLoad() {
	relieved := s.leavesRoutine()
	if s.relieved && !relieved && s.settled() {
		// The other's last hello is still fresh, and the failover that may be coming needs none.
		s.hellos.due = s.nextTick(s.settings.HelloPeriod)
	}
	if master := s.master(); s.relieved && !relieved {
		master.nextProbe = earliest(master.nextProbe, master.probeSent.Add(s.pingPeriod(master)))
	}
	s.relieved = relieved

	limit := pressingTime
	if s.agreement.since.IsZero() {
		limit = answerTime
	}
	s.pressing = s.own.verdict != Up && s.obstacle == "" && s.mayAct() && !s.paused() && !s.lasted(s.own.since, limit)
}

// putsOff reports whether a probe that is due can wait for the end of a storm. One that follows
// a silence cannot, as the wait would count against the node, and nor can one that reopens a control connection.
func (s *Supervisor) putsOff(n *node) bool {
	if !s.load.Storm || n.suspect || n.info == nil {
		return false
	}
	var needless bool
	switch isMaster := n == s.master(); {
	case n.trouble == Refused && isMaster:
		needless = s.standingBy() && !s.lasted(n.unanswered, s.settings.DownAfter/2)
	case n.trouble == Refused:
		// One monitor must see an ex-master return, and any may need a replica that has.
		needless = s.standingBy() && s.own.verdict == Up && s.turn(true) > 0
	case n.trouble != NoTrouble, n.session == 0:
	case s.run != nil:
		// The driver reads through its orders.
		needless = s.pressing && s.own.verdict == Gone && !n.wantInfo
	case isMaster && s.fresh(n):
		// One monitor goes on pinging it, and the others join in when that one finds fault.
		needless = s.standingBy() && s.turn(true) > 0
	default:
		needless = s.standingBy()
	}
	s.track(&n.putOff, needless)
	return needless && !s.reached(latest(n.putOff, s.recordSince).Add(stormPatience))
}

// standingBy reports whether nothing is this monitor's to do for the group now.
func (s *Supervisor) standingBy() bool {
	switch {
	case s.run != nil || s.request != nil || !s.mayAct() || s.amongSentinels() || s.lasted(s.lookups.doubtSince, answerTime):
		return false
	case s.record.deciding():
		// One that reaches the master may have to fence it.
		return !s.inTouch(s.master()) && s.cluster.Peers[s.record.Op.Driver].Alive && !s.lasted(s.orphan.abandoned, answerTime)
	case s.own.verdict != Up:
		return s.pressing && !s.myTurn(s.agreement.since, s.agreedOp().needsMaster())
	}
	return !s.disputed() && (s.turn(true) > 0 || !s.anyReplica(func(n *node) bool { return s.inTouch(n) && !n.linked }))
}

// disputed reports whether any monitor has found fault with the recorded master.
func (s *Supervisor) disputed() bool {
	for _, report := range s.voters {
		if report.MasterEpoch == s.record.MasterEpoch && (report.Verdict != Up || !report.InTouch) {
			return true
		}
	}
	return false
}

// leavesRoutine reports whether a better placed monitor looks after a group in which all is well,
// and no supervisor has only hellos to go by.
func (s *Supervisor) leavesRoutine() bool {
	return s.settings.Thrifty && s.settled() && s.mayAct() && s.countVoters() > len(s.peers) &&
		s.sound() && s.turn(true) > 0 && !s.disputed()
}

// settled reports whether every supervisor has had time to hear of the others.
func (s *Supervisor) settled() bool { return s.now.Sub(s.hellos.unsettled) > 2*s.settings.HelloPeriod }

// nextPing lets the relieved monitors take turns at the master. With the one that is not, a majority
// still pings it in every period, as far as their clocks agree.
func (s *Supervisor) nextPing(n *node) time.Time {
	period := s.pingPeriod(n)
	next := s.nextTick(period)
	if s.relieved && n == s.master() && n.trouble == NoTrouble && 2*period <= s.settings.PingPeriod && s.needed() <= (s.countVoters()+1)/2 {
		if beat := (time.Duration(next.UnixNano()) + s.settings.Phase) / period; int(beat%2) != s.turn(true)%2 {
			return next.Add(period)
		}
	}
	return next
}
