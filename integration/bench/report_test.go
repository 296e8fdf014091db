package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

func TestReportGivesMediansRatiosAndFailures(t *testing.T) {
	crash := &row{name: "crash"}
	runs := []*run{{row: crash, kind: harness.Picket, err: errors.New("no failover")}}
	for kind, values := range map[harness.Kind][]float64{harness.Picket: {90, 10, 30, 8}, harness.Sentinel: {2400, 2000, 2200}} {
		for _, value := range values {
			runs = append(runs, &run{row: crash, kind: kind, samples: []sample{{"writable", value}}})
		}
	}
	var out strings.Builder
	harness.Check(t, report(&out, []*row{crash}, runs))
	const want = "crash writable 20 90 8 4 (+1 failed) 2200 2400 2000 3 110.00x"
	if got := strings.Join(strings.Fields(out.String()), " "); !strings.HasSuffix(got, want) {
		t.Errorf("want the line %q in:\n%s", want, &out)
	}
}

func TestHigherIsBetterInARate(t *testing.T) {
	fleet, rate := &row{name: "fleet"}, "lookups"+perSecond
	runs := []*run{
		{row: fleet, kind: harness.Picket, samples: []sample{{rate, 300}, {rate, 100}, {rate, 200}}},
		{row: fleet, kind: harness.Sentinel, samples: []sample{{rate, 50}}},
	}
	var out strings.Builder
	harness.Check(t, report(&out, []*row{fleet}, runs))
	const want = "200 100 300 3 50 50 50 1 4.00x"
	if got := strings.Join(strings.Fields(out.String()), " "); !strings.HasSuffix(got, want) {
		t.Errorf("want the line %q in:\n%s", want, &out)
	}
}
