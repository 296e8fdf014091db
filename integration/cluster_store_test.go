package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/picket-ha/picket/integration/harness"
)

// filesUnder returns the content of each file in the directory, by path.
func filesUnder(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	harness.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = fileText(t, path)
		}
		return err
	}))
	return files
}

func fileText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	harness.Check(t, err)
	return string(text)
}

// expectStartRefused runs one more process from the monitor's config file.
func expectStartRefused(t *testing.T, m *harness.Monitor, texts ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), m.Program, m.ConfigPath)
	cmd.Env = append(cmd.Environ(), m.Env...)
	output, _ := cmd.CombinedOutput()
	for _, text := range texts {
		if status := cmd.ProcessState.ExitCode(); status != 1 || !strings.Contains(string(output), text) {
			t.Errorf("want status 1 and %q; got status %d and:\n%s", text, status, output)
		}
	}
}

func TestMonitorWithADamagedStoreSaysSoAndRejoins(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(path, text string) string{
		"every file overwritten": func(_, text string) string { return strings.Repeat("?", len(text)) },
		"every file emptied":     func(_, _ string) string { return "" },
		"the log cut short": func(path, text string) string {
			if filepath.Base(path) == "log.db" {
				return text[:2*os.Getpagesize()+100]
			}
			return text
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t, crashOnly(harness.Options{}))
			id, m := waitOneCluster(t, c.Monitors...), c.Leader()
			m.Kill()
			crashMaster(t, c.Group)
			for path, text := range filesUnder(t, stateDirOf(m)) {
				harness.Check(t, os.WriteFile(path, []byte(damage(path, text)), 0o600))
			}
			m.Start()
			waitCaughtUp(t, m, c.Master(harness.Except(c.Monitors, m)...))
			waitTrouble(t, m, "raft.damaged")
			expectSameCluster(t, id, c.Monitors...)
			expectAbleCluster(t, c, 1)
		})
	}
}

func TestSecondProcessOnADirectoryExits(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{}))
	id, m := waitOneCluster(t, c.Monitors...), c.Leader()
	expectStartRefused(t, m, stateDirOf(m), "in use by another Picket process")
	expectSameCluster(t, id, c.Monitors...)
	expectAbleCluster(t, c, 0)
}

var formatField = regexp.MustCompile(`"format": ?\d+`)

func fromTheFuture(text []byte) []byte { return formatField.ReplaceAll(text, []byte(`"format":99`)) }

func raiseFormat(t *testing.T, path string) {
	t.Helper()
	if filepath.Ext(path) == ".json" {
		harness.Check(t, os.WriteFile(path, fromTheFuture([]byte(fileText(t, path))), 0o600))
		return
	}
	db, err := bbolt.Open(path, 0o600, nil)
	harness.Check(t, err)
	harness.Check(t, errors.Join(db.Update(func(tx *bbolt.Tx) error {
		bucket, key := tx.Bucket([]byte("conf")), []byte("PicketIdentity")
		return bucket.Put(key, fromTheFuture(bytes.Clone(bucket.Get(key))))
	}), db.Close()))
}

func TestNewerFormatStopsTheStartAndIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{}))
	id, m := waitOneCluster(t, c.Monitors...), c.Monitors[0]
	m.Stop()
	for _, name := range []string{"state.json", "records.json", "cluster.json", "raft/log.db"} {
		path := filepath.Join(stateDirOf(m), name)
		original := fileText(t, path)
		raiseFormat(t, path)
		before := filesUnder(t, stateDirOf(m))
		expectStartRefused(t, m, stateDirOf(m), "format 99")
		if !maps.Equal(before, filesUnder(t, stateDirOf(m))) {
			t.Errorf("with a newer %s, the refused start changed the directory", name)
		}
		harness.Check(t, os.WriteFile(path, []byte(original), 0o600))
	}
	m.Start()
	expectSameCluster(t, id, c.Monitors...)
	expectAbleCluster(t, c, 0)
}

func TestConfigThatMustStayIsNeverTouchedAndChangesSurvive(t *testing.T) {
	t.Parallel()
	for name, protect := range map[string]func(*harness.Monitor) error{
		"read-only":                func(m *harness.Monitor) error { return os.Chmod(m.ConfigPath, 0o400) },
		"picket-rewrite-config no": func(m *harness.Monitor) error { m.AppendConfig("picket-rewrite-config no"); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Prepare(t, crashOnly(harness.Options{}))
			added, m := c.AddGroup("added"), c.Monitors[0]
			for _, m := range c.Monitors {
				harness.Check(t, protect(m))
			}
			text := fileText(t, m.ConfigPath)
			harness.Start(c.Monitors...)
			crashMaster(t, c.Group)
			for _, m := range c.Monitors {
				sendMonitor(m, added, added.Seed, 2)
				m.Must("SENTINEL", "SET", c.Name, "parallel-syncs", 7)
			}
			id, master := m.ID(), c.Master()

			harness.Kill(c.Monitors...)
			harness.Start(c.Monitors...)
			waitCaughtUp(t, m, master)
			if record, err := m.Record(c.Group); err != nil || record["parallel-syncs"] != "7" || m.ID() != id {
				t.Errorf("monitor %s came back as %s, with %v, %v", id, m.ID(), record, err)
			}
			expectAbleCluster(t, c, 1)
			m.Stop()
			if now := fileText(t, m.ConfigPath); now != text {
				t.Errorf("the config file became:\n%s", now)
			}
		})
	}
}

// Some scripts read the master from every line that has the word "monitor".
func TestRewrittenConfigNamesTheNewMaster(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{}))
	expectAbleCluster(t, c, 0)
	master := c.Master().Addr()
	want := fmt.Sprintf("sentinel monitor mymaster %s %d 2", master.Host, master.Port)
	for _, m := range c.Monitors {
		harness.Eventually(t, "the config file of "+m.String(), func() error {
			text := strings.ReplaceAll(fileText(t, m.ConfigPath), m.DataDir, "")
			if strings.Count(text, "monitor") != 1 || !strings.Contains(text, want+"\n") {
				return fmt.Errorf("it is:\n%s", text)
			}
			return nil
		})
	}
}
