package main

import (
	"bytes"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/status"
)

var nodeA, nodeB, nodeC = status.Addr{Host: "192.0.2.1", Port: 1}, status.Addr{Host: "192.0.2.2", Port: 1}, status.Addr{Host: "192.0.2.3", Port: 1}

// failedOver is a monitor whose group has just lost nodeB, and 25 bytes with it.
func failedOver(name string) status.Monitor {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	return status.Monitor{
		ID: "me", Cluster: status.Cluster{ID: "c", Leader: "me", Majority: true},
		Groups: []*status.Group{{
			Name: name, Ready: true, Current: true,
			Master: status.Node{Link: status.Link{Addr: nodeA, Connected: true}, Role: "master", Offset: 100, InfoAt: at},
			Replicas: []status.Node{
				{Link: status.Link{Addr: nodeB, Connected: true}, Role: "slave", Offset: 60, Lag: 40, InfoAt: at, LinkUp: true, Follows: nodeA},
			},
			Problems: []status.Problem{{Code: "blind", Node: nodeB, Detail: "NOAUTH " + name, Remedy: "set auth-pass"}},
			History: []status.Operation{{
				Epoch: 3, Kind: "failover", Cause: "gone", From: nodeB, To: nodeA, Outcome: "promoted",
				Down: at, Promoted: at.Add(12 * time.Millisecond), Votes: []status.Vote{{Monitor: "me", Verdict: "gone"}},
				Candidates: []status.Candidate{
					{Node: nodeB, ReplID: "x", Offset: 34, Reason: name},
					{Node: nodeA, ReplID: "x", Offset: 9, Reason: "chosen", Source: true},
					{Node: nodeC, ReplID: "other", Offset: 999, Reason: "stranger"},
				},
			}},
		}},
	}
}

func TestReportsShowLagProblemsAndEvidence(t *testing.T) {
	m := startFakeMonitor(t, failedOver("m"), map[string]string{})
	expectRun(t, "status"+m.flag(), "", 0, "me leader", "Group m: ready to fail over", "192.0.2.2:1 replica 60 40 B 0 - up",
		"FAULT m at 192.0.2.2:1: NOAUTH")
	expectRun(t, "status --json"+m.flag(), "", 0, `"leader":"me"`)
	expectRun(t, "status other"+m.flag(), "", 1, `no group matches "other"`)
	expectRun(t, "doctor"+m.flag(), "", 1, "Cause: NOAUTH m Remedy: set auth-pass", "1 fault")
	expectRun(t, "history"+m.flag(), "", 0, "m 3 failover gone 192.0.2.2:1 192.0.2.1:1 promoted 12.0 ms")
	expectRun(t, "explain m 3"+m.flag(), "", 0, "at least 25 bytes", "12.0 ms the master takes writes", m.addr.String()+" gone")
	expectRun(t, "explain m 2"+m.flag(), "", 1, "no such failover")
	expectRun(t, "__complete switchover"+m.flag()+" m", "", 0, "m :4")
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	m := startFakeMonitor(t, failedOver("m\x1b[2J\u009b\u202e\x7f\r"), map[string]string{"PICKET RESUME *": "-ERR \x1b[2J"})
	for _, command := range []string{"status", "doctor", "history", "explain", "resume *"} {
		for _, format := range []string{"", " --json"} {
			var out bytes.Buffer
			execute(t.Context(), strings.Fields(command+format+m.flag()), nil, &out, &out)
			if text := out.String(); !strings.Contains(text, "[2J") ||
				strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
				t.Errorf("picket %s%s printed %q", command, format, text)
			}
		}
	}
}

func TestColourTakesNoRoomInATable(t *testing.T) {
	var out bytes.Buffer
	table := printer{out: &out, colour: true}.table("", "HEAD", "X")
	table.row(good("up"), "y")
	table.flush()
	if want := "HEAD  X\n\x1b[32mup\x1b[0m    y\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestAnEventIsPrintedOnceUnlessAMonitorRepeatsIt(t *testing.T) {
	f, at := &feed{echoes: map[string]*echo{}}, time.Now()
	for i, step := range []struct {
		monitor string
		after   time.Duration
		echo    bool
	}{{"a", 0, false}, {"b", 0, true}, {"a", 0, false}, {"b", 0, true}, {"c", 2 * echoTime, false}} {
		if got := f.isEcho(client.Event{At: at.Add(step.after), Monitor: step.monitor, Name: "+sdown"}); got != step.echo {
			t.Errorf("step %d: echo is %t", i, got)
		}
	}
}

func TestWhomParksUnlessAnotherNodeIsSurelyTheMaster(t *testing.T) {
	if a := advise(t.Context(), failedOver("m").Groups[0], true, nodeC); a.Follow != nodeA {
		t.Errorf("a new node should follow the master, got %+v", a)
	}
	for name, spoil := range map[string]func(*status.Group){
		"it is the master":      func(g *status.Group) { g.Master.Addr = nodeB },
		"the monitor is behind": func(g *status.Group) { g.Current = false },
		"the master is down":    func(g *status.Group) { g.Master.DownSince = time.Now() },
		"the master is parked":  func(g *status.Group) { g.Master.Role = "slave" },
		"a failover runs":       func(g *status.Group) { g.History[0].Outcome = "" },
		"the host is not plain": func(g *status.Group) { g.Master.Addr = status.Addr{Host: "a --dir *", Port: 2} },
	} {
		g := failedOver("m").Groups[0]
		spoil(g)
		if a := advise(t.Context(), g, true, nodeB); a.arguments() != "--replicaof 127.0.0.1 0" || !a.final {
			t.Errorf("%s: got %+v", name, a)
		}
	}
}

func TestDrainWaitsForAnOperationThatMayPromoteANodeOnTheHost(t *testing.T) {
	view := failedOver("m")
	g := view.Groups[0]
	g.Drained, g.History[0].Outcome = []string{nodeB.Host}, ""
	m := startFakeMonitor(t, view, map[string]string{"PICKET DRAIN " + nodeB.Host: "*1\r\n$1\r\nm"})
	expectRun(t, "drain --wait 1ms "+nodeB.Host+m.flag(), "", 1, "a failover is under way")
}

func TestDoctorTellsACopiedIDFromASecondAddress(t *testing.T) {
	view := status.Monitor{ID: "a", Inspection: status.Inspection{Started: time.Now()}}
	first, alias := startFakeMonitor(t, view, map[string]string{}), startFakeMonitor(t, view, map[string]string{})
	view.Inspection.Started = view.Inspection.Started.Add(time.Second)
	copied := startFakeMonitor(t, view, map[string]string{})
	expectRun(t, "doctor"+first.flag()+alias.flag(), "", 0, "0 faults")
	expectRun(t, "doctor"+first.flag()+copied.flag(), "", 1, "FAULT same-id")
}

func TestPauseTakesAGroupsNameBeforeAPattern(t *testing.T) {
	m := startFakeMonitor(t, failedOver("a[1]"), map[string]string{"PICKET PAUSE " + glob.Quote("a[1]") + " 0": "*1\r\n$4\r\na[1]"})
	expectRun(t, "pause a[1]"+m.flag(), "", 0, "Paused until resumed: a[1]")
}
