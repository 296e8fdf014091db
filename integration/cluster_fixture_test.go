//go:build netns

package integration

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

var writeFixture = flag.String("write-fixture", "", "add a state directory written by this version, as testdata/NAME.zip")

// loneOnHosts prepares one monitor on a private network, where the addresses in a fixture lead nowhere.
func loneOnHosts(t *testing.T) (*harness.Cluster, *harness.Monitor) {
	t.Helper()
	c := harness.Prepare(t, crashOnly(harness.Options{
		Hosts: true, Monitors: 1, MonitorConfig: harness.Lines{harness.All: {"picket-rewrite-config no"}},
	}))
	return c, c.Monitors[0]
}

// writeStateFixture saves a monitor that was told at run time to watch the group "kept", and failed it over.
func writeStateFixture(t *testing.T, path string) {
	t.Helper()
	c, m := loneOnHosts(t)
	kept := c.AddGroup("kept")
	harness.Check(t, m.Configure("picket-rewrite-config no"))
	m.Start()
	sendMonitor(m, kept, kept.Seed, 1)
	m.Must("SENTINEL", "SET", kept.Name, "parallel-syncs", 7)
	crashMaster(t, kept)
	waitOutcome(t, &harness.Monitor{Process: m.Process, Groups: []*harness.Group{kept}}, "promoted")
	m.Stop()

	file, err := os.Create(path)
	harness.Check(t, err)
	archive := zip.NewWriter(file)
	harness.Check(t, errors.Join(archive.AddFS(os.DirFS(stateDirOf(m))), archive.Close(), file.Close()))
}

func TestStateDirectoryOfEveryFormatOpensWhole(t *testing.T) {
	t.Parallel()
	if *writeFixture != "" {
		writeStateFixture(t, filepath.Join("testdata", *writeFixture+".zip"))
	}
	paths, err := filepath.Glob("testdata/state-*.zip")
	if len(paths) == 0 {
		t.Fatalf("found no fixture: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			c, m := loneOnHosts(t)
			archive, err := zip.OpenReader(path)
			harness.Check(t, err)
			harness.Check(t, errors.Join(os.CopyFS(stateDirOf(m), archive), archive.Close()))
			m.Start()
			waitOneCluster(t, m)
			harness.Eventually(t, "all that was saved", func() error { return holdsFixture(m) })
			waitNoTrouble(t, m)
			expectAbleCluster(t, c, 0)
		})
	}
}

// holdsFixture checks each file's part: the history is in the Raft log alone, and the settings in the state file.
func holdsFixture(m *harness.Monitor) error {
	g, err := m.GroupStatus(&harness.Group{Name: "kept"})
	if err != nil {
		return err
	}
	id, err := m.Do("SENTINEL", "MYID").Text()
	if err != nil || g.Epoch != 1 || g.ParallelSyncs != 7 || g.DownAfter != endless || len(g.Replicas) != 2 ||
		len(g.History) != 1 || g.History[0].To != g.Master.Addr || g.History[0].Driver != id {
		return errors.Join(err, fmt.Errorf("monitor %s has %+v", id, g))
	}
	return nil
}
