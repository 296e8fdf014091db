package quorum

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

var writeFixture = flag.Bool("write-fixture", false, "write testdata/format-N for the current format")

func TestLogStaysBoundedAndANewcomerGetsTheSnapshot(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.tuning.snapshotAfter, w.tuning.snapshotCheck = 16, 10*time.Millisecond
	monitors := w.cluster("a b c")
	monitors[2].kill()
	for i := range 60 {
		monitors[0].commit(fmt.Sprint(i))
	}
	for _, m := range monitors[:2] {
		w.await("compaction", func() bool { first, _ := m.Cluster.disk.FirstIndex(); return first > 30 })
	}
	monitors[2] = monitors[2].restart()
	monitors = append(monitors, w.start("d"))
	watch("cache", usual, monitors[2:]...)
	w.await("the returning monitor", func() bool { return monitors[2].View().Current })
	w.elect(monitors...)
	for i, m := range monitors {
		monitors[i] = m.restart()
	}
	w.settle(monitors...)
	for _, m := range monitors {
		if got := len(m.journal.all()); got != 60 {
			t.Errorf("%s has %d of 60 commands", m.id, got)
		}
	}
}

func TestFullDiskCostsOnlyThatVoteUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	full, cluster := w.elect(monitors...), monitors[0].View().Cluster
	full.disk.Store(new(func() error { return syscall.ENOSPC }))
	without(monitors, full)[0].commit("meanwhile")
	w.await("the report", func() bool { return full.troubled("no space left") && !full.View().Majority })
	full.disk.Store(nil)
	w.settle(monitors...)
	if view := full.View(); view.Cluster != cluster || len(view.Trouble) > 0 || !full.journal.has("meanwhile") {
		t.Errorf("after the disk recovered: %+v", view)
	}
}

func TestLeaderWithAHungDiskIsReplaced(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	hung, release := w.elect(monitors...), make(chan struct{})
	recoverDisk := sync.OnceFunc(func() { close(release) })
	defer recoverDisk()
	hung.disk.Store(new(func() error { <-release; return nil }))
	without(monitors, hung)[0].commit("meanwhile")
	w.await("the report", func() bool { return hung.troubled("disk is slow") })
	recoverDisk()
	w.await("it to catch up", func() bool { return hung.journal.has("meanwhile") })
}

func TestSeatsWhoseDisksAreAllSlowElectALeader(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	old := w.elect(monitors...)
	rest := without(monitors, old)
	for _, m := range rest {
		m.disk.Store(new(func() error { time.Sleep(800 * time.Millisecond); return nil }))
	}
	rest[0].commit("so that they know their pace")
	old.kill()
	rest[0].commit("slowly")
}

func TestDamagedStoreIsSetAsideAndItsMonitorRejoins(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	page := os.Getpagesize()
	for name, damage := range map[string]func([]byte) []byte{
		"garbage":       func(db []byte) []byte { return bytes.Repeat([]byte("junk"), len(db)/4) },
		"emptied":       func([]byte) []byte { return nil },
		"truncated":     func(db []byte) []byte { return db[:2*page] },
		"broken pages":  func(db []byte) []byte { return append(db[:2*page], bytes.Repeat([]byte{0xfe}, len(db)-2*page)...) },
		"altered entry": func(db []byte) []byte { return bytes.ReplaceAll(db, []byte("precious"), []byte("precioux")) },
	} {
		m := monitors[0]
		m.commit("precious")
		m.kill()
		path := filepath.Join(m.dir, "raft", "log.db")
		db, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, damage(db), 0o600))
		monitors[0] = m.restart()
		w.settle(monitors...)
		_, err = os.Stat(filepath.Join(m.dir, "raft.damaged", "log.db"))
		if err != nil || !monitors[0].troubled("damaged") || !slices.Equal(monitors[0].journal.all(), []string{"precious"}) {
			t.Errorf("%s: %v, %v, %v", name, err, monitors[0].View().Trouble, monitors[0].journal.all())
		}
	}
}

func TestStoreOfFormat1StillOpens(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if *writeFixture {
		saveFixture(w, fmt.Sprint("testdata/format-", defaults.formats.Max))
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format-1")))
	packed, err := os.ReadFile(filepath.Join(dir, "raft", "log.db.gz"))
	must(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	db, err := io.ReadAll(unpacker)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "raft", "log.db"), db, 0o600))

	m := w.startAt("a", "a:26379", dir)
	w.settle(m)
	if got := m.journal.all(); !slices.Equal(got, []string{"1", "2", "3", "4", "in the log"}) || m.View().Peers["b"].Addr != "b:26379" {
		t.Errorf("journal %v, view %+v", got, m.View())
	}
}

// saveFixture writes a store that has a snapshot, a log and a remembered peer.
func saveFixture(w *world, dir string) {
	w.tuning.snapshotAfter, w.tuning.snapshotCheck = 6, 10*time.Millisecond
	m := w.start("a")
	watch("cache", Stake{Quorum: 1}, m)
	w.settle(m)
	m.Introduce("b", "b:26379")
	for i := range 4 {
		m.commit(fmt.Sprint(i + 1))
	}
	w.await("a snapshot", func() bool { first, _ := m.Cluster.disk.FirstIndex(); return first > 1 })
	m.commit("in the log")
	m.kill()

	must(w.t, os.RemoveAll(dir))
	must(w.t, os.CopyFS(dir, os.DirFS(m.dir)))
	path := filepath.Join(dir, "raft", "log.db")
	db, err := os.ReadFile(path)
	must(w.t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(db)
	must(w.t, err)
	must(w.t, packer.Close())
	must(w.t, os.WriteFile(path+".gz", packed.Bytes(), 0o600))
	must(w.t, os.Remove(path))
}
