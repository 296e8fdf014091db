package web

import (
	"net/http"
	"slices"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/doctor"
)

// The overview shows only so many of each. A group's own page shows all of its own.
const (
	maxFindings = 50
	maxRecent   = 8
)

// page is what the dashboard shows at one time: one group in full, or a line for each. static/types.js mirrors it.
type page struct {
	ID         string            `json:"id"`
	Inspection status.Inspection `json:"inspection"`
	Cluster    status.Cluster    `json:"cluster"`
	User       string            `json:"user"`
	MaySwitch  bool              `json:"may_switch"`
	MayPause   bool              `json:"may_pause"`
	MayResume  bool              `json:"may_resume"`
	GroupCount int               `json:"group_count"`
	Findings   []doctor.Finding  `json:"findings"`
	// FindingCount includes those that are left out.
	FindingCount int `json:"finding_count"`

	Detail *groupDetail      `json:"detail,omitempty"`
	Rows   []groupRow        `json:"rows,omitempty"`
	Recent []recentOperation `json:"recent,omitempty"`
}

type groupDetail struct {
	Group   *status.Group  `json:"group"`
	State   string         `json:"state"`
	Outlook doctor.Outlook `json:"outlook"`
	Lag     lagChart       `json:"lag"`
}

type groupRow struct {
	Name     string      `json:"name"`
	State    string      `json:"state"`
	Master   status.Addr `json:"master"`
	Epoch    uint64      `json:"epoch"`
	Replicas int         `json:"replicas"`
	Linked   int         `json:"linked"`
	Lag      int64       `json:"lag"`
}

type recentOperation struct {
	Group     string           `json:"group"`
	Operation status.Operation `json:"operation"`
}

func (s *Server) status(w http.ResponseWriter, _ request) error {
	monitor, _ := s.examine()
	return replyJSON(w, monitor)
}

func (s *Server) doctor(w http.ResponseWriter, _ request) error {
	_, report := s.examine()
	return replyJSON(w, report)
}

// dashboard gives the overview unless the query names a watched group, or there is only one.
func (s *Server) dashboard(w http.ResponseWriter, r request) error {
	monitor, report := s.examine()
	p := page{
		ID: monitor.ID, Inspection: monitor.Inspection, Cluster: monitor.Cluster, User: r.user.Name(),
		MaySwitch: s.allows(r.user, maySwitch), MayPause: s.allows(r.user, mayPause), MayResume: s.allows(r.user, mayResume),
		GroupCount: len(monitor.Groups), Findings: report.Findings,
	}
	worst := map[string]doctor.Severity{}
	for _, finding := range slices.Backward(report.Findings) {
		worst[finding.Group] = finding.Severity
	}
	name := r.URL.Query().Get("group")
	if i := slices.IndexFunc(monitor.Groups, func(g *status.Group) bool { return g.Name == name || p.GroupCount == 1 }); i >= 0 {
		// Both lists are sorted by name.
		g := monitor.Groups[i]
		p.Detail = &groupDetail{Group: g, State: stateOf(g, worst[g.Name]), Outlook: report.Groups[i], Lag: s.lag.chart(g)}
		p.Findings = slices.DeleteFunc(p.Findings, func(f doctor.Finding) bool { return f.Group != "" && f.Group != g.Name })
		p.FindingCount = len(p.Findings)
		return replyJSON(w, p)
	}
	for _, g := range monitor.Groups {
		p.Rows = append(p.Rows, rowOf(g, worst[g.Name]))
	}
	p.Recent = recentOperations(monitor.Groups)
	p.FindingCount, p.Findings = len(p.Findings), p.Findings[:min(len(p.Findings), maxFindings)]
	return replyJSON(w, p)
}

// stateOf is the one word that matters most about a group.
func stateOf(g *status.Group, worst doctor.Severity) string {
	switch {
	case !g.Current:
		return "unsure"
	case g.Deciding():
		return "moving"
	case !g.Master.DownSince.IsZero():
		return "down"
	case worst == doctor.Fault:
		return "fault"
	case g.Paused:
		return "paused"
	case worst == doctor.Warning:
		return "warning"
	}
	return "healthy"
}

func rowOf(g *status.Group, worst doctor.Severity) groupRow {
	row := groupRow{Name: g.Name, State: stateOf(g, worst), Master: g.Master.Addr, Epoch: g.Epoch, Replicas: len(g.Replicas), Lag: -1}
	for _, n := range g.Replicas {
		if linked(n) {
			row.Linked, row.Lag = row.Linked+1, max(row.Lag, n.Lag)
		}
	}
	return row
}

// recentOperations returns the latest of each group, newest first.
func recentOperations(groups []*status.Group) (recent []recentOperation) {
	for _, g := range groups {
		if len(g.History) > 0 {
			recent = append(recent, recentOperation{g.Name, g.LastOperation()})
		}
	}
	slices.SortFunc(recent, func(a, b recentOperation) int { return lastStep(b.Operation).Compare(lastStep(a.Operation)) })
	return recent[:min(len(recent), maxRecent)]
}
