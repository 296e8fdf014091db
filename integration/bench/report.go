package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/picket-ha/picket/integration/harness"
)

// report prints a line for each measure of each row. Lower is better in all but the rates.
func report(out io.Writer, rows []*row, runs []*run) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\t\tPicket\t\t\t\tSentinel\t\t\t\tPicket's lead")
	fmt.Fprintln(table, "Row\tMeasure\tmedian\tworst\tbest\truns\tmedian\tworst\tbest\truns\tof medians")
	for _, row := range rows {
		ofRow := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.row != row })
		for _, measure := range measures(ofRow) {
			picket, sentinel := collect(ofRow, harness.Picket, measure), collect(ofRow, harness.Sentinel, measure)
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", row.name, measure, picket, sentinel, lead(picket, sentinel))
		}
	}
	return table.Flush()
}

func measures(runs []*run) []string {
	var names []string
	for _, r := range runs {
		for _, s := range r.samples {
			if !slices.Contains(names, s.measure) {
				names = append(names, s.measure)
			}
		}
	}
	if names == nil {
		return []string{"nothing"}
	}
	return names
}

// series is one measure of one kind of monitor.
type series struct {
	sorted []float64 // best first
	failed int
	isRate bool
}

// perSecond ends the name of a measure in which higher is better.
const perSecond = " (a second)"

func collect(runs []*run, kind harness.Kind, measure string) series {
	s := series{isRate: strings.HasSuffix(measure, perSecond)}
	for _, r := range runs {
		if r.kind != kind {
			continue
		}
		if r.err != nil {
			s.failed++
		}
		for _, sample := range r.samples {
			if sample.measure == measure {
				s.sorted = append(s.sorted, sample.value)
			}
		}
	}
	slices.Sort(s.sorted)
	if s.isRate {
		slices.Reverse(s.sorted)
	}
	return s
}

func (s series) median() float64 {
	n := len(s.sorted)
	return (s.sorted[(n-1)/2] + s.sorted[n/2]) / 2
}

// String gives the cells for median, worst, best and runs.
func (s series) String() string {
	n := len(s.sorted)
	runs := fmt.Sprint(n)
	if s.failed > 0 {
		runs += fmt.Sprintf(" (+%d failed)", s.failed)
	}
	if n == 0 {
		return "-\t-\t-\t" + runs
	}
	return fmt.Sprintf("%s\t%s\t%s\t%s", figure(s.median()), figure(s.sorted[n-1]), figure(s.sorted[0]), runs)
}

func lead(picket, sentinel series) string {
	if picket.isRate {
		return ratio(picket, sentinel)
	}
	return ratio(sentinel, picket)
}

func ratio(a, b series) string {
	if len(a.sorted) == 0 || len(b.sorted) == 0 || b.median() == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2fx", a.median()/b.median())
}

func figure(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.3g", value)
	}
	return fmt.Sprintf("%.0f", value)
}
