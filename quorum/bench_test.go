package quorum

import (
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func BenchmarkFounding(b *testing.B) {
	for b.Loop() {
		for _, m := range newWorld(b).cluster("a b c") {
			m.kill()
		}
	}
}

func BenchmarkCommitFromAFollower(b *testing.B) {
	w := newWorld(b)
	monitors := w.cluster("a b c")
	follower := without(monitors, w.elect(monitors...))[0]
	for b.Loop() {
		follower.commit("x")
	}
}

func BenchmarkCommitAfterTheLeaderDies(b *testing.B) {
	w := newWorld(b)
	monitors := w.cluster("a b c")
	for b.Loop() {
		leader := agree(monitors)
		monitors = without(monitors, leader)
		leader.kill()
		monitors[0].commit("x")
		b.StopTimer()
		monitors = append(monitors, leader.restart())
		w.settle(monitors...)
		b.StartTimer()
	}
}

func BenchmarkCommitAfterAPartitionHeals(b *testing.B) {
	w := newWorld(b)
	monitors := w.cluster("a b c")
	for b.Loop() {
		b.StopTimer()
		w.cut(monitors, monitors...)
		for _, m := range monitors {
			w.await("no leader", func() bool { return m.running.Load().State().Role == raft.Candidate })
		}
		b.StartTimer()
		w.heal()
		monitors[0].commit("x")
	}
}

func BenchmarkIdle(b *testing.B) {
	newWorld(b).cluster("a b c")
	used := func() time.Duration {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(100*float64(used()-before)/float64(b.Elapsed())/3, "%core/monitor")
}
