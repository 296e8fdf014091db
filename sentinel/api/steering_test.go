package api

import (
	"strings"
	"testing"
)

var steering = []string{
	"PICKET ADOPT m h 1", "PICKET FORGET x", "PICKET RECOVER", "PICKET PAUSE m 0", "PICKET RESUME m",
	"PICKET DRAIN h", "PICKET UNDRAIN h", "PICKET SETVALUE v 0 0 x",
}

func expectAll(t *testing.T, c *testClient, requests []string, reply string) {
	t.Helper()
	for _, request := range requests {
		if got := c.do(request); !strings.Contains(got, reply) {
			t.Errorf("%s got %q, not %q", request, got, reply)
		}
	}
}

func TestWhoeverMayNotSteerBySentinelMayNotByPicket(t *testing.T) {
	users := usersWith(t, "", "default on nopass +@all -sentinel|failover -sentinel|set -sentinel|remove -sentinel|monitor -sentinel|reset")
	expectAll(t, start(t, Options{Users: users}).dial(), steering, "NOPERM")
	expectAll(t, start(t, Options{Renamed: map[string]string{"sentinel": "secret"}}).dial(), steering, "unknown subcommand")
}

func TestRightsAreCheckedAgainAfterAPause(t *testing.T) {
	users := usersWith(t, "")
	server := start(t, Options{Users: users})
	c := server.dial()
	expectAll(t, c, []string{"CLIENT PAUSE 600000"}, "OK")
	c.send("SENTINEL MYID")
	eventually(t, "the command to wait", func() bool {
		waiting := server.clients.all()[0]
		if waiting.lastCommand.Load().name != "myid" || !waiting.turn.TryLock() {
			return false
		}
		waiting.turn.Unlock()
		return true
	})
	must(t, users.Set("default", []string{"-sentinel"}))
	server.pause.lift()
	if got := c.read(); !strings.Contains(got, "NOPERM") {
		t.Errorf("got %q", got)
	}
}

func TestTrackingPrefixesAreBounded(t *testing.T) {
	request := "CLIENT TRACKING ON BCAST PREFIX " + strings.Repeat("x", maxLabelBytes+1)
	expectAll(t, start(t, Options{}).dial(), []string{request}, "Prefixes cannot be longer")
}
