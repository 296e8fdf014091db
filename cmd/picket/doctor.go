package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/doctor"
)

// foldAbove is how often the same problem is printed in full before its places are only listed.
const foldAbove = 3

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [GLOB]",
		Short: "Say whether a failover would succeed now, and what to put right",
		Long: "Doctor asks every monitor, and names the cause and the remedy of each problem. It changes nothing.\n" +
			"The exit status is 1 if there is a fault: something is broken, or a failover would go wrong.",
		Example: "  picket doctor\n  picket doctor 'cache-*' --strict --json",
		Args:    cobra.MaximumNArgs(1),
	}
	strict := cmd.Flags().Bool("strict", false, "fail on a warning too")
	return talking(cmd, func(c call) error { return diagnose(c, *strict) })
}

func diagnose(c call, strict bool) error {
	survey, err := c.prompt()
	if err != nil {
		return err
	}
	defer survey.Close()
	report, err := c.examine(survey)
	if err != nil {
		return err
	}
	faults, warnings := report.Count(doctor.Fault), report.Count(doctor.Warning)
	summary := count(faults, "fault") + ", " + count(warnings, "warning")
	if c.asJSON {
		err = c.json(report)
	} else {
		printOutlooks(c.printer, report.Groups)
		printFindings(c.printer, report.Findings, true)
		c.line("")
	}
	if faults > 0 || strict && warnings > 0 {
		return errors.New(summary)
	} else if !c.asJSON {
		c.line("%s.", summary)
	}
	return err
}

// examine looks at the groups that the first argument matches, and adds what only this command can see.
func (c call) examine(survey *client.Survey) (doctor.Report, error) {
	if _, err := c.matching(survey.Groups()); err != nil {
		return doctor.Report{}, err
	}
	views := survey.Views()
	for i := range views {
		views[i].Groups, _ = c.matching(views[i].Groups)
	}
	report := doctor.Examine(views...)
	for _, m := range survey.Members {
		reported := slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool { return f.Code == "monitor-down" && f.Node == m.Addr })
		if m.Err != nil && !reported {
			report.Findings = append(report.Findings, doctor.Finding{Severity: doctor.Warning, Problem: status.Problem{
				Code: "not-examined", Node: m.Addr, Detail: "this monitor gave no status: " + causeAt(m, m.Err),
				Remedy: "check that it runs, can be reached from here, and has the same password",
			}})
		}
	}
	return report, nil
}

func printOutlooks(p printer, outlooks []doctor.Outlook) {
	if len(outlooks) == 0 {
		p.line("No group is watched.")
		return
	}
	t := p.table("", "GROUP", "CAN LOSE", "FAILOVER NOW")
	for _, o := range outlooks {
		verdict := good("would succeed")
		if !o.CanFailOver {
			verdict = bad("no: " + o.Obstacle)
		}
		t.row(o.Group, count(o.NodeLosses, "node")+", "+count(o.MonitorLosses, "monitor"), verdict)
	}
	t.flush()
}

func printFindings(p printer, findings []doctor.Finding, withRemedies bool) {
	type kind struct{ code, detail string }
	places := map[kind][]string{}
	for _, f := range findings {
		places[kind{f.Code, f.Detail}] = append(places[kind{f.Code, f.Detail}], placeOf(f))
	}
	for i, f := range findings {
		place, alike := placeOf(f), places[kind{f.Code, f.Detail}]
		if len(alike) > foldAbove && place != alike[0] {
			continue
		} else if len(alike) > foldAbove {
			place = few(alike)
		}
		severity := uneasy("warning")
		if f.Severity == doctor.Fault {
			severity = bad("FAULT")
		}
		if !withRemedies {
			if i == 0 {
				p.line("")
			}
			p.line("%s %s: %s", severity, place, f.Detail)
			continue
		}
		p.line("\n%s %s: %s", severity, strong(f.Code), place)
		p.line("  Cause:   %s", f.Detail)
		if f.Remedy != "" {
			p.line("  Remedy:  %s", f.Remedy)
		}
		if len(f.SeenBy) > 0 && !slices.Equal(f.SeenBy, []string{f.Node.String()}) {
			p.line("  Seen by: %s", few(f.SeenBy))
		}
	}
}

func placeOf(f doctor.Finding) string {
	switch {
	case f.Group == "" && f.Node.Host == "":
		return "cluster"
	case f.Group == "":
		return "monitor " + f.Node.String()
	case f.Node.IsZero():
		return f.Group
	}
	return fmt.Sprintf("%s at %s", f.Group, f.Node)
}
