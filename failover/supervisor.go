package failover

import (
	"fmt"
	"time"
)

const (
	// answerTime is how long a node that is not known to be down gets to answer.
	answerTime = time.Second
	// turnTime is how long a monitor leaves a job to each one that is better placed.
	turnTime = 200 * time.Millisecond
	// commitRetry spaces proposals after one that failed or changed nothing.
	commitRetry = 20 * time.Millisecond
	// backlogTime is enough to read what queued up during a stall of any length.
	backlogTime = 500 * time.Millisecond
	// maxLags bounds how often one wait is made longer, so that it ends on a monitor that is always behind.
	maxLags = 32
)

// Supervisor is one monitor's mind on one group. It is not safe for concurrent use.
type Supervisor struct {
	id, name string
	settings Settings
	cluster  Cluster
	load     Load

	// record is what this monitor goes by: the committed record, unless it knows better or has none.
	record    *Record
	committed *Record
	// chain is the record's, with the master's newest id if that is not committed yet.
	chain Chain
	// recordSince is when the record last said something new of the master. Older INFO may predate that.
	recordSince time.Time
	// lastSeen is how far the master had got when its recorded process was last read.
	lastSeen Point
	// overwritten is set once a later process of the master has synced from another node, so that its log is not its own.
	overwritten bool
	// newsSince is when the master was first seen with an id that the record lacks.
	newsSince time.Time
	// departedFrom is the committed record that this monitor left to keep up with real Sentinels.
	departedFrom *Record
	// wanted is a master that an operator named and the record does not.
	wanted Addr
	// detached is set until that master turns out to belong with the committed record.
	detached bool

	nodes   []*node
	peers   []*peer
	reports map[string]Report

	electorate  electorate
	own         opinion
	agreement   agreement
	run         *run
	request     *request
	orphan      orphan
	repairs     repairs
	maintenance maintenance
	writes      rate
	cutOff      cutOff
	hellos      hellos
	lookups     lookups
	// obstacle is why an agreed failover is not going ahead.
	obstacle string
	// pressing is for [Demand], and relieved is set while another monitor does the group's routine work.
	pressing, relieved bool
	// hiddenUntil keeps replicas and peers out of replies just after a reset.
	hiddenUntil time.Time
	// backlogUntil is when hellos and reports tell of the present again, after a stall.
	backlogUntil time.Time

	committing  bool
	commitAfter time.Time
	// proposedOn is the record that the commit in flight was decided on.
	proposedOn *Record

	// restUntil is the next deadline of a step that did nothing. Until then, only news calls for a decision.
	restUntil time.Time

	started time.Time
	// thawed is when this process last ran again after a stall.
	thawed  time.Time
	lags    []lag
	now     time.Time
	wake    time.Time
	actions []Action
}

// New starts to supervise a group on behalf of the monitor id.
func New(id, name string, settings Settings, seed Seed, now time.Time) *Supervisor {
	s := &Supervisor{id: id, name: name, settings: settings, reports: map[string]Report{}, started: now, now: now}
	s.hellos.epoch, s.hellos.voteEpoch = seed.Epoch, seed.VoteEpoch
	s.lookups.doubtSince = now
	if seed.Requested {
		s.wanted, s.detached, s.lookups.requested = seed.Master, true, true
	}
	s.record = firstRecord(seed)
	s.chain, s.recordSince = s.record.Chain, now
	s.syncNodes(nil)
	s.seedPeers(seed.Peers)
	s.publishMaster("+monitor", fmt.Sprintf(" quorum %d", settings.Quorum))
	return s
}

// Advance sets the time. Call it before each input, and Step after.
func (s *Supervisor) Advance(now time.Time) {
	// Decisions ask whether a node was read after an event, so no two inputs share an instant.
	s.now = latest(now, s.now.Add(time.Nanosecond))
}

// Lagged says that this process ran, but was that far behind with its work, so silence in that time
// proves nothing. It must cause no more work.
func (s *Supervisor) Lagged(gap time.Duration) {
	s.restUntil = noTime
	for _, n := range s.nodes {
		if !n.unanswered.IsZero() {
			n.unanswered = earliest(n.unanswered.Add(gap), s.now)
		}
	}
	s.cutOff.heard = earliest(s.cutOff.heard.Add(gap), s.now)
	s.lags = append(s.lags[max(len(s.lags)-maxLags+1, 0):], lag{s.now, gap})
}

// lag is a time that this process lost, and when that ended.
type lag struct {
	until time.Time
	gap   time.Duration
}

// Stalled says that this process did not run at all for a while, so it may also have missed news.
func (s *Supervisor) Stalled(gap time.Duration) {
	s.Lagged(gap)
	s.cutOff.heard, s.thawed = s.now, s.now
	if gap >= answerTime || !s.cluster.Majority {
		s.probeAll()
	}
	// If no majority was running, a short stall hides no failover, and no commit could end the doubt.
	if s.cluster.Majority || s.cluster.CutOff || gap >= answerTime {
		s.lookups.doubt(s.now)
	}
	s.backlogUntil = latest(s.backlogUntil, s.now.Add(min(gap/2, backlogTime)))
}

// Configure replaces the settings.
func (s *Supervisor) Configure(settings Settings) {
	s.settings = settings
	s.stir()
	s.probeAll()
}

// SetCluster replaces what is known of the other monitors. The supervisor does not change it.
func (s *Supervisor) SetCluster(cluster Cluster) {
	previous := s.cluster
	s.cluster, s.hellos.unsettled = cluster, s.now
	s.stir()
	s.forgetUnseated(previous)
	if cluster.CutOff && !previous.CutOff {
		s.lookups.doubt(s.now)
	}
}

// Step decides. It returns what to do, and when to call it again if no input comes first.
// The slice is valid until the next input.
func (s *Supervisor) Step() ([]Action, time.Time) {
	// Most inputs are pings that change nothing.
	if !s.latenessChanged() && s.now.Before(s.restUntil) {
		s.wake = s.restUntil
	} else {
		s.wake = s.now.Add(time.Minute)
		s.decide()
		if s.restUntil = noTime; len(s.actions) == 0 {
			s.restUntil = s.wake
		}
	}
	s.probe()

	actions := s.actions
	s.actions = s.actions[:0]
	return actions, s.wake
}

// stir ends a rest, after news of the other monitors or of the settings.
func (s *Supervisor) stir() { s.restUntil, s.electorate.valid = noTime, false }

func (s *Supervisor) decide() {
	s.orient()
	s.assess()
	s.releaseGuests()
	s.judge()
	s.agree()

	s.serveRequest()
	s.drive()
	if s.mayAct() {
		s.maybeBegin()
		s.maybeLiftLatePause()
		s.maybeLeaveDrainedHost()
		s.shieldReplicas()
		s.helpFence()
		s.repair()
	}
	s.guardCutOff()
	s.keepRecord()

	s.judgeLookups()
	s.announceChanges()
	s.gossip()
	s.judgeLoad()
	s.greet()
}

// Committed ends the commit in flight. On success, SetRecord has been given its result.
func (s *Supervisor) Committed(err error) {
	s.committing, s.restUntil = false, noTime
	confirmed := false
	for _, n := range s.nodes {
		if err == nil && n.session != 0 && n.proposedSession == n.session && n.confirmedSession != n.session {
			n.confirmedSession, confirmed = n.session, true
		}
	}
	if err != nil || s.committed == s.proposedOn && !confirmed {
		s.commitAfter = s.now.Add(commitRetry)
	}
	if err == nil {
		s.lookups.committed()
	}
}

// commit proposes a change, unless another is in flight. Decisions are taken again at each step,
// so one that had to wait is not lost.
func (s *Supervisor) commit(c Change) bool {
	if s.committing || !s.cluster.Majority || !s.cluster.Current || !s.reached(s.commitAfter) {
		return false
	}
	c.Group, c.By = s.name, s.id
	if s.committed != nil {
		c.Epoch, c.Revision = s.committed.Epoch, s.committed.Revision
	}
	for _, n := range s.nodes {
		n.proposedSession = n.session
	}
	s.committing, s.proposedOn, s.lookups.proposed = true, s.committed, s.now
	s.do(Commit{Change: c})
	return true
}

func (s *Supervisor) do(a Action) { s.actions = append(s.actions, a) }

// save says that the memory has changed: the record, a peer or a vote.
func (s *Supervisor) save() {
	s.stir()
	s.do(Save{})
}

func (s *Supervisor) explain(format string, args ...any) {
	s.do(Explain{Text: s.name + ": " + fmt.Sprintf(format, args...)})
}

// reached reports whether a deadline has come, and otherwise asks to be woken for it.
func (s *Supervisor) reached(deadline time.Time) bool {
	if !s.now.Before(deadline) {
		return true
	}
	s.wake = earliest(s.wake, deadline)
	return false
}

// lasted reports whether a state that began at since (zero if it does not hold) has lasted that long.
func (s *Supervisor) lasted(since time.Time, d time.Duration) bool {
	return !since.IsZero() && s.reached(since.Add(d))
}

// waited is lasted for a wait on a node, which starts again if this process stalls: the answer may
// be lying unread. If the process only lags, the wait is that much longer.
func (s *Supervisor) waited(since time.Time, d time.Duration) bool {
	start := latest(since, s.thawed)
	for _, l := range s.lags {
		d += min(l.gap, max(l.until.Sub(start), 0))
	}
	return !since.IsZero() && s.lasted(start, d)
}

// track keeps since at the time when a condition began to hold, and reports whether it changed.
func (s *Supervisor) track(since *time.Time, holds bool) bool {
	if holds == !since.IsZero() {
		return false
	}
	*since = time.Time{}
	if holds {
		*since = s.now
	}
	return true
}

// backoff is the pause after the last look at something awaited since then: short at first.
func backoff(since, last time.Time) time.Duration {
	return min(max(last.Sub(since)/4, 500*time.Microsecond), 100*time.Millisecond)
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

var noTime time.Time
