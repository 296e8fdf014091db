package integration

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/status"
)

// endless is a down-after that no test outlasts: a failover that misses the crash path never comes.
const endless = time.Hour

func crashOnly(options harness.Options) harness.Options {
	options.Kind, options.DownAfter = harness.Picket, endless
	return options
}

func monitorStatus(t *testing.T, m *harness.Monitor) status.Monitor {
	t.Helper()
	state, err := m.Status()
	harness.Check(t, err)
	return state
}

// waitOneCluster waits until the monitors hold all the seats of one working cluster, and returns its id.
func waitOneCluster(t *testing.T, monitors ...*harness.Monitor) (id string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("one cluster of %d seats", len(monitors)), func() error {
		id = ""
		for _, m := range monitors {
			state, err := m.Status()
			if err != nil {
				return err
			}
			cluster := state.Cluster
			id = cmp.Or(id, cluster.ID)
			anyDead := slices.ContainsFunc(cluster.Seats, func(s status.Seat) bool { return !s.Alive })
			if cluster.ID != id || cluster.Leader == "" || len(cluster.Seats) != len(monitors) || anyDead {
				return fmt.Errorf("%s is in %+v, and reports %+v; the first is in %q", m, cluster, state.Problems, id)
			}
		}
		return nil
	})
	return id
}

func expectSameCluster(t *testing.T, want string, monitors ...*harness.Monitor) {
	t.Helper()
	if got := waitOneCluster(t, monitors...); got != want {
		t.Errorf("the cluster %s was replaced by %s", want, got)
	}
}

// countPromotions goes by the servers' logs, so it also counts what no surviving monitor remembers.
func countPromotions(g *harness.Group) (count int) {
	for _, n := range g.Nodes {
		count += strings.Count(n.Log(), " MODE enabled")
	}
	return count
}

func expectPromotions(t *testing.T, g *harness.Group, want int) {
	t.Helper()
	if got := countPromotions(g); got != want {
		t.Errorf("%s saw %d promotions, want %d", g.Name, got, want)
	}
}

// crashMaster kills the master, and expects one promotion that keeps the data. It returns the dead node.
func crashMaster(t *testing.T, g *harness.Group) *harness.Node {
	t.Helper()
	g.WaitReady()
	old, before := g.Master(), countPromotions(g)
	old.Fill(someKeys)
	g.WaitReplicated(old)
	old.Kill()
	expectReplaced(t, old, before+1)
	return old
}

func expectReplaced(t *testing.T, old *harness.Node, promotions int) {
	t.Helper()
	old.Group.WaitFailover(old)
	if master := old.Group.WaitConverged(); master.Missing(someKeys) > 0 {
		t.Errorf("%s lacks some of the keys of %s", master, old)
	}
	expectPromotions(t, old.Group, promotions)
}

// expectAbleCluster ends a test: there is one cluster, it has promoted only so often, and it fails over every group.
func expectAbleCluster(t *testing.T, c *harness.Cluster, promotions int) {
	t.Helper()
	waitOneCluster(t, c.Monitors...)
	expectPromotions(t, c.Group, promotions)
	for _, g := range c.Groups {
		crashMaster(t, g)
	}
}

// waitTrouble waits until the monitor reports a problem of its own that has the text.
func waitTrouble(t *testing.T, m *harness.Monitor, text string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s to report %q", m, text), func() error {
		state, err := m.Status()
		if err == nil && !strings.Contains(fmt.Sprint(state.Problems), text) {
			return fmt.Errorf("it reports %+v", state.Problems)
		}
		return err
	})
}

func waitNoTrouble(t *testing.T, m *harness.Monitor) {
	t.Helper()
	harness.Eventually(t, m.String()+" to report nothing", func() error {
		state, err := m.Status()
		if err == nil && len(state.Problems) > 0 {
			return fmt.Errorf("it reports %+v", state.Problems)
		}
		return err
	})
}

func stateDirOf(m *harness.Monitor) string {
	return filepath.Join(m.DataDir, fmt.Sprintf("picket-%d", m.Addr().Port))
}

// sendMonitor has a running monitor watch the group, by the commands that a Kubernetes operator sends.
func sendMonitor(m *harness.Monitor, g *harness.Group, master *harness.Node, quorum int) {
	m.Must("SENTINEL", "MONITOR", g.Name, master.Addr().Host, master.Addr().Port, quorum)
	m.Must("SENTINEL", "SET", g.Name, "auth-user", harness.MonitorUser, "auth-pass", harness.NodePassword)
	m.Must("SENTINEL", "SET", g.Name, "down-after-milliseconds", endless.Milliseconds())
	if !slices.Contains(m.Groups, g) {
		m.Groups = append(m.Groups, g)
	}
}

func sendRemove(m *harness.Monitor, g *harness.Group) {
	m.Must("SENTINEL", "REMOVE", g.Name)
	m.Groups = slices.DeleteFunc(m.Groups, func(other *harness.Group) bool { return other == g })
}

// steer runs a subcommand of picket against the monitor, and returns all that it prints.
func steer(t *testing.T, m *harness.Monitor, input string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), append(args, "--monitor", m.Addr().String())...)
	cmd.Env = append(append(cmd.Environ(), m.Env...), "PICKET_PASSWORD="+m.Password)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return string(output), err
}
