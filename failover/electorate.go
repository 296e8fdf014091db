package failover

import (
	"cmp"
	"slices"
	"time"
)

// electorate is who decides on a group. It is worked out once for each change to the cluster, the
// record or a report, since every step consults it many times.
type electorate struct {
	valid bool
	// watchers are the seated monitors that watch the group, dead or alive.
	watchers []string
	// present are the watchers that can take part now, this monitor included if it is one.
	present []voter
	// majority is more than half of the group's supervisors. Real Sentinels count, so that they and
	// Picket's monitors can never each have one.
	majority int
	// safety has the strictest value of each setting. A dead watcher's last report still counts.
	safety Safety
}

type voter struct {
	id     string
	report *Report
}

func (s *Supervisor) electors() *electorate {
	e := &s.electorate
	if e.valid {
		return e
	}
	*e = electorate{valid: true, watchers: e.watchers[:0], present: e.present[:0], safety: s.settings.Safety}
	for _, id := range s.cluster.Seats {
		if !s.committed.Exists() || !slices.Contains(s.committed.Watchers, id) {
			continue
		}
		e.watchers = append(e.watchers, id)
		if id == s.id {
			e.present = append(e.present, voter{id, &s.own.report})
		} else if report, known := s.reports[id]; known {
			e.safety.CrashFailover = e.safety.CrashFailover && report.CrashFailover
			e.safety.Fencing = e.safety.Fencing || report.Fencing
			e.safety.ConfirmedReplicas = max(e.safety.ConfirmedReplicas, report.ConfirmedReplicas)
			if peer := s.cluster.Peers[id]; peer.Alive && !peer.Sentinel {
				e.present = append(e.present, voter{id, &report})
			}
		}
	}
	total := len(e.watchers)
	for _, p := range s.peers {
		peer := s.cluster.Peers[p.id]
		total += flag(!slices.Contains(e.watchers, p.id) && (peer.Sentinel || peer.Alive))
	}
	e.majority = total/2 + 1
	return e
}

// voters yields the watchers that take part now, with their reports.
func (s *Supervisor) voters(yield func(string, *Report) bool) {
	for _, v := range s.electors().present {
		if !v.report.Aside && !yield(v.id, v.report) {
			return
		}
	}
}

func (s *Supervisor) safety() Safety { return s.electors().safety }

func (s *Supervisor) watches(id string) bool { return slices.Contains(s.electors().watchers, id) }

// needed is how many verdicts make a master objectively down.
func (s *Supervisor) needed() int {
	quorum := s.settings.Quorum
	for _, report := range s.voters {
		quorum = max(quorum, report.Quorum)
	}
	return max(quorum, s.electors().majority)
}

func (s *Supervisor) countVoters() (count int) {
	for range s.voters {
		count++
	}
	return count
}

// aside reports whether this monitor keeps out of its cluster's decisions on the group.
func (s *Supervisor) aside() bool { return s.record != s.committed || s.awaitingSentinel() }

// mayAct reports whether this monitor may change the group's nodes and record.
func (s *Supervisor) mayAct() bool {
	return s.cluster.Majority && s.cluster.Current && !s.aside() && s.watches(s.id) && s.countVoters() >= s.electors().majority
}

// canAgree reports whether enough monitors are here to find the master down.
func (s *Supervisor) canAgree() bool { return s.mayAct() && s.countVoters() >= s.needed() }

// turn is how many voters are better placed to act than this monitor: those that reach more nodes,
// then the Raft leader, whose commits are quickest. It only spreads the work; commits decide.
func (s *Supervisor) turn(needsMaster bool) (ahead int) {
	rank := func(id string, report *Report) [4]int {
		return [4]int{
			flag(needsMaster && report.InTouch),
			flag(s.record.repointing() && id == s.record.Op.Driver),
			report.Reach,
			flag(id == s.cluster.Leader),
		}
	}
	own := rank(s.id, &s.own.report)
	for id, report := range s.voters {
		if other := rank(id, report); cmp.Or(slices.Compare(other[:], own[:]), cmp.Compare(s.id, id)) > 0 {
			ahead++
		}
	}
	return ahead
}

// myTurn reports whether the better placed monitors have had their time for a job due since then.
func (s *Supervisor) myTurn(since time.Time, needsMaster bool) bool {
	length := turnTime
	if s.load.Storm {
		length = stormTurnTime
	}
	return !since.IsZero() && s.lasted(since, time.Duration(s.turn(needsMaster))*length)
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}
