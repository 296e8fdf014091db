package web

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/acl"
	"github.com/picket-ha/picket/sentinel/api"
)

// fake is a monitor that notes what it is asked to do.
type fake struct {
	groups []*status.Group
	stale  bool
	calls  []string
}

func (f *fake) Status() status.Monitor  { return status.Monitor{ID: "me", Groups: f.groups} }
func (f *fake) Groups() []*status.Group { return f.groups }
func (f *fake) IsCurrent(string) bool   { return !f.stale }

func (f *fake) Group(name string) (*status.Group, bool) {
	if i := slices.IndexFunc(f.groups, func(g *status.Group) bool { return g.Name == name }); i >= 0 {
		return f.groups[i], true
	}
	return nil, false
}

func (f *fake) Plan(string, status.Addr) (status.Operation, error) { return status.Operation{}, nil }

func (f *fake) Failover(_ context.Context, name string, request api.FailoverRequest) error {
	f.calls = append(f.calls, fmt.Sprint("failover ", name, " ", request.To))
	return nil
}

func (f *fake) Pause(_ context.Context, pattern string, length time.Duration) ([]string, error) {
	f.calls = append(f.calls, fmt.Sprint("pause ", pattern, " ", length))
	return []string{pattern}, nil
}

func (f *fake) Resume(context.Context, string) ([]string, error) { return nil, nil }

func healthyGroup(name string) *status.Group {
	link := func(port int) status.Link {
		return status.Link{Addr: status.Addr{Host: "10.0.0.1", Port: port}, Connected: true}
	}
	return &status.Group{
		Name: name, Current: true, Ready: true, Master: status.Node{Link: link(1), Role: "master"},
		Replicas: []status.Node{{Link: link(2), Role: "slave", LinkUp: true, Announced: true, Lag: 50}},
	}
}

type fixture struct {
	*Server
	*fake
	t *testing.T
}

// newFixture takes user lines, from the name on.
func newFixture(t *testing.T, renamed map[string]string, userLines ...string) fixture {
	t.Helper()
	users, err := acl.New(acl.Options{Commands: api.Commands(), LogLength: 10})
	must(t, err)
	for _, line := range userLines {
		must(t, users.Declare(strings.Fields(line)))
	}
	resp, err := api.New(api.Options{Users: users, Renamed: renamed})
	must(t, err)
	t.Cleanup(resp.Close)
	backend := &fake{groups: []*status.Group{healthyGroup("g")}}
	return fixture{t: t, fake: backend, Server: New(Options{
		Backend: backend, API: resp, Users: users, Log: zap.NewNop(), ProtectedMode: true, Hosts: []string{"*.Example.com", ""},
		Raft: func() (uint64, uint64) { return 3, 9 },
	})}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type option func(*http.Request)

func as(user, password string) option {
	return func(r *http.Request) { r.SetBasicAuth(user, password) }
}
func header(key, value string) option { return func(r *http.Request) { r.Header.Set(key, value) } }
func named(host string) option        { return func(r *http.Request) { r.Host = host } }
func fromAfar(r *http.Request)        { r.RemoteAddr = "192.0.2.1:9" }

// expect hands "METHOD PATH [BODY]" to the handler, as from this host.
func (f fixture) expect(code int, line string, options ...option) *httptest.ResponseRecorder {
	f.t.Helper()
	words := append(strings.SplitN(line, " ", 3), "")
	r := httptest.NewRequest(words[0], "http://127.0.0.1:8080"+words[1], strings.NewReader(words[2]))
	r.RemoteAddr = "127.0.0.1:9"
	r.Header.Set("Content-Type", "application/json")
	for _, apply := range options {
		apply(r)
	}
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	if w.Code != code {
		f.t.Errorf("%.80s: got %d %.200q, want %d", line, w.Code, w.Body, code)
	}
	return w
}

func (f fixture) expectCalls(want ...string) {
	f.t.Helper()
	if !slices.Equal(f.calls, want) {
		f.t.Errorf("the monitor was asked for %q, want %q", f.calls, want)
	}
}

func (f fixture) expectMetrics(lines ...string) {
	f.t.Helper()
	text := f.expect(http.StatusOK, "GET /metrics").Body.String()
	for _, line := range append(lines, `promhttp_metric_handler_errors_total{cause="gathering"} 0`) {
		if !strings.Contains(text, "\n"+line+"\n") {
			f.t.Errorf("no %s in:\n%s", line, text)
		}
	}
}
