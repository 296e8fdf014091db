package failover

import (
	"testing"
	"time"
)

func TestSilenceCountsFromWhenAHeldProbeLeaves(t *testing.T) {
	master, now := Addr{Host: "master", Port: 1}, time.Unix(1, 0)
	s := New("self", "group", Settings{Quorum: 1, DownAfter: time.Second, PingPeriod: time.Second}, Seed{Master: master}, now)
	verdictAfter := func(wait time.Duration) Verdict {
		now = now.Add(wait)
		s.Advance(now)
		s.Step()
		return s.own.verdict
	}
	verdictAfter(0)
	s.Held(master)
	if got := verdictAfter(time.Minute); got != Up {
		t.Errorf("it is %s though no probe has left", got)
	}
	s.Sent(master)
	if early, due := verdictAfter(900*time.Millisecond), verdictAfter(200*time.Millisecond); early != Up || due != Silent {
		t.Errorf("the verdicts around down-after are %q and %q", early, due)
	}
}

func TestLagLengthensAWaitAndDoesNotRestartIt(t *testing.T) {
	start := time.Unix(1, 0)
	s := New("self", "group", Settings{DownAfter: time.Second}, Seed{Master: Addr{Host: "master", Port: 1}}, start)
	for _, at := range []time.Duration{500 * time.Millisecond, 1100 * time.Millisecond} {
		s.Advance(start.Add(at))
		s.Lagged(200 * time.Millisecond)
	}
	for at, want := range []bool{false, true} {
		if s.Advance(start.Add(time.Duration(1399+at) * time.Millisecond)); s.waited(start, time.Second) != want {
			t.Errorf("after %v, the wait is over: %v", s.now.Sub(start), !want)
		}
	}
}
