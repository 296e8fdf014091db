package failover

import (
	"testing"
	"time"
)

// loneMonitor is a supervisor whose cluster has lost its majority to real Sentinels, and one node
// that answers every probe at once.
type loneMonitor struct {
	*Supervisor
	master Info
	clock  time.Time
}

var (
	masterAddr   = Addr{Host: "10.0.0.1", Port: 6379}
	sentinelAddr = Addr{Host: "10.0.0.2", Port: 26379}
)

func newLoneMonitor() *loneMonitor {
	m := &loneMonitor{master: Info{RunID: "first", Master: true, ReplID: "era", Keys: 1}, clock: time.Unix(1000, 0)}
	settings := Settings{Quorum: 2, DownAfter: time.Second, PingPeriod: time.Second, InfoPeriod: time.Second, HelloPeriod: time.Second}
	m.Supervisor = New("self", "group", settings, Seed{Master: masterAddr, Peers: map[string]Addr{"sentinel": sentinelAddr}}, m.clock)
	m.SetRecord(&Record{
		Revision: 1, Master: masterAddr, MasterRunID: "first", Chain: Chain{{ID: "era"}},
		Members: []Member{{Addr: masterAddr}}, Watchers: []string{"gone", "self"},
	})
	m.SetCluster(Cluster{Seats: []string{"gone", "self"}, Peers: map[string]Peer{"sentinel": {Alive: true, Sentinel: true}}})
	return m
}

// runFor returns how often the supervisor asked for its memory to be saved.
func (m *loneMonitor) runFor(d time.Duration) (saves int) {
	for end := m.clock.Add(d); m.clock.Before(end); m.clock = m.clock.Add(time.Millisecond) {
		m.Advance(m.clock)
		actions, _ := m.Step()
		probed := false
		for _, action := range actions {
			switch action.(type) {
			case Save:
				saves++
			case Probe:
				probed = true
			}
		}
		if probed {
			m.Advance(m.clock)
			m.Probed(Answer{Node: masterAddr, Info: new(m.master), Session: 1})
		}
	}
	return saves
}

func TestMasterThatRestartsUnderSentinelsIsAcceptedOnce(t *testing.T) {
	m := newLoneMonitor()
	m.runFor(time.Second)
	m.master.RunID, m.master.ReplID = "second", "new era"
	if saves := m.runFor(5 * time.Second); saves != 1 {
		t.Errorf("the memory changed %d times, want once", saves)
	}
	if ballot, _ := m.Vote(masterAddr, 0, "*"); ballot.Down {
		t.Error("Sentinels are told that their master is down")
	}
}

func TestHelloOfAnotherDeploymentIsIgnoredAtAKnownPeerAddress(t *testing.T) {
	m := newLoneMonitor()
	m.runFor(time.Second)
	m.master = Info{RunID: "other", Master: true, ReplID: "other era", Keys: 1}
	m.SetCluster(Cluster{Seats: []string{"gone", "self"}})
	m.runFor(time.Second)
	m.Heard(masterAddr, Hello{ID: "other", Addr: sentinelAddr, Epoch: 9, Master: Addr{Host: "10.9.9.9", Port: 6379}, MasterEpoch: 9})
	m.runFor(time.Second)
	if master, _ := m.Lookup(); master != masterAddr {
		t.Errorf("the master became %s", master)
	}
}
