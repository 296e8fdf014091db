package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// strangerKey is held only by nodes whose data is not the group's.
const strangerKey = "someone-else's"

// replaceWithStranger restarts a node as the master of an unrelated data set.
func replaceWithStranger(t *testing.T, n *harness.Node) {
	t.Helper()
	donor := n.Group.AddNode(harness.NodeOptions{})
	donor.Must("SET", strangerKey, 1)
	donor.Must("SAVE")
	harness.Kill(donor, n)
	harness.Check(t, os.Rename(filepath.Join(donor.DataDir, "dump.rdb"), filepath.Join(n.DataDir, "dump.rdb")))
	n.Config = donor.Config
	n.ResetConfig()
	n.Start()
}

func holdsStrangerKey(n *harness.Node) error {
	if err := n.Do("GET", strangerKey).Err(); err != nil {
		return fmt.Errorf("reading its own key from %s: %w", n, err)
	}
	return nil
}

func TestStrangerIsLeftAloneUntilAdopted(t *testing.T) {
	t.Parallel()
	for name, estrange := range map[string]func(*testing.T, *harness.Cluster, *harness.Node){
		"an unrelated master": func(t *testing.T, _ *harness.Cluster, n *harness.Node) { replaceWithStranger(t, n) },
		"an unrelated master's replica": func(_ *testing.T, c *harness.Cluster, n *harness.Node) {
			outsider := c.AddGroup("unwatched").Nodes[0]
			outsider.Must("SET", strangerKey, 1)
			n.Kill()
			n.ResetConfig(fmt.Sprintf("replicaof %s %d", outsider.Addr().Host, outsider.Addr().Port))
			n.Start()
			outsider.Group.WaitReplicated(outsider, n)
		},
		"a replica that was promoted by hand": func(t *testing.T, _ *harness.Cluster, n *harness.Node) {
			pipeline := n.Client().Pipeline()
			pipeline.Do(t.Context(), "REPLICAOF", "NO", "ONE")
			pipeline.Do(t.Context(), "SET", strangerKey, 1)
			_, err := pipeline.Exec(t.Context())
			harness.Check(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{})
			master, stranger := c.Nodes[0], c.Nodes[2]
			estrange(t, c, stranger)
			for _, m := range c.Monitors {
				waitReport(t, "stranger", stranger.Addr().String(), m)
				waitFlaggedDown(t, m, stranger, true)
			}
			before, err := stranger.Info()
			harness.Check(t, err)
			untouched := func() error {
				now, err := stranger.Info()
				if err == nil && (now["role"] != before["role"] || now["master_port"] != before["master_port"]) {
					return fmt.Errorf("it is now a %s, with master_port %q", now["role"], now["master_port"])
				}
				return holdsStrangerKey(stranger)
			}
			// This outlasts the time for which the monitors listen before they repoint a node of unknown history.
			harness.Consistently(t, 3*time.Second, "the stranger to be left alone", untouched)

			master.Kill()
			c.WaitMaster(c.Nodes[1])
			waitOutcome(t, c.Monitors[0], "promoted")
			harness.Check(t, untouched())

			adopt := exec.Command(harness.Binary(t), "adopt", c.Name, stranger.Addr().String(), "--monitor", c.MonitorAddrs()[0])
			if output, err := adopt.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", adopt, err, output)
			}
			expectKeys(t, c, someKeys)
		})
	}
}

func TestOutdatedExMasterIsPromotedOnlyByForce(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{Nodes: 2, DownAfter: 2 * time.Second})
	outdated, master := c.Nodes[0], c.Nodes[1]
	outdated.Must("SAVE")
	outdated.Kill()
	c.WaitMaster(master)
	waitOutcome(t, c.Monitors[0], "promoted")
	master.Fill(allKeys)
	master.Kill()
	outdated.Start()

	expectOnlyForcePromotes(t, c, outdated, "last failover", "was away")
	expectKeys(t, c, someKeys)
}

func TestStrangerIsPromotedOnlyByForce(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{Nodes: 2, DownAfter: 2 * time.Second})
	master, stranger := c.Nodes[0], c.Nodes[1]
	replaceWithStranger(t, stranger)
	master.Kill()

	expectOnlyForcePromotes(t, c, stranger, "does not explain")
	harness.Check(t, holdsStrangerKey(stranger))
}

// expectOnlyForcePromotes checks that the monitors refuse the only node that is up, for one of the reasons, until forced.
func expectOnlyForcePromotes(t *testing.T, c *harness.Cluster, n *harness.Node, reasons ...string) {
	t.Helper()
	m := c.Leader()
	waitOutcome(t, m, "refused")
	harness.Eventually(t, "the reason for the refusal", func() error {
		detail := m.WaitProblem("failover-blocked").Detail
		if !slices.ContainsFunc(reasons, func(reason string) bool { return strings.Contains(detail, reason) }) {
			return fmt.Errorf("%s reports %q", m, detail)
		}
		return nil
	})
	harness.Consistently(t, c.Options.DownAfter+time.Second, "the node to stay unannounced", func() error {
		if named, _ := m.Lookup(c.Group); named == n {
			return fmt.Errorf("%s names %s", m, n)
		}
		return nil
	})
	expectFailoverRefused(t, m, n.Addr().String())

	m.Must("SENTINEL", "FAILOVER", c.Name, "FORCE")
	c.WaitMaster(n)
	n.Must("SET", "writable", "again")
}
