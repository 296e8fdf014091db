package integration

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// failoverEvent matches the log lines of the events that tell of a failover.
var failoverEvent = regexp.MustCompile(`\+(switch-master|odown|try-failover|elected-leader|promoted-slave|failover-end) .*`)

// expectNoReplay allows one event in the log: the switch to the present master.
func expectNoReplay(t *testing.T, log string, master *harness.Node) {
	t.Helper()
	to := fmt.Sprintf(" %s %d", master.Addr().Host, master.Addr().Port)
	for i, event := range failoverEvent.FindAllString(log, -1) {
		if i > 0 || !strings.HasPrefix(event, "+switch-master") || !strings.HasSuffix(event, to) {
			t.Errorf("with %s as the master, it published %s", master, event)
		}
	}
}

// namesNoOther accepts a refusal to answer.
func namesNoOther(m *harness.Monitor, master *harness.Node) error {
	if named, err := m.Lookup(master.Group); err == nil && named != master {
		return fmt.Errorf("%s names %s, not %s", m, named, master)
	}
	return nil
}

func waitCaughtUp(t *testing.T, m *harness.Monitor, master *harness.Node) {
	t.Helper()
	harness.Eventually(t, m.String()+" to catch up", func() error {
		named, err := m.Lookup(master.Group)
		if err == nil && named != master {
			t.Fatalf("%s names %s, not %s", m, named, master)
		}
		return err
	})
}

func TestMonitorThatMissedFailoversTellsOnlyOfThePresent(t *testing.T) {
	t.Parallel()
	for name, absence := range map[string]struct{ begin, end func(*harness.Monitor) }{
		"down":   {(*harness.Monitor).Kill, (*harness.Monitor).Start},
		"frozen": {(*harness.Monitor).Freeze, (*harness.Monitor).Thaw},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t, crashOnly(harness.Options{Nodes: 4}))
			absent := c.Leader()
			absence.begin(absent)
			crashMaster(t, c.Group)
			crashMaster(t, c.Group)
			master := c.Master()

			absence.end(absent)
			waitCaughtUp(t, absent, master)
			c.WaitReady()
			expectNoReplay(t, absent.Log(), master)
			expectAbleCluster(t, c, 2)
		})
	}
}

func TestMonitorThatReturnsAloneNeverNamesTheOldMaster(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{}))
	absent, others := c.Monitors[0], c.Monitors[1:]
	c.Master().Fill(someKeys)
	c.Master().Must("SAVE")
	absent.Stop()
	old := crashMaster(t, c.Group)
	master := c.Master()

	harness.Kill(others...)
	old.Start()
	absent.Start()
	harness.Consistently(t, 4*time.Second, "no outdated answer", func() error { return namesNoOther(absent, master) })
	harness.Start(others...)
	waitCaughtUp(t, absent, master)
	expectAbleCluster(t, c, 1)
}

func TestReplacementMonitorWhoseLineNamesTheReturningExMasterJoins(t *testing.T) {
	t.Parallel()
	c := newFilled(t, crashOnly(harness.Options{NodeConfig: withAOF}))
	old := c.Master()
	c.RemoveMonitor(c.Monitors[0])
	old.Kill()
	c.WaitFailover(old)
	// The newcomer gets to take it for the master before the others can park it.
	others := slices.Clone(c.Monitors)
	for _, m := range others {
		m.Freeze()
	}
	old.Start()
	newcomer := c.AddMonitor(harness.MonitorOptions{})
	harness.Eventually(t, "the newcomer to read the ex-master", func() error {
		if state, err := newcomer.Status(); err != nil || state.Groups[0].Master.RunID == "" {
			return cmp.Or(err, errors.New("it has not read it"))
		}
		return nil
	})
	for _, m := range others {
		m.Thaw()
	}
	expectKeys(t, c, someKeys)
	if master := c.WaitConverged(); master == old {
		t.Errorf("the group went back to %s", old)
	}
}

func TestWipedMonitorThatReturnsWithTheExMasterRejoins(t *testing.T) {
	t.Parallel()
	c := newFilled(t, crashOnly(harness.Options{NodeConfig: withAOF}))
	old, wiped := c.Master(), c.Monitors[0]
	harness.Kill(wiped.Process, old.Process)
	c.WaitFailover(old)
	wiped.Wipe()
	wiped.ResetConfig()
	harness.Start(old.Process, wiped.Process)
	expectKeys(t, c, someKeys)
	expectAbleCluster(t, c, 1)
}
