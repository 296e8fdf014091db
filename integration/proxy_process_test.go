package integration

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func TestProxyKeepsToItsLimits(t *testing.T) {
	t.Parallel()
	server, p := loneProxy(t, "client_connections: 3", "client_buffer: 256kb", "max_request: 256kb")
	conn := p.Connect()
	waitProxyInfo(t, conn, "proxy_clients:1 ")
	deaf, greedy := p.Connect(), p.Connect()
	p.Connect().Expect("", "-ERR max number of clients reached")

	_, err := greedy.Write([]byte("*2\r\n$3\r\nGET\r\n$300000\r\n"))
	harness.Check(t, err)
	greedy.Expect("", "-ERR Protocol error: invalid bulk length")

	deaf.Expect("SUBSCRIBE news", "*3")
	for !strings.Contains(p.Log(), "its unread messages are past client_buffer") {
		conn.Expect("PUBLISH news "+strings.Repeat("x", 200<<10), ":")
	}

	p.Reload(withConfig("timeout: 50"))
	server.Freeze()
	if reply := conn.Ask("INCR n"); !strings.HasPrefix(reply, "-UNKNOWN") || !strings.Contains(reply, "did not answer within 50ms") {
		t.Errorf("got %s", reply)
	}
	conn.Expect("INCR n", "-MASTERDOWN")
	server.Thaw()
	waitAnswer(t, conn, "GET n", "$1 1")
	waitHTTP(t, p.URL+"/metrics", 200, `picket_proxy_own_errors_total{code="UNKNOWN",pool="pool"} 1`,
		`picket_proxy_rejected_clients_total{pool="pool"} 1`, `picket_proxy_errors_total{command="incr",`,
		`picket_proxy_latency_seconds_bucket{command="get",`, `picket_proxy_load_stddev{pool="pool"} 0`)
}

func TestProxyReloadsAndDrains(t *testing.T) {
	t.Parallel()
	c := harness.New(t, lone)
	first, second := c.Nodes[0], c.AddNode(harness.NodeOptions{})
	p := c.StartProxy(harness.ProxyOptions{})
	conn, popper, idle := p.Connect(), p.Connect(), p.Connect()
	waitHTTP(t, p.URL+"/readyz", 200)

	p.Configure(withConfig("reeds: master"))
	p.Signal(syscall.SIGHUP)
	p.WaitLog("pool.reeds: unknown key; did you mean reads?")
	conn.Expect("SET k first", "+OK")

	popper.Send("BLPOP jobs 0")
	waitInfo(t, first, "blocked_clients", "1")
	socket := filepath.Join(c.Sandbox.Dir, "s")
	options := harness.ProxyOptions{Servers: []string{second.Addr().String() + ":1"}}
	options.Config = []string{fmt.Sprintf("\nlocal: {listen: %s 0600, redis: true, servers: ['%s:1']}", socket, first.Addr())}
	p.Reload(options)
	waitAnswer(t, conn, "GET k", "$-1")
	waitInfo(t, second, "blocked_clients", "1")
	if replies := converse(t, "unix", socket, "GET k"); fmt.Sprint(replies) != "[$first]" {
		t.Errorf("the new pool gave %v", replies)
	}

	second.Must("CLIENT", "PAUSE", 120_000, "WRITE")
	conn.Send("SET k last")
	waitInfo(t, second, "blocked_clients", "2")
	p.Signal(syscall.SIGTERM)
	expectHangUp(t, idle)
	popper.Expect("", "-ERR the proxy is shutting down")
	if late, err := net.Dial("tcp", p.Addr().String()); err == nil {
		late.Close()
		t.Errorf("a draining proxy takes clients")
	}
	second.Must("CLIENT", "UNPAUSE")
	conn.Expect("", "+OK")
	expectHangUp(t, conn)
	harness.Eventually(t, "the proxy to exit", func() error {
		if code := p.ExitCode(); code != 0 {
			return fmt.Errorf("its status is %d", code)
		}
		return nil
	})
}

func TestCheckReadsAProxysFile(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"# pools\ncache:\n  listen: 127.0.0.1:1\n  redis: true\n  servers: [127.0.0.1:2:1 a]\n": "ketama over a",
		"cache:\n  listen: 127.0.0.1:1\n  redis: false\n  servers: [127.0.0.1:2:1]\n":           "does not speak memcached",
	} {
		path := filepath.Join(t.TempDir(), "pools.conf")
		harness.Check(t, os.WriteFile(path, []byte(text), 0o600))
		output, err := exec.Command(harness.Binary(t), "check", path).CombinedOutput()
		if !strings.Contains(string(output), want) || (err == nil) != strings.Contains(text, "true") {
			t.Errorf("want %q; got %v:\n%s", want, err, output)
		}
	}
}

func TestProxyMovesABlockedCommandWithoutChangingItsMeaning(t *testing.T) {
	t.Parallel()
	c := harness.New(t, lone)
	first, second := c.Nodes[0], c.AddNode(harness.NodeOptions{})
	p := c.StartProxy(harness.ProxyOptions{})
	for _, n := range c.Nodes {
		n.Must("XADD", "s", "1-1", "f", "old")
	}
	second.Must("XADD", "s", "2-1", "f", "new")
	stream, popper, cache, spy := p.Connect(), p.Connect(), p.Connect(), second.Connect()
	spy.Expect("MONITOR", "+OK")
	cache.Send("HELLO 3", "CLIENT TRACKING ON")
	cache.Expect("", "%", "+OK")
	untracked := p.Connect()
	untracked.Expect("CLIENT TRACKING OFF", "+OK")
	stream.Send("XREAD BLOCK 0 STREAMS none s $ $")
	popper.Send("BLPOP jobs 500")
	waitInfo(t, first, "blocked_clients", "2")
	time.Sleep(20 * time.Millisecond) // the passing of time is what is tested

	p.Reload(harness.ProxyOptions{Servers: []string{second.Addr().String() + ":1"}})
	stream.Expect("", "*1 *2 $1 s *1 *2 $3 2-1")
	expectHangUp(t, cache)
	untracked.Expect("XLEN s", ":2")
	line := spy.Receive()
	for ; !strings.Contains(line, "BLPOP"); line = spy.Receive() {
	}
	if !strings.Contains(line, `"BLPOP" "jobs" "4`) {
		t.Errorf("the pop was sent again as %s", line)
	}
}

func TestProxyBoundsTheRepliesOfAllClients(t *testing.T) {
	t.Parallel()
	server, p := loneProxy(t, "client_buffer: 8mb", "reply_memory: 1mb")
	server.Must("SET", "big", strings.Repeat("x", 1<<20))
	p.Connect().Send(slices.Repeat([]string{"GET big"}, 500)...)
	p.WaitLog("past reply_memory")
	if calls := countCalls(t, server, "get"); calls > 100 {
		t.Errorf("%d replies were fetched for a client that reads none", calls)
	}
}

func TestProxyTakesAPipelineWhoseRepliesPassClientBuffer(t *testing.T) {
	t.Parallel()
	_, p := loneProxy(t, "client_buffer: 8mb")
	conn, value := p.Connect(), strings.Repeat("x", 100<<10)
	const count = 380 // more than client_buffer and all the sockets' buffers hold
	conn.Send(slices.Repeat([]string{"ECHO " + value}, count)...)
	conn.Expect("", slices.Repeat([]string{"$102400 x"}, count)...)
}
