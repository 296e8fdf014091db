package failover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// choice is the next master. If source is another node, it has the best data and passes it on first.
type choice struct {
	source, target *node
	// wait says why the choice must not be acted on yet.
	wait string
}

// choose picks among the nodes that have been read. Waits for absent nodes count from since.
func (s *Supervisor) choose(op *Op, read func(*node) bool, since time.Time) choice {
	var fit []*node
	for _, n := range s.nodes {
		if n.belongs() && read(n) && s.unfit(op, n, read) == "" {
			fit = append(fit, n)
		}
	}
	if len(fit) == 0 {
		return choice{}
	}
	witnessed := s.witnessed(read)
	// A master that replays its own log has all that it acknowledged, which a replica may not.
	trustLog := !slices.ContainsFunc(fit, s.steady) || !witnessed ||
		(!s.safety().CrashFailover || s.allShort(fit)) && s.safety().ConfirmedReplicas == 0
	source := slices.MinFunc(fit, func(a, b *node) int {
		return cmp.Or(
			s.compareData(b, a, trustLog),
			first(s.announceable(op, a), s.announceable(op, b)),
			first(a.addr == op.Target, b.addr == op.Target),
			first(a == s.master(), b == s.master()),
			first(s.drained(b), s.drained(a)),
			preference(a, b),
			cmp.Compare(a.info.RunID, b.info.RunID),
		)
	})
	c := s.chooseTarget(op, source, fit, read)
	if c.target != nil && !op.Force {
		c.wait = s.reasonToWait(op, c, fit, read, witnessed, since)
	}
	return c
}

// allShort reports whether every candidate is known to lack some of the master's stream, which its files may hold.
func (s *Supervisor) allShort(fit []*node) bool {
	return !slices.ContainsFunc(fit, func(n *node) bool { return s.steady(n) && !s.chain.before(n.position, s.lastSeen) })
}

// chooseTarget finds the node that should end up with the source's data.
func (s *Supervisor) chooseTarget(op *Op, source *node, fit []*node, read func(*node) bool) choice {
	level := func(n *node) bool { return n == source || n.placed && source.placed && n.position == source.position }
	quick := func(n *node) bool { return level(n) || canContinue(n.info, source.info) }
	eligible := slices.DeleteFunc(slices.Clone(fit), func(n *node) bool {
		return !s.announceable(op, n) || n != source && n.standing != current && !s.forced(op, n)
	})
	if len(eligible) == 0 && source == s.master() {
		return choice{source: source, target: source}
	}
	if len(eligible) == 0 {
		// The data is on a node of priority 0. Any other can take it, by a full sync.
		eligible = slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool {
			return !n.belongs() || !read(n) || n.standing <= loading || n.denied&RightSlaveOf != 0 || !s.announceable(op, n)
		})
	}
	if len(eligible) == 0 {
		return choice{}
	}
	target := slices.MinFunc(eligible, func(a, b *node) int {
		return cmp.Or(
			first(a.addr == op.Target, b.addr == op.Target),
			first(a == s.master() && a == source, b == s.master() && b == source),
			first(quick(a), quick(b)),
			first(s.drained(b), s.drained(a)),
			preference(a, b),
			first(a == source, b == source),
			s.compareData(b, a, false),
		)
	})
	switch {
	case level(target), s.forced(op, target) && !quick(target):
		return choice{source: target, target: target}
	case op.Unsettled && s.announceable(op, source):
		// A relay has failed once already.
		return choice{source: source, target: source}
	}
	return choice{source: source, target: target}
}

// compareData orders two nodes by the worth of their data.
func (s *Supervisor) compareData(a, b *node, trustLog bool) int {
	key := func(n *node) []int {
		fromLog := n.standing == restored && n.info.AOF
		return []int{
			flag(trustLog && fromLog && n == s.master() && !s.overwritten), int(n.standing),
			flag(fromLog), flag(n.standing == restored && n == s.master()), flag(n.placed),
		}
	}
	return cmp.Or(slices.Compare(key(a), key(b)), a.position.compare(b.position), compareUnplaced(a, b))
}

// compareUnplaced orders two nodes that share an id which the chain never got.
func compareUnplaced(a, b *node) int {
	if a.placed || a.info.ReplID != b.info.ReplID {
		return 0
	}
	return cmp.Compare(a.info.Offset, b.info.Offset)
}

// preference orders equally fresh replicas. The others can sync from an older server, not from a newer.
func preference(a, b *node) int {
	return cmp.Or(cmp.Compare(a.info.Priority, b.info.Priority), slices.Compare(a.info.Version[:], b.info.Version[:]))
}

// first sorts what holds before what does not.
func first(a, b bool) int { return flag(b) - flag(a) }

func (s *Supervisor) forced(op *Op, n *node) bool { return op.Force && n.addr == op.Target }

// unfit says why a node that has been read cannot be the source of the group's data.
func (s *Supervisor) unfit(op *Op, n *node, read func(*node) bool) string {
	master := s.master()
	switch {
	case n.denied&RightSlaveOf != 0 && n != master:
		return "it denies SLAVEOF"
	case n.standing == unread, n.standing == loading:
		return n.why
	case n.standing >= restored, s.forced(op, n), op.Force && (n.standing != stranger || op.Target.IsZero()):
		return ""
	case n.standing != stranger && read(master) && master.standing > loading:
		// The master is here too, so nothing better can come back with it.
		return ""
	}
	return n.why
}

// announceable reports whether a node may be the master that clients are told of.
func (s *Supervisor) announceable(op *Op, n *node) bool {
	if n == s.master() {
		return op.needsMaster() || !s.intact()
	}
	return n.info.Priority != 0 && (!n.info.Master || !n.member.Barred)
}

// witnessed reports whether the nodes read must include a holder of every write that the stated
// number of replicas confirmed. A replica that restarted may have forgotten what it confirmed.
func (s *Supervisor) witnessed(read func(*node) bool) bool {
	confirmed, master := s.safety().ConfirmedReplicas, s.master()
	if confirmed == 0 || read(master) && s.steady(master) {
		return true
	}
	unknown := 0
	for n := range s.replicas {
		if !read(n) || n.standing != current || n.position.beyond > 0 || n.info.RunID != n.member.Synced {
			unknown++
		}
	}
	return unknown < confirmed
}

func (s *Supervisor) reasonToWait(op *Op, c choice, fit []*node, read func(*node) bool, witnessed bool, since time.Time) string {
	anySteady := slices.ContainsFunc(fit, s.steady)
	var unread []string
	for _, n := range s.nodes {
		switch {
		case !n.belongs() || read(n) && n.standing != loading || n.standing == stranger && s.inTouch(n):
		case !witnessed:
			unread = append(unread, n.addr.String())
		case anySteady && (n != s.master() || !op.masterDied() || !s.allShort(fit)) || n.lapsed():
		case n.standing == loading && s.inTouch(n) && !s.lasted(since, s.settings.FailoverTimeout):
			return fmt.Sprintf("no candidate is sure to have all the data, and %s is still loading", n.addr)
		case !s.lasted(since, s.settings.DownAfter):
			return fmt.Sprintf("no candidate is sure to have all the data, and %s may come back with more", n.addr)
		}
	}
	if len(unread) > 0 {
		return "confirmed writes may be only on the nodes that cannot be read: " + strings.Join(unread, ", ")
	}
	if n := c.source; n != s.master() && !n.placed && !s.listened(n) {
		return fmt.Sprintf("%s has data of unknown history, and may be another cluster's", n.addr)
	}
	return ""
}

// candidates lists each node's position, and why it won or lost.
func (s *Supervisor) candidates(op *Op, c choice, read func(*node) bool) []status.Candidate {
	var all []status.Candidate
	for _, n := range s.nodes {
		if !n.belongs() {
			continue
		}
		candidate := status.Candidate{Node: n.addr, Reason: s.describeCandidate(op, c, n, read), Source: n == c.source}
		if n.info != nil {
			candidate.ReplID, candidate.Offset, candidate.Priority = n.info.ReplID, n.info.Offset, n.info.Priority
		}
		all = append(all, candidate)
	}
	return all
}

func (s *Supervisor) describeCandidate(op *Op, c choice, n *node, read func(*node) bool) string {
	switch {
	case n == c.target && n == c.source:
		return "chosen: no node has better data"
	case n == c.target:
		return "chosen: it is preferred, and catches up from " + c.source.addr.String()
	case n == c.source:
		return "it has the best data, and passes it to " + c.target.addr.String()
	case !read(n) && s.inTouch(n) && n.why != "":
		return n.why
	case !read(n) && n.trouble == Unwell:
		return "it replies with an error" + parenthesised(n.detail)
	case !read(n):
		return "it cannot be reached" + parenthesised(cmp.Or(n.detail, n.result.Refusal))
	case s.unfit(op, n, read) != "":
		return s.unfit(op, n, read)
	case n == s.master() && !s.announceable(op, n):
		return "it is the master being replaced"
	case !s.announceable(op, n):
		return "its priority is 0"
	case s.drained(n):
		return "its host is drained"
	case n.standing != current || c.source == nil:
		return cmp.Or(n.why, "it cannot take over")
	case c.source.placed && n.position.era == c.source.position.era && n.position.offset < c.source.position.offset:
		return fmt.Sprintf("it is %d bytes behind", c.source.position.offset-n.position.offset)
	case s.compareData(n, c.source, true) < 0:
		return "its data is older"
	}
	return "it is as fresh, but comes later by priority, version or run id"
}

func describeRefusal(candidates []status.Candidate) string {
	return "no node is fit to be promoted: " + describeCandidates(candidates)
}

func describeCandidates(candidates []status.Candidate) string {
	reasons := make([]string, len(candidates))
	for i, c := range candidates {
		reasons[i] = fmt.Sprintf("%s: %s", c.Node, c.Reason)
	}
	return strings.Join(reasons, "; ")
}
