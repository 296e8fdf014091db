package failover

import (
	"fmt"

	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/status"
)

func (s *Supervisor) problems() (all []status.Problem) {
	add := func(code string, node Addr, detail, remedy string) {
		all = append(all, status.Problem{Code: code, Node: node, Detail: detail, Remedy: remedy})
	}
	master := s.master()
	if s.own.verdict != Up {
		add("master-down", master.addr, fmt.Sprintf("the master is %s%s", s.own.verdict, parenthesised(master.detail)), "")
	}
	if s.own.verdict == Parked {
		add("parked", master.addr, "the master is parked and takes no writes",
			"restore a majority of the monitors, or send it SLAVEOF NO ONE if no other node has been promoted")
	}
	if s.paused() {
		add("paused", Addr{}, "promotion, fencing and repair are paused", "picket resume "+status.ShellWord(glob.Quote(s.name)))
	}
	if s.drained(master) {
		add("drained-master", master.addr, "the master is on a drained host"+parenthesised(s.maintenance.obstacle), "")
	}
	if obstacle := s.knownObstacle(); obstacle != "" {
		add("failover-blocked", Addr{}, obstacle,
			fmt.Sprintf("bring the missing node back, or accept the loss with SENTINEL FAILOVER %s FORCE", s.name))
	}
	if !s.canAgree() && !s.amongSentinels() {
		add("no-majority", Addr{}, fmt.Sprintf("a failover needs a majority of all seats and %d of the group's monitors, and has %d", s.needed(), s.countVoters()),
			"start the missing monitors; if they are gone for good, run picket forget or picket recover")
	}
	if len(s.peers) >= maxPeers {
		add("too-many-peers", Addr{}, fmt.Sprintf("%d other supervisors are known, and no more are taken in", maxPeers),
			"drop the dead ones with picket forget or SENTINEL RESET "+s.name)
	}
	if s.detached && s.committed.Exists() {
		add("other-master", s.wanted, "the cluster's master for this group is "+s.committed.Master.String(),
			"send the same SENTINEL REMOVE and MONITOR to a majority of the monitors")
	}
	for _, n := range s.nodes {
		if n.belongs() {
			s.nodeProblems(n, func(code, detail, remedy string) { add(code, n.addr, detail, remedy) })
		}
	}
	return all
}

// knownObstacle is why the master is not being replaced, as far as this monitor or the record knows.
func (s *Supervisor) knownObstacle() string {
	if s.obstacle == "" && !s.agreement.since.IsZero() && s.record.refused() {
		return s.record.lastOperation().Reason
	}
	return s.obstacle
}

func (s *Supervisor) nodeProblems(n *node, add func(code, detail, remedy string)) {
	switch {
	case n.trouble == Blind:
		add("blind", "this monitor cannot judge it: "+n.detail, "check auth-user, auth-pass, the server's ACL, certificates and DNS")
	case n != s.master() && s.down(n) && n.trouble == Unwell:
		add("node-down", "it replies with an error"+parenthesised(n.detail), "see its log")
	case n != s.master() && s.down(n):
		add("node-down", "it does not answer"+parenthesised(n.detail), "start it, or drop it with picket forget "+n.addr.String())
	case n.standing == stranger:
		add("stranger", n.why+", so it is left alone",
			fmt.Sprintf("picket adopt %s %s makes it a replica and discards its data; picket forget %[2]s drops it", status.ShellWord(s.name), n.addr))
	case n != s.master() && s.unreadable(n) != "":
		add("unfit", s.unreadable(n), "if it does not sync, check its masterauth and its log")
	}
	if n.unresolved != "" && n.ip != "" {
		add("unresolved", "it is watched at its last address, "+n.ip+": "+n.unresolved, "check DNS")
	}
	missing := func(right Rights, command, effect string) {
		code := "missing-right"
		if right == RightSlaveOf {
			code = "no-slaveof"
		}
		if n.denied&right != 0 {
			add(code, fmt.Sprintf("it denies %s, so %s", command, effect),
				"grant it in the server's ACL, or give its new name with sentinel rename-command")
		}
	}
	missing(RightSlaveOf, "SLAVEOF", "it cannot be promoted, fenced or repointed")
	missing(RightKill, "CLIENT KILL", "its clients and outdated monitors are not disconnected when its role changes")
	missing(RightRewrite, "CONFIG REWRITE", "it restarts in the role that its file gives it")
	missing(RightSubscribe, "SUBSCRIBE", "no other monitor is discovered through it, and its crash is noticed late")
	if n == s.master() && n.info != nil && s.needsPause() {
		missing(RightPause, "CLIENT PAUSE", "a switchover is refused")
	}
}
