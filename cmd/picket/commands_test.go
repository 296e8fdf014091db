package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/api"
)

// expectRun checks a command's exit status, and that its output holds each text, however columns are padded.
func expectRun(t *testing.T, line, stdin string, wantCode int, wantTexts ...string) {
	t.Helper()
	var out bytes.Buffer
	code := execute(t.Context(), strings.Fields(line), strings.NewReader(stdin), &out, &out)
	squeezed := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range wantTexts {
		if code != wantCode || !strings.Contains(squeezed, want) {
			t.Errorf("picket %s: want status %d and %q, got %d and:\n%s", line, wantCode, want, code, &out)
		}
	}
}

func TestCheckAndAStartRefuseTheSameMistakes(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"\nprot 1":                  `*** FATAL CONFIG FILE ERROR *** picket: c, line 2: unknown directive "prot"`,
		"rename-command nonsense x": "nonsense",
		"user bob on +nonsense":     "c, line 1: user:",
		"tls-port 1\ntls-cert-file x\ntls-key-file y\ntls-auth-clients no": "x: no such file",
	} {
		must(t, os.WriteFile("c", []byte(text), 0o600))
		expectRun(t, "c", "", 1, want)
		expectRun(t, "check c", "", 1, want)
	}
}

func TestCheckShowsTheGroupsAndWritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	expectRun(t, "check - --sentinel down-after-milliseconds m 1500", "sentinel monitor m ::1 1 2", 0, "valid", "m [::1]:1 0 2 1.5s")
	if entries, _ := os.ReadDir("."); len(entries) != 0 {
		t.Errorf("check left %v", entries)
	}
}

func TestCheckWarnsOfLinesThatDoNotDoWhatTheySeem(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"requirepass new\nuser default on >old +@all": "requirepass has no effect",
		"port 0\nunixsocket s":                        "announces port 0",
		"requirepass new\nuser default on >new +@all": "The configuration is valid",
		"requirepass peers\nuser default off":         "The configuration is valid",
	} {
		var out bytes.Buffer
		execute(t.Context(), []string{"check", "-"}, strings.NewReader(text), &out, &out)
		if first, _, _ := strings.Cut(out.String(), "\n"); !strings.Contains(first, want) {
			t.Errorf("%q: want %q, got %s", text, want, &out)
		}
	}
}

func TestArgumentsFindTheirCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	expectRun(t, "", "", 1, "Usage:")
	expectRun(t, "--help", "", 0, "--directive")
	expectRun(t, "check --help", "", 0, "writes nothing")
	expectRun(t, "-v", "", 0, "Redis server v="+api.RedisVersion+" ")
	expectRun(t, "version", "", 0, "picket ")
	expectRun(t, "version --json", "", 0, `"platform":`)
	expectRun(t, "completion bash", "", 0, "__start_picket")
	expectRun(t, "stauts", "", 1, "did you mean status?")
	expectRun(t, "--sentinel monitor status 127.0.0.1 1 0", "", 1, "Quorum must be 1 or greater")
}

// fakeMonitor answers the commands in replies with that text, and records them.
type fakeMonitor struct {
	addr status.Addr
	mu   sync.Mutex
	got  []string
}

func startFakeMonitor(t *testing.T, view status.Monitor, replies map[string]string) *fakeMonitor {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	m := &fakeMonitor{}
	m.addr, err = status.ParseAddr(l.Addr().String())
	must(t, err)
	text, err := json.Marshal(view)
	must(t, err)
	replies["PICKET STATUS"] = fmt.Sprintf("$%d\r\n%s", len(text), text)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go m.serve(conn, replies)
		}
	}()
	return m
}

func (m *fakeMonitor) serve(conn net.Conn, replies map[string]string) {
	defer conn.Close()
	for requests := resp.NewReader(conn); ; {
		request, err := requests.Read(resp.Limits{Words: 16, WordBytes: 1024, RequestBytes: 4096})
		if err != nil {
			return
		}
		command := string(bytes.Join(request, []byte(" ")))
		reply, known := replies[command]
		if !known {
			reply = "-ERR unknown command"
		}
		m.mu.Lock()
		m.got = append(m.got, command)
		m.mu.Unlock()
		fmt.Fprint(conn, reply, "\r\n")
	}
}

func (m *fakeMonitor) received(command string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Contains(m.got, command)
}

func (m *fakeMonitor) flag() string { return " --timeout 1m --monitor " + m.addr.String() }

func TestRecoverGoesAheadOnlyWhenConfirmed(t *testing.T) {
	m := startFakeMonitor(t, status.Monitor{}, map[string]string{"PICKET RECOVER": "+the plan", "PICKET RECOVER CONFIRM": "+done"})
	for _, answer := range []string{"", "\n", "no\n"} {
		expectRun(t, "recover"+m.flag(), answer, 1, "the plan Go ahead?", "nothing was changed")
	}
	if m.received("PICKET RECOVER CONFIRM") {
		t.Fatal("the recovery was confirmed")
	}
	expectRun(t, "recover"+m.flag(), "Yes\n", 0, "done")
	expectRun(t, "recover --yes"+m.flag(), "", 0, "the plan done")
}

func TestAdoptSendsThePasswordFromAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("password", []byte("\ufeffsecret\r\n"), 0o600))
	view := status.Monitor{ID: "a", Groups: []*status.Group{{Name: "m"}}}
	m := startFakeMonitor(t, view, map[string]string{"auth bob secret": "+OK", "PICKET ADOPT m ::1 6380": "+OK"})
	expectRun(t, "adopt m [::1]:6380 --user bob --password-file password"+m.flag(), "", 0, "[::1]:6380 is adopted into m")
	if !m.received("auth bob secret") {
		t.Error("the password was not sent")
	}
}

func TestMistakesInArgumentsExitWith2(t *testing.T) {
	for line, want := range map[string]string{
		"status --nonsense":                      "unknown flag",
		"switchover":                             "Usage: picket switchover GROUP",
		"switchover m --to nowhere":              "--to must be HOST:PORT",
		"status --monitor a:b":                   "a monitor must be HOST:PORT",
		"pause m --for 0s":                       "at least 1ms",
		"explain m latest":                       "must be a number",
		"group":                                  "add, set or remove",
		"group set m auth-pass secret":           "--auth-pass-file",
		"group set m --auth-pass-file /dev/null": "is empty",
		"whom m":                                 "--replicaof 127.0.0.1 0",
		"whom m a:1 --password-file /none":       "--replicaof 127.0.0.1 0",
	} {
		// Each fails before it connects.
		expectRun(t, line, "", exitUsage, want)
	}
}

func TestForgetKnowsAMonitorByItsContactAndNotByAProblemsWords(t *testing.T) {
	m := startFakeMonitor(t, status.Monitor{
		ID: "a", Contacts: map[string]status.Addr{"x": {Host: "127.0.0.1", Port: 1}},
		Problems: []status.Problem{{Code: "cluster", Detail: "Monitor y at z is elsewhere."}},
	}, map[string]string{"PICKET FORGET x": "+OK", "PICKET FORGET 127.0.0.1:1": "+OK"})
	expectRun(t, "forget x"+m.flag(), "", 0, "forgotten")
	expectRun(t, "forget 127.0.0.1:1"+m.flag(), "", 0, "forgotten")
	expectRun(t, "forget y"+m.flag(), "", 1, "no monitor knows")
}

func TestForgetTellsEachLiveMonitorOnceAndReportsARefusal(t *testing.T) {
	willing := startFakeMonitor(t, status.Monitor{ID: "b"}, map[string]string{"PICKET FORGET x": "+OK"})
	refusing := startFakeMonitor(t, status.Monitor{ID: "d"}, map[string]string{"PICKET FORGET x": "-ERR it is alive"})
	untold := startFakeMonitor(t, status.Monitor{}, map[string]string{})
	first := startFakeMonitor(t, status.Monitor{
		ID: "a",
		Cluster: status.Cluster{Seats: []status.Seat{
			{Monitor: "a", Addr: untold.addr, Alive: true}, {Monitor: "b", Addr: willing.addr, Alive: true},
			{Monitor: "c", Addr: untold.addr}, {Monitor: "x"},
		}},
		Groups: []*status.Group{{Peers: []status.Peer{
			{ID: "b", Link: status.Link{Addr: willing.addr, Connected: true}},
			{ID: "d", Link: status.Link{Addr: refusing.addr, Connected: true}},
			{ID: "e", Link: status.Link{Addr: untold.addr, Connected: true}, Sentinel: true},
		}}},
	}, map[string]string{"PICKET FORGET x": "+OK"})
	expectRun(t, "forget x"+first.flag(), "", 1, willing.addr.String()+": forgotten", untold.addr.String()+": down",
		refusing.addr.String()+": ERR it is alive", "1 of 3 monitors")
	expectRun(t, "forget y"+first.flag(), "", 1, `no monitor knows a monitor or node "y"`)
	if untold.received("PICKET STATUS") {
		t.Error("a dead monitor or a Sentinel was asked")
	}
}
