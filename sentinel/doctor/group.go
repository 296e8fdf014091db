package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// minBacklogTime is the shortest break in a link that a replica should get over without a full sync.
const minBacklogTime = 5 * time.Second

func (f *findings) checkGroup(sightings []status.Sighting, outlook Outlook) {
	best := sightings[0]
	unlinked := f.checkMasterAuth(best.Group)
	for _, s := range sightings {
		for _, problem := range s.Group.Problems {
			// Where a more exact finding follows, the general one would only give the wrong remedy.
			if covered := problem.Code == "unfit" && slices.Contains(unlinked, problem.Node) || problem.Code == "master-down" &&
				slices.ContainsFunc(s.Group.Problems, func(p status.Problem) bool { return p.Code == "parked" }); !covered {
				f.add(severityOf(problem), withRemedy(problem, s), s.Monitor)
			}
		}
	}
	f.checkOutlook(best.Group, outlook)
	f.checkAgreement(sightings)
	f.checkSettings(best)
	f.checkBacklog(best.Group)
	f.checkFence(best)
	f.checkVersions(best.Group)
}

// severityOf weighs a problem that a monitor reported itself.
func severityOf(problem status.Problem) Severity {
	switch problem.Code {
	case "master-down", "parked", "failover-blocked", "no-majority", "other-master", "blind", "not-saved", "no-slaveof":
		return Fault
	}
	return Warning
}

func withRemedy(problem status.Problem, s status.Sighting) status.Problem {
	switch g := s.Group; problem.Code {
	case "no-majority":
		if s.Monitor.Cluster.ID == "" {
			problem.Detail, problem.Remedy = "this monitor has joined no cluster yet", foundingRemedy(g)
		}
	case "master-down":
		problem.Remedy = cmp.Or(problem.Remedy, "start it; picket explain "+status.ShellWord(g.Name)+" shows what the monitors did")
	case "drained-master":
		problem.Remedy = cmp.Or(problem.Remedy, "give the group a replica on another host, or picket undrain "+status.ShellWord(problem.Node.Host))
	case "parked":
		problem.Remedy += fmt.Sprintf(": redis-cli -h %s -p %d SLAVEOF NO ONE", status.ShellWord(problem.Node.Host), problem.Node.Port)
	}
	return problem
}

// checkOutlook speaks up unless a problem that a monitor reported already says the same.
func (f *findings) checkOutlook(g *status.Group, outlook Outlook) {
	explained := f.has(func(found Finding) bool {
		return slices.Contains([]string{"master-down", "parked", "paused", "no-majority"}, found.Code) || hidesMaster(found.Problem, g)
	})
	switch {
	case !outlook.CanFailOver && !explained:
		f.add(outlook.severity, status.Problem{
			Code: "not-ready", Detail: "a failover would not succeed now: " + outlook.Obstacle, Remedy: outlook.remedy,
		}, nil)
	case outlook.CanFailOver && outlook.MonitorLosses == 0:
		f.add(Warning, status.Problem{
			Code: "no-spare-monitor", Detail: "one more lost monitor would stop failovers",
			Remedy: "run at least three monitors, with a quorum below their number",
		}, nil)
	}
}

// checkMasterAuth goes by signs, since INFO does not say why a link is down. It returns the replicas that show them.
func (f *findings) checkMasterAuth(g *status.Group) (unlinked []status.Addr) {
	if !g.Master.Up() || g.Master.Role != "master" || g.Master.Server.AuthErrors == 0 {
		return nil
	}
	// A replica that is refused asks again at once, and says that it syncs each time. Only the master can tell.
	waiting := g.Master.Server.Feeding
	for _, r := range g.Replicas {
		if r.Up() && r.LinkUp && r.Follows.Port == g.Master.Addr.Port {
			waiting--
		}
	}
	for _, r := range g.Replicas {
		syncing := r.Server.Syncing && waiting > 0
		// A negative time means that it has never been linked.
		lasting := r.LinkDownTime < 0 || r.LinkDownTime > 2*time.Second
		if r.Up() && r.Role != "master" && r.Follows.Port == g.Master.Addr.Port && !r.LinkUp && !syncing && lasting {
			unlinked = append(unlinked, r.Addr)
			f.add(Fault, status.Problem{
				Code: "masterauth", Node: r.Addr,
				Detail: "it is not linked to the master, which has been refusing logins: its masterauth is probably missing or wrong",
				Remedy: "set masterauth (and masteruser, with ACLs) on every node, the master included",
			}, nil)
		}
	}
	return unlinked
}

// checkAgreement ignores a lower epoch: the views were not taken at one instant.
func (f *findings) checkAgreement(sightings []status.Sighting) {
	best := sightings[0]
	for _, s := range sightings[1:] {
		if s.Group.Current && s.Group.Epoch == best.Group.Epoch && s.Group.Master.Addr != best.Group.Master.Addr &&
			(s.Group.Master.RunID == "" || s.Group.Master.RunID != best.Group.Master.RunID) {
			f.add(Fault, status.Problem{
				Code: "masters-differ", Node: s.Group.Master.Addr,
				Detail: fmt.Sprintf("%s names it as the master, and %s names %s", s.Monitor.Name(), best.Monitor.Name(), best.Group.Master.Addr),
				Remedy: "remove the group from the monitor that is wrong, and add it again with the right master",
			}, nil)
		}
	}
}

func (f *findings) checkSettings(s status.Sighting) {
	g := s.Group
	own := status.PeerSettings{Quorum: g.Quorum, DownAfter: g.DownAfter, Safety: g.Safety}
	if !slices.ContainsFunc(g.Peers, func(p status.Peer) bool { return p.Settings != nil && *p.Settings != own }) {
		return
	}
	for i, setting := range settingsOf(own) {
		holders := map[string][]string{setting.value: {s.Monitor.Name()}}
		for _, p := range g.Peers {
			if p.Settings != nil {
				value := settingsOf(*p.Settings)[i].value
				holders[value] = append(holders[value], p.Addr.String())
			}
		}
		if len(holders) > 1 {
			f.add(Warning, status.Problem{
				Code: "settings-differ", Detail: setting.name + " is " + spread(holders),
				Remedy: fmt.Sprintf("picket group set %s %s VALUE", status.ShellWord(g.Name), setting.name),
			}, nil)
		}
	}
}

type setting struct{ name, value string }

func settingsOf(s status.PeerSettings) []setting {
	yesNo := map[bool]string{true: "yes", false: "no"}
	return []setting{
		{"quorum", fmt.Sprint(s.Quorum)},
		{"down-after-milliseconds", fmt.Sprint(s.DownAfter.Milliseconds())},
		{"picket-crash-failover", yesNo[s.CrashFailover]},
		{"picket-fencing", yesNo[s.Fencing]},
		{"picket-confirmed-replicas", fmt.Sprint(s.ConfirmedReplicas)},
	}
}

// spread says who has which value: "1 on a, b; 2 on c".
func spread(holders map[string][]string) string {
	var parts []string
	for _, value := range slices.Sorted(maps.Keys(holders)) {
		parts = append(parts, value+" on "+strings.Join(slices.Sorted(slices.Values(holders[value])), ", "))
	}
	return strings.Join(parts, "; ")
}

// checkBacklog looks at every node, as each may be the next master.
func (f *findings) checkBacklog(g *status.Group) {
	span := max(g.DownAfter, minBacklogTime)
	needed := int64(float64(g.WriteRate) * span.Seconds())
	var small []string
	smallest := needed
	for _, n := range g.Nodes() {
		if n.Server.Backlog > 0 && n.Server.Backlog < needed {
			small, smallest = append(small, n.Addr.String()), min(smallest, n.Server.Backlog)
		}
	}
	if len(small) == 0 {
		return
	}
	lasts := time.Duration(float64(smallest) / float64(g.WriteRate) * float64(time.Second))
	f.add(Warning, status.Problem{
		Code: "small-backlog",
		Detail: fmt.Sprintf("at %d kB/s of writes the backlog lasts %s on %s, so a replica that is away for longer needs a full sync",
			g.WriteRate/1000, lasts.Round(time.Millisecond), strings.Join(small, ", ")),
		Remedy: fmt.Sprintf("set repl-backlog-size to %dmb on every node, which covers %s", 1<<bits.Len64(uint64(needed>>20)), span),
	}, nil)
}

// checkFence asks what would stop the master from taking writes if its host were cut off.
func (f *findings) checkFence(s status.Sighting) {
	g := s.Group
	if !g.Master.Up() || g.Master.InfoAt.IsZero() || g.Master.Server.MinReplicas || len(g.Replicas) == 0 {
		return
	}
	host := hostOf(g.Master.Addr)
	beside := hostOf(s.Monitor.Inspection.Addr) == host ||
		slices.ContainsFunc(g.Peers, func(p status.Peer) bool { return !p.Sentinel && p.Up() && hostOf(p.Addr) == host })
	cause, remedy := "no monitor runs on the master's host", "run a monitor on each node's host"
	if beside && g.Safety.Fencing {
		return
	} else if beside {
		cause, remedy = "picket-fencing is off", "turn it on"
	}
	f.add(Warning, status.Problem{
		Code: "unfenced-master", Node: g.Master.Addr,
		Detail: cause + " and min-replicas-to-write is not set: cut off, the master would go on taking writes that are then lost",
		Remedy: remedy + ", or set min-replicas-to-write 1 on every node",
	}, nil)
}

// checkVersions warns of releases only, as a patch never changes the format of a full sync.
func (f *findings) checkVersions(g *status.Group) {
	holders := map[string][]string{}
	for _, n := range g.Nodes() {
		if dot := strings.LastIndexByte(n.Server.Version, '.'); dot > 0 {
			holders[n.Server.Version[:dot]] = append(holders[n.Server.Version[:dot]], n.Addr.String())
		}
	}
	if len(holders) > 1 {
		f.add(Warning, status.Problem{
			Code: "server-versions-differ", Detail: "an older server may be unable to sync from a newer one: " + spread(holders),
			Remedy: "finish the upgrade, replicas first",
		}, nil)
	}
}
