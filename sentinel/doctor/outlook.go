package doctor

import (
	"fmt"
	"slices"

	"github.com/picket-ha/picket/internal/status"
)

// Outlook says what a group can bear.
type Outlook struct {
	Group string `json:"group"`
	// CanFailOver means that a crash of the master would be failed over now. If not, Obstacle says why.
	CanFailOver bool   `json:"can_fail_over"`
	Obstacle    string `json:"obstacle,omitempty"`
	// NodeLosses is how many more nodes, the master among them, can go with a writable master left at the end.
	NodeLosses int `json:"node_losses"`
	// MonitorLosses is how many more monitors can go with a failover still possible.
	MonitorLosses int `json:"monitor_losses"`

	// severity and remedy go with the obstacle.
	severity Severity
	remedy   string
}

func outlookOf(s status.Sighting) Outlook {
	g := s.Group
	outlook := Outlook{Group: g.Name, CanFailOver: g.Ready, MonitorLosses: max(spareMonitors(s), 0)}
	if g.Ready {
		outlook.NodeLosses = promotable(g)
		if g.Master.Server.MinReplicas {
			// The last master takes no writes without a replica. INFO does not tell if it needs more than one.
			outlook.NodeLosses = max(outlook.NodeLosses-1, 0)
		}
	} else {
		outlook.severity, outlook.Obstacle, outlook.remedy = obstacle(s)
	}
	return outlook
}

// spareMonitors counts both ways, as a failover takes the group's watchers and a majority of all seats.
func spareMonitors(s status.Sighting) int {
	seats, alive := s.Monitor.Cluster.Seats, 0
	for _, seat := range seats {
		if seat.Alive {
			alive++
		}
	}
	return min(s.Group.Voters-s.Group.Needed, alive-(len(seats)/2+1))
}

func promotable(g *status.Group) (n int) {
	for _, replica := range g.Replicas {
		if replica.Promotable {
			n++
		}
	}
	return n
}

// obstacle names the first thing to put right in a group that is not ready.
func obstacle(s status.Sighting) (severity Severity, cause, remedy string) {
	g, name := s.Group, status.ShellWord(s.Group.Name)
	amongSentinels := slices.ContainsFunc(g.Peers, func(p status.Peer) bool { return p.Sentinel })
	switch {
	case spareMonitors(s) < 0 && amongSentinels:
		return Warning, "the real Sentinels decide, until Pickets are the majority", "replace the remaining Sentinels one at a time"
	case s.Monitor.Cluster.ID == "":
		return Fault, "the monitors have not formed a cluster", foundingRemedy(g)
	case spareMonitors(s) < 0 || !s.Monitor.Cluster.Majority:
		return Fault, "too few monitors can agree", "start the missing monitors, or lower the quorum"
	case g.Paused:
		return Warning, "the group is paused", "picket resume " + name
	case g.Deciding():
		return Warning, "a " + g.LastOperation().Kind + " is under way", "picket explain " + name
	case g.Master.Parked():
		return Fault, "the master is parked", "picket explain " + name
	case slices.ContainsFunc(g.Problems, func(p status.Problem) bool { return hidesMaster(p, g) }):
		return Fault, "the monitors cannot read the master", ""
	case !g.Master.Up():
		return Fault, "the master does not answer", "picket explain " + name
	case len(g.Replicas) == 0:
		return Fault, "there is no replica", fmt.Sprintf("start a server with --replicaof %s %d", g.Master.Addr.Host, g.Master.Addr.Port)
	case !slices.ContainsFunc(g.Replicas, func(n status.Node) bool { return n.Priority != 0 }):
		return Fault, "every replica has priority 0", "CONFIG SET replica-priority 100 on a replica"
	case promotable(g) == 0:
		return Fault, "no replica can be promoted", "bring a replica up and let it sync; picket status shows the state of each"
	}
	return Warning, "the monitors are still recording a change", "ask again in a few seconds"
}

func hidesMaster(p status.Problem, g *status.Group) bool {
	return p.Code == "blind" && p.Node == g.Master.Addr
}

// foundingRemedy tells monitors that have not met from those that have, and cannot link.
func foundingRemedy(g *status.Group) string {
	switch {
	case !g.Master.Up() && len(g.Peers) == 0:
		return "monitors meet through the master, so make that readable first"
	case slices.ContainsFunc(g.Peers, func(p status.Peer) bool { return !p.Connected }):
		return "start the other monitors; each must reach the others at the address that they announce, and have the same password"
	}
	return fmt.Sprintf("start at least %s for this group. If they run, delete any sentinel myid line that was copied between their configs, "+
		"and their state directories", count(g.Quorum, "monitor"))
}
