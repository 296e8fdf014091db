package quorum

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/quorum/link"
)

const aWhile = 600 * time.Millisecond

func seatless(monitors ...*monitor) func() bool {
	return func() bool {
		return !slices.ContainsFunc(monitors, func(m *monitor) bool { return m.View().Cluster != "" })
	}
}

func TestApplicantOutwaitsAFounderThatStalls(t *testing.T) {
	now := time.Now()
	founder := link.Peer[status]{State: Silent, Since: now, Status: status{Cluster: "new", Founding: true, Format: 1}}
	f := &facts{
		memory: new(memory), now: now, tuning: &defaults, self: status{Cluster: "new", Seat: "b/1", Running: true},
		peers: map[string]link.Peer[status]{"a": founder},
	}
	if reason := f.reasonToLeave(); reason != "" {
		t.Errorf("it left at once, because %s", reason)
	}
	if f.now = now.Add(gatherLimit); f.reasonToLeave() == "" {
		t.Error("it waits for ever")
	}
}

func TestMonitorsThatStartTogetherFoundOneCluster(t *testing.T) {
	t.Parallel()
	for _, ids := range []string{"a b", "a b c", "a b c d e", "a b c d e f g"} {
		monitors := newWorld(t).cluster(ids)
		for _, m := range monitors {
			m.commit("from " + m.id)
			for _, view := range m.viewsShown() {
				if view.Cluster != "" && view.Cluster != monitors[0].View().Cluster {
					t.Errorf("%s once sat in a second cluster, %s", m.id, view.Cluster)
				}
			}
		}
		for _, m := range monitors {
			m.kill()
		}
	}
}

func TestLoneMonitorListensBeforeItFounds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	alone, cautious := w.start("a"), w.start("b")
	began := time.Now()
	watch("cache", Stake{Quorum: 2}, cautious)
	watch("cache", Stake{Quorum: 1}, alone)
	w.settle(alone)
	if waited := time.Since(began); waited < w.tuning.listenFor {
		t.Errorf("founded after %v", waited)
	}
	alone.commit("x")
	w.holds("quorum 2 does not found alone", aWhile, seatless(cautious))

	alone = alone.restart()
	w.settle(alone)
	if !alone.journal.has("x") {
		t.Error("a restart lost the log")
	}
}

func TestFoundingNeedsQuorumAndAMajorityOfSupervisors(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.answerAt("sentinel:26379", ErrForeign)
	outnumbered, short := w.startAll("a b"), w.startAll("c d")
	for _, m := range outnumbered {
		m.Introduce("sentinel", "sentinel:26379")
	}
	watch("cache", Stake{Quorum: 2, Supervisors: []string{"sentinel", "dead"}}, outnumbered...)
	watch("cache", Stake{Quorum: 3, Supervisors: []string{"dead"}}, short...)
	w.holds("nobody founds", aWhile, seatless(slices.Concat(outnumbered, short)...))

	watch("cache", Stake{Quorum: 2, Supervisors: []string{"sentinel"}}, outnumbered...)
	watch("cache", Stake{Quorum: 5}, short...) // capped at the two that exist
	w.settle(outnumbered...)
	w.settle(short...)
}

func TestLatecomersJoinAndLearnOfPeersThatShareNoGroup(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	leader := w.elect(monitors...)
	leader.commit("early")
	late := w.start("d")
	watch("sessions", Stake{Quorum: 2}, without(monitors, leader)[0], late)
	w.settle(append(monitors, late)...)
	if !late.journal.has("early") {
		t.Error("the latecomer is current without the log")
	}
}

func TestLostDirectoriesHeal(t *testing.T) {
	t.Parallel()
	for lost := 1; lost <= 3; lost++ {
		for _, kept := range []string{"id", "address"} {
			t.Run(fmt.Sprintf("%d lost, same %s", lost, kept), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				monitors := w.cluster("a b c")
				before := monitors[0].View().Cluster
				monitors[0].commit("old")
				for _, m := range monitors[:lost] {
					m.kill()
				}
				for i, m := range monitors[:lost] {
					if kept == "id" {
						monitors[i] = w.startAt(m.id, "new-"+m.addr, t.TempDir())
					} else {
						monitors[i] = w.startAt("new-"+m.id, m.addr, t.TempDir())
					}
				}
				watch("cache", usual, monitors...)
				w.settle(monitors...).commit("new")
				for _, m := range monitors {
					if same := m.View().Cluster == before; same != (lost == 1) || m.journal.has("old") != same {
						t.Errorf("%s: same cluster %v, journal %v", m.id, same, m.journal.all())
					}
				}
			})
		}
	}
}

func TestClusterSurvivesNewAddressesAndIDsWhenDirectoriesStay(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	monitors[0].commit("old")
	for _, move := range []func(i int, m *monitor) (id, addr string){
		func(_ int, m *monitor) (string, string) { return m.id, "new-" + m.addr },
		func(i int, m *monitor) (string, string) { return m.id, "new-" + "bca"[i:i+1] + ":26379" },
		func(_ int, m *monitor) (string, string) { return "new-" + m.id, m.addr },
	} {
		for _, m := range monitors {
			m.kill()
		}
		for i, m := range monitors {
			id, addr := move(i, m)
			monitors[i] = w.startAt(id, addr, m.dir)
		}
		watch("cache", usual, monitors...)
		w.settle(monitors...)
		if !monitors[2].journal.has("old") {
			t.Fatal("the log was lost")
		}
	}
}

func TestClustersOnTheSameMasterMergeIntoTheOlder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	older, newer := w.cluster("x y z"), w.cluster("a b c")
	older[0].commit("kept")
	newer[0].commit("dropped")
	winner := older[0].View().Cluster
	watch("cache", usual, older[0], newer[0])
	w.settle(slices.Concat(older, newer)...)
	for _, m := range newer {
		if m.View().Cluster != winner || !slices.Equal(m.journal.all(), []string{"kept"}) {
			t.Errorf("%s is in %s with %v", m.id, m.View().Cluster, m.journal.all())
		}
	}
}

func TestClustersOnDifferentMastersStayApartAndSaySo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ours, theirs := w.cluster("a b c"), w.cluster("x y z")
	watch("cache", Stake{Quorum: 2, Subject: "master-2"}, theirs...)
	ours[0].Introduce(theirs[0].id, theirs[0].addr)
	theirs[0].Introduce(ours[0].id, ours[0].addr)
	w.await("both to report it", func() bool { return ours[0].troubled("stay apart") && theirs[0].troubled("stay apart") })

	ours[1].kill()
	ours[2].kill()
	own := ours[0].View().Cluster
	w.holds("even a remnant stays out", remnantAfter+aWhile, func() bool {
		return ours[0].View().Cluster == own && len(theirs[0].View().Seats) == 3
	})
}

func TestRemnantJoinsItsPeersWorkingCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old := w.cluster("a b c")
	old[1].kill()
	old[2].kill()
	fresh := w.cluster("x y")
	working := fresh[0].View().Cluster
	all := append(fresh, old[0])
	watch("cache", usual, all...)
	if got := w.settle(all...).View().Cluster; got != working {
		t.Errorf("the working cluster gave way to %s", got)
	}
}

// stranded returns a survivor and two newcomers that nothing proves to have replaced the dead.
func stranded(w *world) []*monitor {
	old := w.cluster("a b c")
	old[1].kill()
	old[2].kill()
	monitors := append(w.startAll("x y"), old[0])
	watch("cache", usual, monitors...)
	w.await("the advice", func() bool { return monitors[0].troubled("picket recover") && monitors[1].troubled("picket recover") })
	return monitors
}

func TestRenewalByAQuorumFoundsAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := stranded(w)
	monitors[0].SetStake("cache", Stake{Quorum: 2, Supervisors: []string{"a", "b", "c", "y"}, Subject: usual.Subject, Renewed: true})
	w.holds("one renewal is not enough", aWhile, seatless(monitors[:2]...))
	monitors[2].SetStake("cache", Stake{Quorum: 2, Supervisors: []string{"b", "c", "x", "y"}, Subject: usual.Subject, Renewed: true})
	w.settle(monitors...).commit("x")
}

func TestRecoverRefoundsFromASurvivor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c d e")
	if _, err := monitors[0].Recover(t.Context(), true); err == nil || !strings.Contains(err.Error(), "leads") {
		t.Fatalf("recovering a working cluster: %v", err)
	}
	for _, m := range monitors[2:] {
		m.kill()
	}
	survivor, before := monitors[0], monitors[0].View().Cluster
	w.await("the loss", func() bool {
		_, err := survivor.Recover(t.Context(), false)
		return err == nil && !slices.ContainsFunc(monitors[2:], func(m *monitor) bool { return !survivor.sees(m, Refused) })
	})
	if survivor.View().CutOff {
		t.Error("refused connections count as being cut off")
	}
	plan, err := survivor.Recover(t.Context(), false)
	if err != nil || !strings.Contains(plan, "join it:\n  b at b:26379") || !strings.Contains(plan, "e at e:26379 (refused)") ||
		survivor.View().Cluster != before {
		t.Fatalf("the plan alone: %v\n%s", err, plan)
	}
	_, err = survivor.Recover(t.Context(), true)
	must(t, err)
	w.settle(monitors[:2]...).commit("x")
}
