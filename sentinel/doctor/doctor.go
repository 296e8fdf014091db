// Package doctor turns what monitors know into problems, each with its cause and remedy, and says of each
// group whether it would survive the loss of its master. It does no I/O and reads no clock.
package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/picket-ha/picket/internal/status"
)

// Severity says how soon a problem needs a person.
type Severity string

const (
	// Fault means that something is broken now, or that a failover would go wrong.
	Fault Severity = "fault"
	// Warning means less margin than there could be.
	Warning Severity = "warning"
)

// Report is the result of an examination.
type Report struct {
	// Groups is sorted by name.
	Groups []Outlook `json:"groups"`
	// Findings has the faults first, and is then sorted by group.
	Findings []Finding `json:"findings"`
}

// Finding is a problem, with its weight and its place. Its Detail is the cause.
type Finding struct {
	Severity Severity `json:"severity"`
	// Group is empty for a problem of a monitor or of the cluster.
	Group string `json:"group,omitempty"`
	status.Problem
	// SeenBy names the monitors that reported it; empty if it comes from comparing them.
	SeenBy []string `json:"seen_by,omitempty"`
}

// Examine takes the status of one monitor, or of all. More views find more: what only one monitor suffers from,
// and how they differ.
func Examine(views ...status.Monitor) Report {
	report := Report{Groups: []Outlook{}, Findings: []Finding{}}
	cluster := findings{}
	cluster.checkMonitors(views)
	report.Findings = append(report.Findings, cluster.all...)
	for _, sightings := range status.Sightings(views) {
		best := sightings[0]
		group := findings{group: best.Group.Name}
		outlook := outlookOf(best)
		group.checkGroup(sightings, outlook)
		report.Groups, report.Findings = append(report.Groups, outlook), append(report.Findings, group.all...)
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return report
}

// Count returns how many findings have that severity.
func (r Report) Count(severity Severity) (n int) {
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			n++
		}
	}
	return n
}

// findings collects the problems of one group, or of the cluster.
type findings struct {
	group string
	all   []Finding
}

// add merges what several monitors report alike. seenBy may be nil.
func (f *findings) add(severity Severity, problem status.Problem, seenBy *status.Monitor) {
	i := slices.IndexFunc(f.all, func(other Finding) bool { return other.Problem == problem })
	if i < 0 {
		i, f.all = len(f.all), append(f.all, Finding{Severity: severity, Group: f.group, Problem: problem})
	}
	if seenBy != nil {
		f.all[i].SeenBy = append(f.all[i].SeenBy, seenBy.Name())
	}
}

func (f *findings) has(match func(Finding) bool) bool { return slices.ContainsFunc(f.all, match) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
