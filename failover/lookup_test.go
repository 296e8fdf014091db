package failover

import (
	"testing"
	"time"
)

func TestMasterFoundThroughAReplicaIsNotAnnouncedUnderTheOldEpoch(t *testing.T) {
	named, actual := Addr{Host: "10.0.0.1", Port: 6379}, Addr{Host: "10.0.0.2", Port: 6379}
	nodes := map[Addr]Info{
		named:  {RunID: "named", ReplID: "era", Follows: actual, LinkUp: true, Priority: 100, Keys: 1},
		actual: {RunID: "actual", ReplID: "era", Master: true, Keys: 1, Replicas: []Downstream{{Addr: named, Online: true}}},
	}
	for epoch, wantAnswer := range map[uint64]bool{0: true, 9: false} {
		now := time.Unix(1000, 0)
		settings := Settings{Quorum: 2, DownAfter: time.Second, PingPeriod: time.Second, InfoPeriod: time.Second, HelloPeriod: time.Second}
		s := New("self", "group", settings, Seed{Master: named, MasterEpoch: epoch, Peers: map[string]Addr{"peer": sentinelAddr}}, now)
		for range 100 {
			now = now.Add(10 * time.Millisecond)
			s.Advance(now)
			s.Step()
			for addr, info := range nodes {
				s.Advance(now)
				s.Probed(Answer{Node: addr, Info: &info, Session: 1})
			}
		}
		if master, answers := s.Lookup(); master != actual || answers != wantAnswer {
			t.Errorf("with epoch %d in its config, it has %s, and answering is %v", epoch, master, answers)
		}
	}
}
