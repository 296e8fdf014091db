package quorum

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/picket-ha/picket/quorum/seat"
)

const (
	// settleTime lets a burst of introductions finish before anything is concluded from them.
	settleTime = 40 * time.Millisecond
	// gatherTime is how long a founder that has enough applicants waits for the rest.
	gatherTime = 100 * time.Millisecond
	// gatherLimit is how long it waits for enough.
	gatherLimit = 5 * time.Second
	// remnantAfter is how long a seat is without a majority before it may join another cluster.
	remnantAfter = 500 * time.Millisecond
)

type action int

const (
	stay    action = iota
	suspend        // stop Raft on a failed store
	resume         // try the store again
	gather         // announce a new cluster, for others to apply to
	found          // start it
	apply          // for a seat
	leave
	reseat
	advance // to a later format
)

// A step is the one thing that this monitor does next about its membership.
type step struct {
	action  action
	reason  string
	cluster string   // apply
	format  int      // apply, advance
	seats   []string // found
	changes []change // reseat
}

type change struct {
	seat.Change
	seat string
}

func (f *facts) decide() step {
	switch {
	case f.failure != nil:
		return step{action: suspend}
	case f.yielding():
		return step{action: leave, reason: "it has given way to another cluster, by a merge or by picket recover"}
	case !f.reached(f.retryAt):
		return step{}
	case f.stuck:
		return step{action: resume}
	case f.self.Founding:
		return f.decideAsFounder()
	case f.self.Cluster == "":
		return f.decideAsNewcomer()
	}
	if reason := f.reasonToLeave(); reason != "" {
		return step{action: leave, reason: reason}
	}
	if f.leads() && f.self.Current {
		return f.decideAsLeader()
	}
	return step{}
}

func (f *facts) decideAsNewcomer() step {
	if host, ok := f.bestHost(); ok {
		// One that shows no kinship may be another deployment's: hear the other peers first.
		if f.kinship(host) == 0 && f.anyUnknown() {
			return step{}
		}
		return step{action: apply, cluster: f.live[host].Cluster, format: f.live[host].Format}
	}
	// Lower ids go first, so that monitors that start together have one founder.
	turn := 1
	for id := range f.live {
		if id < f.id {
			turn++
		}
	}
	if !f.mayFound(func(s status) bool { return !s.Seated && !s.Stuck }) ||
		!f.reached(f.unsettledAt.Add(time.Duration(turn)*settleTime)) {
		return step{}
	}
	return step{action: gather}
}

// hosts reports whether a peer's cluster can give this monitor a seat.
func (f *facts) hosts(s status) bool {
	return (s.Founding || s.Seated && s.Majority) && !f.lost(s.Cluster) && f.tuning.formats.Has(s.Format)
}

// bestHost picks the peer whose cluster a newcomer applies to.
func (f *facts) bestHost() (id string, ok bool) {
	hosts := slices.DeleteFunc(slices.Collect(maps.Keys(f.live)), func(id string) bool { return !f.hosts(f.live[id]) })
	if len(hosts) == 0 {
		return "", false
	}
	return slices.MinFunc(hosts, func(a, b string) int {
		return cmp.Or(cmp.Compare(f.kinship(b), f.kinship(a)), cmp.Compare(f.live[a].Cluster, f.live[b].Cluster))
	}), true
}

// kinship ranks the evidence that a peer belongs to the same deployment.
func (f *facts) kinship(id string) int {
	for _, h := range f.live[id].Seats {
		if h.ID == f.id {
			return 2
		}
	}
	if f.sharesSubject(id) {
		return 1
	}
	return 0
}

// decideAsFounder starts the cluster once enough peers have applied to it. Each applies
// to one cluster at a time, so two founders cannot both count the same monitor.
func (f *facts) decideAsFounder() step {
	if f.anyLive(func(_ string, s status) bool { return f.hosts(s) && (s.Seated || s.Cluster < f.self.Cluster) }) {
		return step{action: leave, reason: "another monitor founded one first"}
	}
	applied := func(s status) bool { return f.fellow(s) && s.Running }
	if !f.mayFound(applied) {
		preparing := f.anyLive(func(_ string, s status) bool { return f.fellow(s) && !s.Running && !s.Stuck })
		if !preparing && f.reached(f.founding.Add(gatherLimit)) {
			return step{action: leave, reason: "too few monitors applied"}
		}
		return step{}
	}
	seats := []string{f.self.Seat}
	for _, s := range f.live {
		if applied(s) {
			seats = append(seats, s.Seat)
		}
	}
	if len(seats) <= len(f.live) && !f.reached(f.founding.Add(gatherTime)) {
		return step{}
	}
	return step{action: found, seats: seats}
}

// mayFound reports whether, for some stake, this monitor and the willing peers are enough.
func (f *facts) mayFound(willing func(status) bool) bool {
	// A peer's cluster that has no majority may regain it, so only a renewal overrides it.
	blocked := f.anyLive(func(_ string, s status) bool { return s.Seated && !f.lost(s.Cluster) })
	for name, stake := range f.stakes {
		renewed := f.renewedByQuorum(name)
		if blocked && !renewed {
			continue
		}
		known, founders := 1, 1
		for _, id := range stake.Supervisors {
			s, alive := f.live[id]
			if alive && willing(s) {
				founders++
			} else if p := f.peers[id]; id == f.id || renewed && !p.Sentinel && p.State != Denied && (!alive || s.Seated) {
				continue // a renewal writes off the dead and the old cluster
			}
			known++
		}
		if known == 1 {
			if stake.Quorum <= 1 && f.reached(f.firstStake.Add(f.tuning.listenFor)) {
				return true
			}
		} else if founders >= min(stake.Quorum, known) && 2*founders > known {
			return true
		}
	}
	return false
}

// renewedByQuorum reports whether an operator has told a quorum of leaderless monitors to start afresh.
func (f *facts) renewedByQuorum(name string) bool {
	if !f.renewed[name] {
		return false
	}
	renewers := 1
	for id, s := range f.live {
		if theirs, _ := f.peerStake(id, name); theirs.Renewed && (!s.Seated || !s.Majority) {
			renewers++
		}
	}
	return renewers >= f.stakes[name].Quorum
}

// losesMerge reports whether this monitor has just learned that its cluster must give
// way. Ids begin with the founding time and never change, so both sides agree on who does.
func (f *facts) losesMerge() bool {
	return f.self.Running && !f.yielding() && f.anyLive(func(id string, s status) bool {
		return slices.Contains(s.Yielded, f.self.Cluster) ||
			f.self.Seated && s.Seated && f.hosts(s) && s.Cluster < f.self.Cluster && f.sharesSubject(id)
	})
}

func (f *facts) yielding() bool { return slices.Contains(f.yielded, f.self.Cluster) }

// lost reports whether a cluster is known to have given way to another.
func (f *facts) lost(cluster string) bool {
	return slices.Contains(f.yielded, cluster) ||
		f.anyLive(func(_ string, s status) bool { return slices.Contains(s.Yielded, cluster) })
}

// reasonToLeave returns why this monitor's seat, or its application for one, is of no more use.
func (f *facts) reasonToLeave() string {
	if f.anyLive(func(id string, s status) bool { return s.Seat == f.self.Seat && id < f.id }) {
		return "another monitor runs on a copy of its store"
	}
	if f.self.Majority || f.anyUnknown() || f.anyLive(func(_ string, s status) bool { return f.fellow(s) && f.hosts(s) }) {
		return ""
	}
	if !f.self.Seated {
		// A founder's first entry may be on its way, and its peers may already count on this vote.
		if f.anyLive(func(_ string, s status) bool { _, listed := s.Seats[f.self.Seat]; return listed && s.Seated }) &&
			!f.reached(f.majorityAt.Add(gatherLimit)) {
			return ""
		}
		if f.hostMayReturn() {
			return ""
		}
		return "it cannot give this monitor a seat"
	}
	if count(f.raft.Voters, func(seat string) bool { return f.heirOf(seat) == "" }) < f.needed() {
		return "so many of its monitors lost their stores that it can never have a majority again"
	}
	for name := range f.renewed {
		if f.renewedByQuorum(name) {
			return "a quorum of its monitors were told to monitor a group afresh while it had no majority"
		}
	}
	if f.anyLive(func(id string, s status) bool { return s.Seated && f.hosts(s) && f.succeeds(id) }) &&
		f.reached(f.majorityAt.Add(remnantAfter)) {
		return "it has no majority, and its peers have a working cluster"
	}
	return ""
}

// hostMayReturn reports whether a peer that offered a seat has only just fallen silent, as a starved one does.
func (f *facts) hostMayReturn() bool {
	for _, p := range f.peers {
		if p.State == Silent && f.fellow(p.Status) && f.hosts(p.Status) && !f.reached(p.Since.Add(gatherLimit)) {
			return true
		}
	}
	return false
}

// succeeds reports whether a peer in another cluster belongs to this monitor's deployment:
// it had a seat here, or it supervises one of the same groups and on no other master.
func (f *facts) succeeds(id string) bool {
	if f.sharesSubject(id) || slices.ContainsFunc(f.raft.Voters, func(seat string) bool { return f.heirOf(seat) == id }) {
		return true
	}
	related := false
	for name, own := range f.stakes {
		theirs, held := f.peerStake(id, name)
		if own.Subject != "" && theirs.Subject != "" {
			return false
		}
		related = related || held && slices.Contains(own.Supervisors, id)
	}
	return related
}
