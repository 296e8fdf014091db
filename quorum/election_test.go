package quorum

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/quorum/seat"
)

func (m *monitor) term() uint64 { return m.running.Load().State().Term }

func TestProposalsFromAllSeatsApplyInOneOrder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	leader := w.elect(monitors...)
	before := leader.writes.Load()
	var proposers sync.WaitGroup
	for i := range 300 {
		proposers.Go(func() { monitors[i%3].commit(fmt.Sprint(i)) })
	}
	proposers.Wait()
	if writes := leader.writes.Load() - before; writes >= 300 {
		t.Errorf("300 concurrent proposals took %d writes", writes)
	}
	for _, m := range monitors {
		w.await("equal journals", func() bool { return slices.Equal(m.journal.all(), leader.journal.all()) })
	}
	if _, err := leader.Propose(t.Context(), make([]byte, seat.MaxCommand+1)); err == nil {
		t.Error("an oversized command was accepted")
	}
	if _, err := w.start("x").Propose(t.Context(), nil); !errors.Is(err, ErrNoSeat) {
		t.Errorf("proposing without a seat: %v", err)
	}
}

func TestSyncsShareEntriesAndEachSeesAllThatCameBefore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	leader := w.elect(monitors...)
	follower := without(monitors, leader)[0]
	follower.disk.Store(new(func() error { time.Sleep(20 * time.Millisecond); return nil }))
	_, before := leader.Position()
	var callers sync.WaitGroup
	for i := range 100 {
		callers.Go(func() {
			leader.commit(fmt.Sprint(i))
			if err := follower.Sync(t.Context()); err != nil || !follower.journal.has(fmt.Sprint(i)) {
				t.Errorf("synced without command %d: %v", i, err)
			}
		})
	}
	callers.Wait()
	if _, after := leader.Position(); after-before >= 200 {
		t.Errorf("100 commands and 100 syncs took %d entries", after-before)
	}
}

func TestIdleClusterWritesNothingAndShowsNothingNew(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	monitors[0].commit("last")
	m := monitors[1]
	w.await("the last commit", func() bool { return m.journal.has("last") && len(m.View().Peers) == 2 })
	writes, views := m.writes.Load(), len(m.viewsShown())
	w.holds("nothing happens", 1200*time.Millisecond, func() bool { return m.writes.Load() == writes && len(m.viewsShown()) == views })
}

// Campaign leans on how Raft treats a TimeoutNow from the node itself, which it does not document.
func TestCampaignWinsWithoutWaitingForATimeout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	// Under a healthy leader no timeout ever fires, so only the campaign can move the lead.
	challenger := without(monitors, w.elect(monitors...))[0]
	challenger.commit("caught up")
	challenger.running.Load().Campaign(challenger.term())
	w.await("the challenger to lead", func() bool { return agree(monitors) == challenger })
}

func TestCampaignRestartsAStuckCandidate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	leader := w.elect(monitors...)
	followers := without(monitors, leader)
	survivor := followers[0]
	// The leader goes last, or the followers would hold an election of their own.
	followers[1].kill()
	w.await("the verdict", func() bool { return survivor.sees(followers[1], Refused) })
	leader.kill()
	running, term := survivor.running.Load(), survivor.term()
	running.Campaign(term)
	w.await("a candidate", func() bool { s := running.State(); return s.Role == raft.Candidate && s.Term == term+1 })
	running.Campaign(term + 1)
	// Left to itself it would only hold pre-votes, which never raise the term.
	w.await("a second election", func() bool { s := running.State(); return s.Role == raft.Candidate && s.Term == term+3 })
}

func TestSurvivorsStayCurrentAndCommitThroughTheLeadersDeath(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c d e")
	for round := range 2 {
		leader := w.elect(monitors...)
		monitors = without(monitors, leader)
		survivor := monitors[0]
		seen := len(survivor.viewsShown())
		leader.kill()
		survivor.commit(fmt.Sprint(round))
		w.await("the verdict", func() bool { return survivor.sees(leader, Refused) })
		for _, view := range survivor.viewsShown()[seen:] {
			if !view.Majority || !view.Current {
				t.Errorf("during the election: %+v", view)
			}
		}
	}
}

func TestRollingRestartsLoseNoCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	for i := range 9 {
		monitors[i%3].kill()
		monitors[(i+1)%3].commit(fmt.Sprint(i))
		monitors[i%3] = monitors[i%3].restart() // with no introductions: it remembers its peers
		m := monitors[i%3]
		w.await("the restarted monitor", func() bool { return m.View().Current })
		if got := m.journal.all(); len(got) != i+1 {
			t.Fatalf("current with only %v", got)
		}
	}
}

func TestCutOffLeaderStopsAndCatchesUpAfterTheHeal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	leader := w.elect(monitors...)
	rest := without(monitors, leader)
	w.cut(rest, leader)
	rest[0].commit("majority")
	w.await("the old leader to know", func() bool {
		view := leader.View()
		return view.CutOff && !view.Majority && !view.Current && view.Leader == "" && leader.sees(rest[0], Silent)
	})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := leader.Propose(ctx, []byte("minority")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a minority's proposal: %v", err)
	}
	w.heal()
	w.settle(monitors...)
	if got := leader.journal.all(); !slices.Equal(got, []string{"majority"}) {
		t.Errorf("after the heal: %v", got)
	}
}

func TestOneBadLinkCausesNoElection(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("a b c")
	leader := w.elect(monitors...)
	follower, term := without(monitors, leader)[0], leader.term()
	w.cut([]*monitor{follower}, leader)
	w.await("silence", func() bool { return follower.sees(leader, Silent) })
	w.holds("the term stays", aWhile, func() bool { return leader.term() == term && follower.term() == term })
}
