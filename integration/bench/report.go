package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/picket-ha/picket/integration/harness"
)

// report prints a line for each measure of each row. Lower is better in all of them.
func report(out io.Writer, rows []*row, runs []*run) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\t\tPicket\t\t\t\tSentinel\t\t\t\tSentinel/Picket")
	fmt.Fprintln(table, "Row\tMeasure\tmedian\tworst\tbest\truns\tmedian\tworst\tbest\truns\tof medians")
	for _, row := range rows {
		ofRow := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.row != row })
		for _, measure := range measures(ofRow) {
			picket, sentinel := collect(ofRow, harness.Picket, measure), collect(ofRow, harness.Sentinel, measure)
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", row.name, measure, picket, sentinel, ratio(sentinel, picket))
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
	sorted []float64
	failed int
}

func collect(runs []*run, kind harness.Kind, measure string) series {
	var s series
	for _, r := range runs {
		if r.kind != kind {
			continue
		}
		if r.err != nil {
			s.failed++
		} else if at := slices.IndexFunc(r.samples, func(s sample) bool { return s.measure == measure }); at >= 0 {
			s.sorted = append(s.sorted, r.samples[at].value)
		}
	}
	slices.Sort(s.sorted)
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

func ratio(a, b series) string {
	if len(a.sorted) == 0 || len(b.sorted) == 0 || b.median() == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1fx", a.median()/b.median())
}

func figure(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.3g", value)
	}
	return fmt.Sprintf("%.0f", value)
}
