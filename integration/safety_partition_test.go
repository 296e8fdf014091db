//go:build netns

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func writerOn(c *harness.Cluster, host int) *harness.Writer {
	return c.StartWriter(harness.WriterOptions{Host: c.Hosts[host], Interval: 5 * time.Millisecond, Timeout: time.Second})
}

// expectFencedFirst fails if the old master acknowledged a write that was sent after its successor was chosen.
func expectFencedFirst(t *testing.T, m *harness.Monitor, old *harness.Node, ledger harness.Ledger) {
	t.Helper()
	chosen := waitOutcome(t, m, "promoted").Chosen
	if late := ledger.On(old).Where(func(w harness.Write) bool { return w.Sent.After(chosen) }); len(late) > 0 {
		t.Errorf("%s took writes for %v after another node was chosen", old, late[len(late)-1].Sent.Sub(chosen))
	}
}

func TestCutOffMasterStopsBeforeAnotherStarts(t *testing.T) {
	t.Parallel()
	for name, withLeader := range map[string]bool{"with the Raft leader": true, "with a follower": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{Hosts: true, DownAfter: 3 * time.Second})
			old, beside := c.Master(), c.Leader()
			if !withLeader {
				beside = harness.Except(c.Monitors, beside)[0]
			}
			majority, clients := harness.Except(c.Monitors, beside), c.AddHost()
			w := c.StartWriter(harness.WriterOptions{Host: clients, Interval: 5 * time.Millisecond, Timeout: time.Second})
			w.WaitWrites(10)
			c.WaitReplicated(old)

			c.Isolate(old, beside, clients)
			master := c.WaitFailover(old, majority...)
			waitReport(t, "parked", old.Addr().String(), beside)
			waitOutcome(t, majority[0], "promoted")
			c.Heal()
			w.WaitWritesOn(master)
			expectKeys(t, c, someKeys)
			expectFencedFirst(t, majority[0], old, w.Stop())
		})
	}
}

func TestShortCutHealsWithNothingLost(t *testing.T) {
	t.Parallel()
	for name, during := range map[string]func(*testing.T, *harness.Cluster){
		"before the master is parked": func(t *testing.T, c *harness.Cluster) {
			expectNoPromotion(t, 500*time.Millisecond, c.Nodes[1:]...)
		},
		"after the master is parked": func(t *testing.T, c *harness.Cluster) {
			waitReport(t, "parked", c.Nodes[0].Addr().String(), c.Monitors[0])
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{Hosts: true, DownAfter: 30 * time.Second})
			master, w := c.Master(), writerOn(c, 0)
			syncs := countFullSyncs(c.Nodes)
			c.Isolate(c.Hosts[0])
			during(t, c)
			c.Heal()

			w.WaitWritesOn(master)
			c.WaitReady()
			harness.Check(t, c.Names(master))
			w.Stop()
			c.WaitReplicated(master)
			for _, n := range c.Nodes {
				expectNothingLost(t, w, n)
			}
			if extra := countFullSyncs(c.Nodes) - syncs; extra > 0 {
				t.Errorf("the cut caused %d full syncs", extra)
			}
		})
	}
}

func TestCutOffMonitorLeavesAHealthyMasterAlone(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{Hosts: true})
	alone := c.Leader()
	c.Cut(alone, harness.Places{c.Nodes[1], c.Nodes[2]})
	for _, m := range harness.Except(c.Monitors, alone) {
		c.Cut(alone, m)
	}
	waitReport(t, "no-majority", "", alone)
	expectLeftAlone(t, c, c.Options.DownAfter)
}

func TestMasterInUseIsFencedByTheOneMonitorThatReachesIt(t *testing.T) {
	t.Parallel()
	for name, leaderReaches := range map[string]bool{"the Raft leader": true, "a follower": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFilled(t, harness.Options{Hosts: true, DownAfter: 2 * time.Second})
			old, reaching := c.Master(), c.Leader()
			if !leaderReaches {
				reaching = harness.Except(c.Monitors, reaching)[0]
			}
			w := writerOn(c, 1)
			for _, m := range harness.Except(c.Monitors, reaching) {
				c.Cut(m, old)
			}
			master := c.WaitFailover(old)
			w.WaitWritesOn(master)
			expectNothingLost(t, w, master)
			expectFencedFirst(t, reaching, old, w.Ledger())
			c.Heal()
			expectKeys(t, c, someKeys)
		})
	}
}

func TestMasterThatNoMonitorReachesIsFencedOnceOneDoes(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{Hosts: true, DownAfter: 2 * time.Second})
	old, w := c.Master(), writerOn(c, 1)
	c.Cut(harness.Places{c.Monitors[0], c.Monitors[1], c.Monitors[2]}, old)
	master := c.WaitFailover(old)
	c.Heal()
	w.WaitWritesOn(master)
	expectKeys(t, c, someKeys)
}

// withNames runs a monitor in a mount namespace, where it has its own hosts file and no name server.
func withNames(t *testing.T, m *harness.Monitor, hostsFile string) {
	t.Helper()
	dir := t.TempDir()
	resolver, launcher := filepath.Join(dir, "resolv.conf"), filepath.Join(dir, "launch")
	harness.Check(t, os.WriteFile(resolver, []byte("nameserver 127.0.0.1\n"), 0o600))
	script := fmt.Sprintf(`exec unshare --mount sh -c 'mount --bind "$1" /etc/hosts && mount --bind "$2" /etc/resolv.conf && exec "$3" "$4"' sh %q %q %q %q`,
		hostsFile, resolver, m.Program, m.ConfigPath)
	harness.Check(t, os.WriteFile(launcher, []byte(script), 0o600))
	// A process is run as its program with its config file, so the script takes the file's place.
	m.Program, m.ConfigPath = "/bin/sh", launcher
}

func TestNameThatStopsResolvingCausesNoFailoverAndPreventsNone(t *testing.T) {
	t.Parallel()
	const name = "master.picket.test"
	hostsFile := filepath.Join(t.TempDir(), "hosts")
	c := newFilled(t, harness.Options{Hosts: true, DownAfter: 2 * time.Second}, func(c *harness.Cluster) {
		ip := c.Nodes[0].Addr().Host
		harness.Check(t, os.WriteFile(hostsFile, []byte(ip+" "+name+"\n"), 0o600))
		for _, m := range c.Monitors {
			config := strings.Replace(strings.Join(m.Config, "\n"), "mymaster "+ip, "mymaster "+name, 1)
			m.Config = []string{"sentinel resolve-hostnames yes", config}
			m.ResetConfig()
			withNames(t, m, hostsFile)
		}
	})
	old := c.Master()
	harness.Check(t, os.WriteFile(hostsFile, []byte("127.0.0.1 localhost\n"), 0o600))
	// A process may go by what it read from the hosts file for five seconds.
	expectLeftAlone(t, c, 5*time.Second)
	old.Must("CLIENT", "KILL", "USER", harness.MonitorUser)
	expectLeftAlone(t, c, c.Options.DownAfter+time.Second)
	for _, m := range c.Monitors {
		group, err := m.GroupStatus(c.Group)
		harness.Check(t, err)
		if !strings.Contains(fmt.Sprint(group.Problems), name) {
			t.Errorf("%s does not report the name: %+v", m, group.Problems)
		}
	}

	old.Kill()
	c.WaitFailover(old)
	expectKeys(t, c, someKeys)
}
