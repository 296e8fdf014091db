package quorum

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"
)

func TestPeerStatesFollowWhatAnswersAtTheAddress(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start("a")
	b := &monitor{id: "b", addr: "b:26379"}
	a.Introduce(b.id, b.addr)
	w.await("refused", func() bool { return a.sees(b, Refused) })
	w.answerAt(b.addr, ErrForeign)
	w.await("a Sentinel", func() bool { return a.sees(b, Foreign) && a.View().Peers["b"].Sentinel })
	w.answerAt(b.addr, ErrDenied)
	w.await("denied", func() bool { return a.sees(b, Denied) && a.troubled("password") })
	w.answerAt(b.addr, nil)
	b = w.start("b")
	b.Introduce(a.id, a.addr)
	w.await("a Picket", func() bool { return a.sees(b, Alive) && !a.View().Peers["b"].Sentinel })

	b.kill()
	c := w.startAt("c", b.addr, t.TempDir())
	w.await("another monitor at the address to count as refused", func() bool { return a.sees(b, Refused) })
	watch("cache", usual, a, c)
	w.await("the replacement", func() bool { return a.sees(c, Alive) && len(a.View().Peers) == 1 })
}

func TestStrangersAndImpostorsGetNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	monitors := w.cluster("b c d")
	monitors[0].kill()
	target := w.elect(monitors[1:]...)
	target.Publish("secret", []byte("1"))
	var outsiders []*monitor
	for i, id := range []string{"a", "z", "b", without(monitors[1:], target)[0].id} {
		outsider := w.startAt(id, fmt.Sprint("outside-", i), t.TempDir())
		outsider.Introduce(target.id, target.addr)
		outsider.SetStake("cache", Stake{Quorum: 2, Supervisors: []string{target.id}, Subject: usual.Subject})
		outsider.Publish("lie", []byte("1"))
		outsiders = append(outsiders, outsider)
	}
	w.holds("they stay outside", time.Second, func() bool {
		return agree(monitors[1:]) != nil && !slices.ContainsFunc(outsiders, func(o *monitor) bool {
			return o.sees(target, Alive) || o.View().Cluster != "" || o.hears(target.id+"/secret", "1") || target.hears(o.id+"/lie", "1")
		})
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, outsider := range outsiders {
		if w.dialled[outsider.addr] {
			t.Errorf("%s was dialled", outsider.addr)
		}
	}
}

func TestGossipArrivesInOrderAndIsWithdrawnOnRestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.tuning.repairEvery = 20 * time.Millisecond
	a, b := w.start("a"), w.start("b")
	for i := range 3000 {
		a.Publish(fmt.Sprint("key", i), []byte("early"))
	}
	a.Introduce(b.id, b.addr)
	b.Introduce(a.id, a.addr)
	w.await("keys published before the link", func() bool { return b.hears("a/key0", "early") && b.hears("a/key2999", "early") })

	for i := range 2000 {
		a.Publish("count", []byte(strconv.Itoa(10000+i)))
	}
	a.Publish("key0", nil)
	w.await("the last value", func() bool { return b.hears("a/count", "11999") && b.hears("a/key0", "") })
	if values := b.gossipOf("a/count"); !slices.IsSorted(values) {
		t.Errorf("an older value followed a newer: %v", values)
	}
	a.restart()
	w.await("the withdrawal", func() bool { return b.hears("a/count", "") && b.hears("a/key2999", "") })
}

func TestMemberlistCarriesGossipAroundABrokenLink(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.tuning.repairEvery = 50 * time.Millisecond
	monitors := w.cluster("a b c")
	a, c := monitors[0], monitors[2]
	w.await("membership", func() bool { return a.gossip.Member("c") && c.gossip.Member("a") })
	w.cut([]*monitor{a}, c)
	a.Publish("k", []byte("v"))
	w.await("the repair", func() bool { return c.hears("a/k", "v") })
}
