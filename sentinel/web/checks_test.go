package web

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"
)

const (
	masterCheck  = "GET /check/master?group=g&node=10.0.0.1:1"
	replicaCheck = "GET /check/replica?group=g&node=10.0.0.1:2"
)

func TestChecksPassOnlyForANodeInThatRole(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, masterCheck)
	f.expect(200, replicaCheck+"&max_lag=50")
	f.expect(503, replicaCheck+"&max_lag=49")
	f.expect(400, replicaCheck+"&max_lag=1MB")
	f.expect(503, "GET /check/master?group=g&node=10.0.0.1:2")
	f.expect(503, "GET /check/replica?group=g&node=10.0.0.1:1")
	f.expect(404, "GET /check/master?group=other&node=10.0.0.1:1")
	f.expect(400, "GET /check/master?group=g")
	f.expect(200, "GET /check/master?group=g", header("X-Haproxy-Server-State", "UP 2/3; address=10.0.0.1; port=1; name=a/b"))
}

func TestACheckThatNamesNoNodeIsForTheOneOnTheHostThatWasDialled(t *testing.T) {
	dialled := func(ip string) option {
		return func(r *http.Request) {
			*r = *r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(ip)}))
		}
	}
	f := newFixture(t, nil)
	f.expect(400, "GET /check/master?group=g", dialled("10.0.0.1"))
	f.groups[0].Replicas[0].Addr.Host = "10.0.0.2"
	f.expect(200, "GET /check/master?group=g", dialled("10.0.0.1"))
	f.expect(503, "GET /check/master?group=g", dialled("10.0.0.2"))
	f.expect(200, "GET /check/replica?group=g", dialled("10.0.0.2"))
	f.expect(400, "GET /check/master?group=g", dialled("10.0.0.3"))
	f.expect(400, "GET /check/master?group=g&node=", dialled("10.0.0.1"))
}

func TestChecksFailOnAnyDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		spoil           func(fixture)
		master, replica int
	}{
		"stalled monitor": {func(f fixture) { f.stale = true }, 503, 503},
		"monitor behind":  {func(f fixture) { f.groups[0].Current = false }, 503, 503},
		"master down":     {func(f fixture) { f.groups[0].Master.DownSince = time.Now() }, 503, 200},
		"agreed down":     {func(f fixture) { f.groups[0].AgreedDownSince = time.Now() }, 503, 200},
		"master parked":   {func(f fixture) { f.groups[0].Master.Role = "slave" }, 503, 200},
		"replica down":    {func(f fixture) { f.groups[0].Replicas[0].Connected = false }, 200, 503},
		"unlinked":        {func(f fixture) { f.groups[0].Replicas[0].LinkUp = false }, 200, 503},
		"unfit":           {func(f fixture) { f.groups[0].Replicas[0].Unfit = "loading" }, 200, 503},
		"unannounced":     {func(f fixture) { f.groups[0].Replicas[0].Announced = false }, 200, 503},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			c.spoil(f)
			f.expect(c.master, masterCheck)
			f.expect(c.replica, replicaCheck)
		})
	}
}

func TestAMonitorThatIsBehindIsAliveButNotReady(t *testing.T) {
	f := newFixture(t, nil)
	f.stale = true
	f.expect(200, "GET /healthz")
	f.expect(503, "GET /readyz")
}
