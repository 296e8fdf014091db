package api

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

func TestRecordsKeepSentinelsFieldOrder(t *testing.T) {
	const link = "link-pending-commands 0 link-refcount 1 last-ping-sent 0 last-ok-ping-reply 0 last-ping-reply 0 down-after-milliseconds 1000"
	const master = "[name m ip 127.0.0.1 port 6379 runid r1 flags master " + link + " info-refresh 0 role-reported master " +
		"role-reported-time 0 config-epoch 7 num-slaves 1 num-other-sentinels 1 quorum 2 failover-timeout 60000 parallel-syncs 1]"
	start(t, Options{}).dial().converse(`
		sentinel master m => *` + master + `
		sentinel replicas m => *[*[name [::1]:6380 ip ::1 port 6380 runid  flags slave ` + link + ` info-refresh 0 role-reported slave role-reported-time 0 master-link-down-time 0 master-link-status err master-host ? master-port 0 slave-priority 100 slave-repl-offset 0 replica-announced 1]]
		sentinel sentinels m => *[*[name p1 ip 127.0.0.1 port 26380 runid p1 flags sentinel ` + link + ` last-hello-message 0 voted-leader ? voted-leader-epoch 0]]
		hello 3 => %[server redis version 8.8.0 proto :3 id :1 mode sentinel modules *[]]
		SENTINEL PRIMARIES => *[%` + master + `]`)
}

func TestTroubleShowsInFlagsAndFields(t *testing.T) {
	backend, now := newFakeBackend("down", "promoted"), time.Now()
	down := backend.byName["down"]
	down.Master.Connected, down.Master.DownSince, down.AgreedDownSince = false, now, now
	down.FailoverState, down.NotificationScript = "select_slave", "/notify"
	down.Peers[0].MasterDown, down.Replicas[0].Unfit = true, "loading"
	promoted := backend.byName["promoted"]
	promoted.FailoverState, promoted.Replicas[0].InfoAt = "reconf_slaves", now
	start(t, Options{Backend: backend}).dial().converse(`
		sentinel master down => … flags s_down,o_down,master,disconnected,failover_in_progress … link-refcount 1 failover-state select_slave … s-down-time … o-down-time … parallel-syncs 1 notification-script /notify]
		sentinel slaves down => … flags s_down,slave … s-down-time …
		sentinel sentinels down => … flags sentinel,master_down …
		sentinel master promoted => … flags master link-pending… failover-state reconf_slaves … num-slaves 1 …
		sentinel replicas promoted => *[]
		info sentinel => …master0:name=down,status=odown,address=127.0.0.1:6379,slaves=1,sentinels=2…master1:name=promoted,status=ok,…`)
}

func TestQueriesAnswerAsSentinelDoes(t *testing.T) {
	backend := newFakeBackend("m")
	backend.scripts = []status.Script{{Argv: []string{"a", "b"}, PID: 9, Runs: 1}, {Argv: []string{"c"}}}
	backend.byName["m"].Master.InfoText.Latest = "text"
	start(t, Options{Backend: backend}).dial().converse(`
		sentinel get-master-addr-by-name m => *[127.0.0.1 6379]
		sentinel get-primary-addr-by-name M => *-1
		sentinel master x => -ERR No such master with that name
		sentinel sentinels x => -ERR No such master with that name
		sentinel myid => me
		role => *[sentinel *[m]]
		sentinel info-cache m x m => *[m *[*[:0 text] *[:0 $-1]]]
		sentinel is-master-down-by-addr 127.0.0.1 6379 0 * => *[:1 * :0]
		sentinel is-primary-down-by-addr 127.0.0.1 6379 5 id => *[:0 id :5]
		sentinel is-master-down-by-addr 127.0.0.1 6379 -1 id => -ERR value is not an integer or out of range
		sentinel config get LOG* *level x announce-port => *[loglevel notice announce-port 0]
		sentinel config set a => -ERR Only SENTINEL CONFIG GET…
		sentinel debug => *[INFO-PERIOD 10000]
		sentinel pending-scripts => *[*[argv *[a b] flags running pid 9 run-time 0 retry-num 1] *[argv *[c] flags scheduled pid 0 run-delay 0 retry-num 0]]
		sentinel help => *[+SENTINEL <subcommand> …+CKQUORUM <name>…
		publish __sentinel__:hello x => :1
		publish +switch-master x => -ERR Only HELLO messages are accepted by Sentinel instances.
		picket status => {"id":"me",…`)
}

func TestChangesReachTheBackend(t *testing.T) {
	backend := newFakeBackend("a1", "a2", "b")
	start(t, Options{Backend: backend}).dial().converse(`
		sentinel monitor n h 1 2 => +OK
		sentinel set n quorum 3 => +OK
		sentinel remove n => +OK
		sentinel reset a* => :2
		sentinel config set k v => +OK
		sentinel debug ping-period 5 => +OK
		sentinel flushconfig => +OK
		sentinel failover b coordinated to h 1 force => +OK
		sentinel failover b to h 65536 => -ERR Invalid port number.
		sentinel failover b to h => -ERR Unknown failover option specified
		sentinel simulate-failure crash-after-promotion => +OK
		info sentinel => …sentinel_simulate_failure_flags:2…
		sentinel simulate-failure help => *[crash-after-election crash-after-promotion]
		picket adopt b h 2 => +OK
		picket forget x => +OK
		picket recover => plan
		picket recover yes => -ERR syntax error
		picket recover CONFIRM => plan`)
	want := []string{
		"watch n h 1 2", "set n [quorum 3]", "remove n", "reset a1", "reset a2", "config [k v]", "timers [ping-period 5]",
		"flush", "failover b {h:1 true}", "simulate false true", "simulate false false",
		"adopt b h:2", "forget x", "recover false", "recover true",
	}
	if got := backend.recorded(); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestBackendErrorsGetSentinelsCodes(t *testing.T) {
	for err, want := range map[error]string{
		ErrInProgress: "-INPROG Failover already in progress",
		ErrNoQuorum:   "-NOQUORUM " + noMajorityText,
		fmt.Errorf("%w: all are loading", ErrNoGoodReplica): "-NOGOODSLAVE No suitable replica to promote: all are loading",
		errors.New("two\r\n+lines"):                         "-ERR two  +lines",
	} {
		backend := newFakeBackend("m")
		backend.failure = err
		start(t, Options{Backend: backend}).dial().converse("sentinel failover m => " + want + "\nsentinel reset * => " + want)
	}
}

func TestCheckQuorumNamesWhatIsLacking(t *testing.T) {
	for check, want := range map[QuorumCheck]string{
		{3, true, true}:   "+OK 3 usable Sentinels. Quorum and failover authorization can be reached",
		{2, true, false}:  "-NOQUORUM 2 usable Sentinels. " + noMajorityText,
		{1, false, false}: "-NOQUORUM 1 usable Sentinels. " + noQuorumText + ". " + noMajorityText,
	} {
		backend := newFakeBackend("m")
		backend.quorum = check
		start(t, Options{Backend: backend}).dial().converse("sentinel ckquorum m => " + want)
	}
}

func TestStaleLookupClosesAfterEarlierReplies(t *testing.T) {
	backend := newFakeBackend("m")
	backend.stale = map[string]bool{"m": true}
	server := start(t, Options{Backend: backend})
	for _, lookup := range []string{"get-master-addr-by-name m", "master m", "replicas m", "masters"} {
		c := server.dial()
		c.send("ping\r\nsentinel " + lookup + strings.Repeat("\r\nping", 5000))
		c.expect("+PONG", "closed")
	}
}

func TestMastersOmitsStaleGroupsAndWaitsAtMostOnce(t *testing.T) {
	backend := newFakeBackend("a", "b", "c")
	backend.stale = map[string]bool{"a": true, "c": true}
	got := start(t, Options{Backend: backend}).dial().do("sentinel masters")
	if !strings.HasPrefix(got, "*[*[name b ") || strings.Count(got, "name") != 1 || len(backend.recorded()) != 0 {
		t.Errorf("got %q after %q", got, backend.recorded())
	}

	backend = newFakeBackend("a", "b")
	backend.stale = map[string]bool{"a": true, "b": true}
	start(t, Options{Backend: backend}).dial().converse("sentinel masters => closed")
	if waits := backend.recorded(); len(waits) != 1 {
		t.Errorf("waited %q", waits)
	}
	start(t, Options{Backend: newFakeBackend()}).dial().converse("sentinel masters => *[]")
}

func TestInfoKeepsItsSectionsAndLines(t *testing.T) {
	c := start(t, Options{Backend: newFakeBackend("a\r\nb"), PicketVersion: "1.2.3"}).dial().converse(`
		info => # Server…redis_version:8.8.0…picket_version:1.2.3…redis_mode:sentinel…# Clients…# Stats…# CPU…# Sentinel…name=a  b,…# Picket…picket_cluster_id:c1…
		info cpu ALL => # Server…# Picket…`)
	if got := c.do("info replication"); got != "" {
		t.Errorf("an unknown section gave %q", got)
	}
	if got := c.do("info Sentinel clients"); strings.Count(got, "# ") != 2 || !strings.Contains(got, "\r\n\r\n# Sentinel\r\n") {
		t.Errorf("two sections gave %q", got)
	}
}
