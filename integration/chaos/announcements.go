package main

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

const askInterval = 25 * time.Millisecond

// announcements checks all the time that each epoch has one master, and that no monitor goes back to an older one.
type announcements struct {
	run   *run
	stops map[*harness.Monitor]func()

	mu      sync.Mutex
	masters map[uint64]*harness.Node
	newest  uint64
}

func newAnnouncements(r *run) *announcements {
	a := &announcements{run: r, stops: map[*harness.Monitor]func(){}, masters: map[uint64]*harness.Node{0: r.Master()}}
	for _, m := range r.Monitors {
		a.watch(m)
	}
	r.t.Cleanup(func() {
		for m := range a.stops {
			a.forget(m)
		}
		r.totals.failovers = a.changes()
	})
	return a
}

func (a *announcements) watch(m *harness.Monitor) {
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		var previous harness.Announcement
		m.Announcements(ctx, a.run.Group, askInterval, func(next harness.Announcement) {
			if next != previous {
				a.check(m, previous, next)
			}
			previous = next
		})
	})
	a.stops[m] = func() { cancel(); watching.Wait() }
}

func (a *announcements) forget(m *harness.Monitor) {
	a.stops[m]()
	delete(a.stops, m)
}

func (a *announcements) check(m *harness.Monitor, previous, next harness.Announcement) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if next.Epoch < previous.Epoch {
		a.run.violation("%s announced %s in epoch %d after %s in epoch %d",
			m.Name, next.Master.Name, next.Epoch, previous.Master.Name, previous.Epoch)
	}
	switch known := a.masters[next.Epoch]; {
	case known == nil:
		a.masters[next.Epoch], a.newest = next.Master, max(a.newest, next.Epoch)
		a.run.note("  epoch %d: %s", next.Epoch, next.Master.Name)
	// Epoch 0 is also that of a new monitor, which has only its config and the nodes to go by.
	case known != next.Master && next.Epoch > 0:
		a.run.violation("%s announced %s in epoch %d, which has the master %s", m.Name, next.Master.Name, next.Epoch, known.Name)
	}
}

// latest is the master of the newest epoch.
func (a *announcements) latest() *harness.Node {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.masters[a.newest]
}

// changes counts the epochs that brought another master.
func (a *announcements) changes() (count int) {
	epochs := slices.Sorted(maps.Keys(a.masters))
	for i := 1; i < len(epochs); i++ {
		if a.masters[epochs[i]] != a.masters[epochs[i-1]] {
			count++
		}
	}
	return count
}
