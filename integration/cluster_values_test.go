package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

// expectValue takes the first answer of each monitor, so that one with too little fails the test.
func expectValue(t *testing.T, want string, monitors ...*harness.Monitor) {
	t.Helper()
	for _, m := range monitors {
		var fields []any
		harness.Eventually(t, m.String()+" to read the value", func() (err error) {
			fields, err = m.Do("PICKET", "GETVALUE", "x").Slice()
			return err
		})
		if fields[2] != want {
			t.Fatalf("%s has %v, want %q", m, fields, want)
		}
	}
}

func TestAValueOutlivesRestartsAndItsCluster(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{Nodes: 2}))
	survivor, lost := c.Monitors[0], c.Monitors[1:]
	for i, want := range []string{"[1 7 first 1]", "[1 7 first 0]"} {
		if got := fmt.Sprint(c.Monitors[i].Must("PICKET", "SETVALUE", "x", 0, 7, "first").Val()); got != want {
			t.Fatalf("SETVALUE gave %s, want %s", got, want)
		}
	}
	harness.Kill(c.Monitors...)
	harness.Start(c.Monitors...)
	expectValue(t, "first", c.Monitors...)

	harness.Kill(lost...)
	survivor.WaitProblem("no-majority")
	if err := survivor.Do("PICKET", "GETVALUE", "x").Err(); err == nil {
		t.Error("a minority answered a read")
	}
	survivor.Stop()
	for _, m := range lost {
		m.Wipe()
	}
	harness.Start(c.Monitors...)
	expectValue(t, "first", lost[0], lost[1], survivor)
}

func TestTheValueWithTheHigherRankSurvivesAMerge(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{Nodes: 2}))
	for version := range 3 {
		c.Monitors[0].Must("PICKET", "SETVALUE", "x", version, 1, "older")
	}
	older := foundApart(t, c)
	c.Monitors[0].Must("PICKET", "SETVALUE", "x", 0, 2, "younger")
	harness.Start(older...)
	c.Monitors = append(c.Monitors, older...)
	waitOneCluster(t, c.Monitors...)
	expectValue(t, "younger", c.Monitors...)
}

func TestWhoMayLookUpMayReadButNotWriteValues(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Nodes: 1, Monitors: 1,
		MonitorConfig: harness.Lines{harness.All: {"user app on >secret +sentinel|get-master-addr-by-name"}}})
	m := c.Monitors[0]
	m.Start()
	for want, args := range map[string][]any{
		"the limit is":   {"SETVALUE", "x", 0, 0, strings.Repeat("x", 300_000)},
		"bytes of UTF-8": {"GETVALUE", "\xff"},
		"not an integer": {"SETVALUE", "x", -1, 0, ""},
	} {
		if err := m.Do(append([]any{"PICKET"}, args...)...).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	m.User, m.Password = "app", "secret"
	m.Must("PICKET", "WAITVALUE", "x", 0, 1)
	if err := m.Do("PICKET", "SETVALUE", "x", 0, 0, "").Err(); err == nil || !strings.HasPrefix(err.Error(), "NOPERM") {
		t.Errorf("a write gave %v", err)
	}
}
