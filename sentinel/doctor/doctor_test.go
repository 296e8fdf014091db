package doctor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

var now = time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

func link(host, port int) status.Link {
	return status.Link{Addr: status.Addr{Host: fmt.Sprint("192.0.2.", host), Port: port}, Connected: true}
}

// healthy is the view from one of three hosts, each with a node and a monitor.
func healthy(self int) status.Monitor {
	server := status.Server{Version: "Redis 7.0.15", Backlog: 1 << 20}
	settings := status.PeerSettings{Quorum: 2, DownAfter: 3 * time.Second, Safety: status.Safety{Fencing: true}}
	g := &status.Group{
		Name: "m", Ready: true, Current: true, Voters: 3, Needed: 2, Quorum: 2, DownAfter: settings.DownAfter, Safety: settings.Safety,
		Master: status.Node{Link: link(0, 6379), Role: "master", InfoAt: now, Server: server},
	}
	m := status.Monitor{
		ID: fmt.Sprint(self), Cluster: status.Cluster{ID: "c", Majority: true}, Groups: []*status.Group{g},
		Inspection: status.Inspection{At: now, Addr: link(self, 26379).Addr, Listens: []status.Addr{{Host: "0.0.0.0", Port: 26379}}},
	}
	for host := range 3 {
		m.Cluster.Seats = append(m.Cluster.Seats, status.Seat{Monitor: fmt.Sprint(host), Addr: link(host, 26379).Addr, Alive: true})
		if own := settings; host != self {
			g.Peers = append(g.Peers, status.Peer{Link: link(host, 26379), Settings: &own})
		}
		if host > 0 {
			g.Replicas = append(g.Replicas, status.Node{
				Link: link(host, 6379), Role: "slave", Follows: g.Master.Addr, LinkUp: true, Priority: 100, Promotable: true, Server: server,
			})
		}
	}
	return m
}

func TestAHealthyClusterHasNoFindings(t *testing.T) {
	report := Examine(healthy(0), healthy(1), healthy(2))
	want := Outlook{Group: "m", CanFailOver: true, NodeLosses: 2, MonitorLosses: 1}
	if len(report.Findings) != 0 || len(report.Groups) != 1 || report.Groups[0] != want {
		t.Errorf("got %+v", report)
	}
}

func TestEachProblemHasItsCauseAndRemedy(t *testing.T) {
	type (
		monitor = *status.Monitor
		group   = *status.Group
	)
	certificate := func(life, left time.Duration) func(monitor, group) {
		return func(m monitor, _ group) {
			m.Inspection.Certificates = []status.Certificate{{File: "f", NotBefore: now.Add(left - life), NotAfter: now.Add(left)}}
		}
	}
	for want, spoil := range map[string]func(monitor, group){
		"fault masterauth|set masterauth": func(_ monitor, g group) {
			g.Master.Server.AuthErrors, g.Replicas[0].LinkUp, g.Replicas[0].LinkDownTime = 3, false, -time.Second
			g.Problems = []status.Problem{{Code: "unfit", Node: g.Replicas[0].Addr}}
		},
		"fault masterauth|refusing logins": func(_ monitor, g group) {
			g.Master.Server.AuthErrors, g.Master.Server.Feeding = 3, 1
			g.Replicas[0].LinkUp, g.Replicas[0].LinkDownTime, g.Replicas[0].Server.Syncing = false, time.Minute, true
		},
		"fault blind|NOAUTH": func(_ monitor, g group) {
			g.Ready, g.Master.Connected = false, false
			g.Problems = []status.Problem{{Code: "blind", Node: g.Master.Addr, Detail: "NOAUTH"}}
		},
		"fault no-majority|sentinel myid line": func(m monitor, g group) {
			m.Cluster, g.Ready, g.Peers, g.Master.Server.MinReplicas = status.Cluster{}, false, nil, true
			g.Problems = []status.Problem{{Code: "no-majority", Remedy: "picket recover"}}
		},
		"fault parked|-h 192.0.2.0 -p 6379 SLAVEOF NO ONE": func(_ monitor, g group) {
			g.Ready, g.Problems = false, []status.Problem{{Code: "parked", Node: g.Master.Addr}}
		},
		"fault no-slaveof|in any words": func(_ monitor, g group) {
			g.Problems = []status.Problem{{Code: "no-slaveof", Detail: "in any words"}}
		},
		"warning missing-right|SLAVEOF": func(_ monitor, g group) {
			g.Problems = []status.Problem{{Code: "missing-right", Detail: "it takes SLAVEOF, and denies CLIENT KILL"}}
		},
		`warning not-ready|picket resume 'it'\''s $(x)'`: func(_ monitor, g group) { g.Name, g.Ready, g.Paused = "it's $(x)", false, true },
		"fault not-ready|there is no replica":            func(_ monitor, g group) { g.Ready, g.Replicas = false, nil },
		"fault not-ready|priority 0": func(_ monitor, g group) {
			g.Ready, g.Replicas[0].Priority, g.Replicas[1].Priority = false, 0, 0
		},
		"fault certificate|expired on 2026-01-01":   certificate(365*day, -day),
		"warning certificate|expires on 2026-01-22": certificate(365*day, 20*day),
		"|":                                      certificate(day, day/2),
		"warning small-backlog|to 8mb":           func(_ monitor, g group) { g.WriteRate = 1 << 20 },
		"warning settings-differ|3 on 192.0.2.1": func(_ monitor, g group) { g.Peers[0].Settings.Quorum = 3 },
		"warning shared-host|no majority":        func(m monitor, _ group) { m.Cluster.Seats[2].Addr = link(1, 26380).Addr },
		"warning unfenced-master|no monitor":     func(_ monitor, g group) { g.Master.Addr = link(9, 6379).Addr },
		"warning no-password|requirepass":        func(m monitor, _ group) { m.Inspection.NoPassword = true },
		"warning no-spare-monitor|one more":      func(_ monitor, g group) { g.Needed = 3 },
		"warning server-versions-differ|Valkey":  func(_ monitor, g group) { g.Replicas[0].Server.Version = "Valkey 9.1.0" },
	} {
		view := healthy(0)
		spoil(&view, view.Groups[0])
		var kinds, texts string
		for _, f := range Examine(view).Findings {
			kinds, texts = kinds+string(f.Severity)+" "+f.Code, texts+f.Detail+f.Remedy
		}
		if kind, text, _ := strings.Cut(want, "|"); kinds != kind || !strings.Contains(texts, text) {
			t.Errorf("want %s, got %s|%s", want, kinds, texts)
		}
	}
}

func TestTheMajoritysViewDecidesAndOneMonitorsTroubleIsNamed(t *testing.T) {
	cutOff := healthy(0)
	cutOff.Cluster.Majority, cutOff.Groups[0].Ready = false, false
	cutOff.Groups[0].Problems = []status.Problem{{Code: "blind"}}
	report := Examine(cutOff, healthy(1), healthy(2))
	if !report.Groups[0].CanFailOver || len(report.Findings) != 1 || fmt.Sprint(report.Findings[0].SeenBy) != "[192.0.2.0:26379]" {
		t.Errorf("got %+v", report)
	}
}

func TestAReplicaThatTheMasterIsSyncingHasItsPassword(t *testing.T) {
	view := healthy(0)
	g := view.Groups[0]
	g.Master.Server.AuthErrors, g.Master.Server.Feeding = 3, 2
	g.Replicas[0].LinkUp, g.Replicas[0].LinkDownTime, g.Replicas[0].Server.Syncing = false, time.Minute, true
	if findings := Examine(view).Findings; len(findings) != 0 {
		t.Errorf("got %+v", findings)
	}
}
