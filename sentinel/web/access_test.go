package web

import (
	"strings"
	"testing"
)

const switchover = `POST /api/switchover {"group":"g"}`

func TestEveryRouteWithDataNeedsThePassword(t *testing.T) {
	f := newFixture(t, nil, "default on >pw +@all", "nobody on >pw")
	for _, line := range []string{
		"GET /metrics", "GET /api/status", "GET /api/doctor", "GET /api/dashboard", "GET /api/plan?group=g",
		"GET /check/master?group=g&node=10.0.0.1:1", "GET /check/replica?group=g&node=10.0.0.1:2",
		switchover, `POST /api/pause {"group":"g"}`,
	} {
		if f.expect(401, line).Header().Get("WWW-Authenticate") == "" {
			t.Errorf("%s asks for no password", line)
		}
		f.expect(401, line, as("default", "wrong"))
		f.expect(403, line, as("nobody", "pw"))
		f.expect(200, line, as("", "pw"))
	}
	f.expect(401, `POST /api/resume {"group":"g"}`)
	f.expectCalls("failover g :0", "pause g 0s")
	for _, line := range []string{"GET /healthz", "GET /readyz", "GET /", "GET /main.js"} {
		f.expect(200, line)
	}
}

func TestRightsAreThoseOfTheCommandsAndFollowChanges(t *testing.T) {
	f := newFixture(t, nil, "default off", "viewer on >pw +sentinel|masters")
	viewer, users := as("viewer", "pw"), f.options.Users
	f.expect(200, "GET /metrics", viewer)
	f.expect(403, switchover, viewer)
	if log := users.Log().Latest(1); len(log) != 1 || log[0].Object != "sentinel|failover" {
		t.Errorf("ACL LOG holds %+v", log)
	}
	must(t, users.Set("viewer", []string{"+sentinel|failover"}))
	f.expect(200, switchover, viewer)
	f.expect(403, `POST /api/pause {"group":"g"}`, viewer)
	f.expect(403, `POST /api/resume {"group":"g"}`, viewer)
	must(t, users.Set("viewer", []string{"off"}))
	f.expect(401, "GET /metrics", viewer)
}

func TestARenamedCommandStaysHidden(t *testing.T) {
	f := newFixture(t, map[string]string{"sentinel": "secret"})
	f.expect(403, switchover)
	f.expectCalls()
}

func TestProtectedModeAdmitsOthersOnlyWithAPassword(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(403, "GET /api/status", fromAfar)
	f.expect(200, "GET /healthz", fromAfar)
	must(t, f.options.Users.Set("default", []string{">pw"}))
	f.expect(200, "GET /api/status", fromAfar, as("", "pw"))
}

func TestOnlyKnownNamesAreAnswered(t *testing.T) {
	f := newFixture(t, nil)
	for _, host := range []string{"", "localhost:80", "[::1]:80", "10.1.2.3", "A.example.com.:80"} {
		f.expect(200, "GET /api/status", named(host))
	}
	for _, host := range []string{"other.test", "127.0.0.1.other.test:80", "a.example.com.other.test", "localhost.other.test"} {
		f.expect(421, "GET /api/status", named(host))
		f.expect(421, switchover, named(host))
	}
	f.expectCalls()
}

func TestAnotherSiteChangesNothing(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(403, switchover, header("Sec-Fetch-Site", "cross-site"))
	f.expect(403, switchover, header("Sec-Fetch-Site", "same-site"))
	f.expect(403, switchover, header("Origin", "http://127.0.0.1:8081"))
	f.expect(415, switchover, header("Content-Type", "text/plain"))
	f.expect(404, "GET /api/switchover?group=g")
	f.expectCalls()
	policy := f.expect(200, "GET /").Header().Get("Content-Security-Policy")
	if !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
}

func TestBadRequestsChangeNothing(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(400, `POST /api/switchover {"group":"g","force":true}`)
	f.expect(400, `POST /api/switchover {"group":"g","to":"nowhere"}`)
	f.expect(404, `POST /api/switchover {"group":"other"}`)
	f.expect(409, `POST /api/switchover {"group":"g","from":"10.0.0.1:2"}`)
	f.expect(413, `POST /api/pause {"group":"`+strings.Repeat("g", maxBodyBytes)+`"}`)
	f.expect(400, `POST /api/pause {"group":"g","seconds":-1}`)
	f.expect(400, `POST /api/pause {"group":"g","seconds":9223372036854775807}`)
	f.expect(404, `POST /api/resume {"group":"other"}`)
	f.expectCalls()
}

func TestAGroupsNameIsNotAPattern(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, `POST /api/pause {"group":"[a]*?\\","seconds":60}`)
	f.expectCalls(`pause \[a]\*\?\\ 1m0s`)
}
