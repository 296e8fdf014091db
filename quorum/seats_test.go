package quorum

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestReplacingMonitorsOneByOneKeepsThreeSeats(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	for i := range 10 {
		monitors[0].kill()
		monitors = append(monitors[1:], w.start(fmt.Sprint("new", i)))
		watch("cache", usual, monitors...)
		w.settle(monitors...).commit(fmt.Sprint(i))
	}
	if got := monitors[2].journal.all(); len(got) < 9 {
		t.Errorf("the last monitor has only %v", got)
	}
}

func TestLongDeadSeatGoesDownToThreeAndItsMonitorMayReturn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.tuning.longDead = 100 * time.Millisecond
	monitors := w.cluster("a b c d")
	monitors[3].kill()
	w.settle(monitors[:3]...).commit("meanwhile")

	monitors[2].kill()
	w.holds("three seats stay", aWhile, func() bool { return len(monitors[0].View().Seats) == 3 })
	monitors[2], monitors[3] = monitors[2].restart(), monitors[3].restart()
	w.settle(monitors...)
	if !monitors[3].journal.has("meanwhile") {
		t.Error("the returning monitor is current without the log")
	}
}

func TestForgetDropsOnlyADeadPeer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c d e")
	followers := without(monitors, w.elect(monitors...))
	asked, dead := followers[0], followers[1]
	if err := asked.Forget(t.Context(), dead.id); err == nil || !strings.Contains(err.Error(), "alive") {
		t.Fatalf("forgetting a live monitor: %v", err)
	}
	dead.Publish("k", []byte("v"))
	w.await("gossip", func() bool { return asked.hears(dead.id+"/k", "v") })
	dead.kill()
	rest := without(monitors, dead)
	for _, m := range rest {
		w.await("the death", func() bool { return m.sees(dead, Refused) })
	}
	must(t, asked.Forget(t.Context(), dead.id))
	w.settle(rest...)
	w.await("the peer and its gossip to go", func() bool {
		_, known := asked.View().Peers[dead.id]
		return !known && asked.hears(dead.id+"/k", "")
	})
}

func TestForgetThatCannotCommitGivesUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	leader := w.elect(monitors...)
	dead, hung, release := without(monitors, leader)[0], without(monitors, leader)[1], make(chan struct{})
	defer close(release)
	hung.disk.Store(new(func() error { <-release; return nil }))
	dead.kill()
	w.await("the death", func() bool { return leader.sees(dead, Refused) })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := leader.Forget(ctx, dead.id); err == nil || ctx.Err() != nil {
		t.Errorf("got %v, and the caller's own deadline says %v", err, ctx.Err())
	}
}

func TestFormatAdvancesOnlyOnceEverySeatSupportsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	format := func(m *monitor) int {
		m.Cluster.mu.Lock()
		defer m.Cluster.mu.Unlock()
		return m.Cluster.disk.Identity().Format
	}
	w.tuning.formats.Max = 2
	for i := range monitors {
		w.settle(monitors...).commit(fmt.Sprint(i))
		if got := format(monitors[0]); got != 1 {
			t.Fatalf("format %d with %d of 3 upgraded", got, i)
		}
		monitors[i] = monitors[i].restart()
	}
	for _, m := range monitors {
		w.await("format 2", func() bool { return format(m) == 2 })
	}

	monitors[0].kill()
	if _, err := Open(monitors[0].options()); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("opening a newer store: %v", err)
	}
	w.tuning.formats.Max = 1
	old := w.start("old")
	watch("cache", usual, old, monitors[1])
	w.await("the older monitor to say why it has no seat", func() bool { return old.troubled("cluster of format 2") })

	w.tuning.formats.Min, w.tuning.formats.Max = 3, 4
	future := w.start("future")
	watch("cache", usual, future, monitors[1])
	w.await("both to say why they cannot talk", func() bool {
		return future.troubled("supports formats 1 to 2") && monitors[1].troubled("supports formats 3 to 4")
	})
}
