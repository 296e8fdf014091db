package failover

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

func TestDeadMonitorsWithNoSeatAreReportedAndInTimeForgotten(t *testing.T) {
	seed := Seed{Master: Addr{Host: "master", Port: 1}, Peers: map[string]Addr{}}
	for i := range maxPeers {
		seed.Peers[fmt.Sprint(i)] = Addr{Host: "peer", Port: i + 1}
	}
	start := time.Unix(1, 0)
	s := New("self", "group", Settings{Quorum: 2, DownAfter: time.Second}, seed, start)
	cluster := Cluster{Seats: []string{"0", "self"}, Peers: map[string]Peer{"1": {Alive: true}, "2": {Sentinel: true}}}
	s.Advance(start.Add(2 * forgetPeerAfter))
	s.SetCluster(cluster)
	if !slices.ContainsFunc(s.problems(), func(p status.Problem) bool { return p.Code == "too-many-peers" }) {
		t.Errorf("without a majority, and with %d peers, it reports %v", len(s.Peers()), s.problems())
	}
	cluster.Majority = true
	s.SetCluster(cluster)
	if got := s.Peers(); !slices.Equal(got, []string{"0", "1", "2"}) {
		t.Errorf("it keeps %v, and not just the seated, the living and real Sentinels", got)
	}
}
