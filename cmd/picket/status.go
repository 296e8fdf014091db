package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/doctor"
)

// detailedGroups is how many groups are shown node by node. With more, each gets one line.
const detailedGroups = 8

func newStatusCommand() *cobra.Command {
	return talking(&cobra.Command{
		Use:     "status [GLOB]",
		Short:   "Show monitors, groups, nodes, lag and problems",
		Long:    "Status asks every monitor, and shows each group as the best informed one sees it.",
		Example: "  picket status\n  picket status 'cache-*' --monitor 192.0.2.7:26379\n  picket status --json | jq -r '.groups[].master.addr'",
		Args:    cobra.MaximumNArgs(1),
	}, showStatus)
}

// overview is the cluster as a whole.
type overview struct {
	Cluster  status.Cluster   `json:"cluster"`
	Monitors []monitorSummary `json:"monitors"`
	Groups   []*status.Group  `json:"groups"`
	Findings []doctor.Finding `json:"findings"`
}

type monitorSummary struct {
	ID   string      `json:"id,omitempty"`
	Addr status.Addr `json:"addr"`
	// State is "leader", "follower", "no seat", "no majority", or why it gave no status.
	State   string `json:"state"`
	Answers bool   `json:"answers"`
	Version string `json:"version,omitempty"`
}

func showStatus(c call) error {
	survey, err := c.prompt()
	if err != nil {
		return err
	}
	defer survey.Close()
	report, err := c.examine(survey)
	if err != nil {
		return err
	}
	all := overview{Cluster: survey.Best().Status.Cluster, Findings: report.Findings}
	all.Groups, _ = c.matching(survey.Groups())
	for _, m := range survey.Members {
		all.Monitors = append(all.Monitors, monitorSummary{m.ID, m.Addr, monitorState(m), m.Err == nil, m.Status.Inspection.Version})
	}
	if c.asJSON {
		return c.json(all)
	}
	printMonitors(c.printer, all)
	printGroups(c.printer, all.Groups, report.Groups)
	if printFindings(c.printer, all.Findings, false); len(all.Findings) > 0 {
		c.line("Run picket doctor for the remedies.")
	}
	return nil
}

// matching returns the groups that the first argument names or matches; all if there is none.
func (c call) matching(groups []*status.Group) ([]*status.Group, error) {
	if len(c.args) == 0 {
		return groups, nil
	}
	pattern := c.args[0]
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *status.Group) bool { return !matches(pattern, g.Name) })
	if len(groups) == 0 {
		return nil, noMatch(pattern)
	}
	return groups, nil
}

func matches(pattern, name string) bool { return pattern == name || glob.Match(pattern, name) }

func monitorState(m *client.Member) string {
	switch cluster := m.Status.Cluster; {
	case m.Err != nil:
		return causeAt(m, m.Err)
	case cluster.ID == "":
		return "no seat"
	case !cluster.Majority:
		return "no majority"
	case cluster.Leader == m.ID:
		return "leader"
	}
	return "follower"
}

func printMonitors(p printer, all overview) {
	t := p.table("", "MONITOR", "ID", "STATE")
	for _, m := range all.Monitors {
		state := bad(m.State)
		if m.State == "leader" || m.State == "follower" {
			state = good(m.State)
		}
		t.row(m.Addr, cmp.Or(m.ID, "-"), state)
	}
	var sentinels []status.Addr
	for _, g := range all.Groups {
		for _, peer := range g.Peers {
			if peer.Sentinel && !slices.Contains(sentinels, peer.Addr) {
				sentinels = append(sentinels, peer.Addr)
				t.row(peer.Addr, peer.ID, "Sentinel, "+linkState(peer.Link).text)
			}
		}
	}
	t.flush()
}

// printGroups takes the outlooks in the order of the groups.
func printGroups(p printer, groups []*status.Group, outlooks []doctor.Outlook) {
	if len(groups) == 0 {
		p.line("\nNo group is watched.")
	}
	if len(groups) <= detailedGroups {
		for i, g := range groups {
			printGroup(p, g, outlooks[i])
		}
		return
	}
	p.line("")
	t := p.table("", "GROUP", "MASTER", "EPOCH", "REPLICAS", "LAG", "STATE")
	for i, g := range groups {
		linked, worst := 0, int64(-1)
		for _, r := range g.Replicas {
			if worst = max(worst, r.Lag); r.Up() && r.LinkUp && r.Lag >= 0 {
				linked++
			}
		}
		t.row(g.Name, g.Master.Addr, g.Epoch, fmt.Sprintf("%d/%d", linked, len(g.Replicas)), lag(worst), groupState(g, outlooks[i]))
	}
	t.flush()
}

func printGroup(p printer, g *status.Group, outlook doctor.Outlook) {
	p.line("\nGroup %s: %s (epoch %d, quorum %d, down-after %s)", strong(g.Name), groupState(g, outlook), g.Epoch, g.Quorum, g.DownAfter)
	t := p.table("  ", "NODE", "ROLE", "OFFSET", "LAG", "PRIORITY", "VERSION", "STATE")
	t.row(g.Master.Addr, "master", g.Master.Offset, "-", "-", cmp.Or(g.Master.Server.Version, "-"), nodeState(g, g.Master))
	for _, r := range g.Replicas {
		t.row(r.Addr, "replica", r.Offset, lag(r.Lag), r.Priority, cmp.Or(r.Server.Version, "-"), nodeState(g, r))
	}
	t.flush()
	if len(g.Drained) > 0 {
		p.line("  Drained: %s", strings.Join(g.Drained, ", "))
	}
	if len(g.History) > 0 {
		op := newOperation(g.Name, g.LastOperation())
		p.line("  Last %s: %s, %s to %s (%s), %s", op.Kind, clock(op.Began()), op.From, addrOrDash(op.To), op.Cause, op.outcome())
	}
}

func groupState(g *status.Group, outlook doctor.Outlook) tinted {
	switch {
	case g.Paused && !g.PausedUntil.IsZero():
		return uneasy("paused until " + clock(g.PausedUntil))
	case g.Paused:
		return uneasy("paused")
	case outlook.CanFailOver:
		return good("ready to fail over")
	}
	return bad("NOT ready, as " + outlook.Obstacle)
}

func linkState(l status.Link) tinted {
	switch {
	case !l.DownSince.IsZero():
		return bad("down since " + clock(l.DownSince))
	case !l.Connected:
		return bad("not connected")
	}
	return good("up")
}

func nodeState(g *status.Group, n status.Node) tinted {
	isMaster := n.Addr == g.Master.Addr
	switch {
	case !n.Connected || n.InfoAt.IsZero():
		return linkState(n.Link)
	case n.Parked():
		return bad("parked")
	case n.Unfit != "":
		return bad(n.Unfit)
	case !n.Up(), isMaster && n.Role == "master":
		return linkState(n.Link)
	case n.Role == "master":
		return bad("acts as a master")
	case !n.LinkUp:
		return bad("its link to " + n.Follows.String() + " is down")
	case n.Follows != g.Master.Addr:
		return uneasy("follows " + n.Follows.String())
	}
	return good("up")
}

func lag(bytes int64) string {
	if bytes < 0 {
		return "-"
	}
	return fmt.Sprintf("%d B", bytes)
}
