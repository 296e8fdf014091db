package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func TestProxyHidesASwitchover(t *testing.T) {
	t.Parallel()
	c := newFilled(t, harness.Options{}, grantPauseBeforeRedis7)
	plain, confirming := c.StartProxy(harness.ProxyOptions{}), c.StartProxy(withConfig("confirm: 1", "confirm_timeout: 30s"))
	var writers []*harness.PlainWriter
	for _, p := range []*harness.Proxy{plain, confirming} {
		for _, depth := range []int{1, 20} {
			writers = append(writers, p.StartWriter(harness.PlainWriterOptions{Depth: depth, Interval: 3 * time.Millisecond}))
		}
	}
	subscriber, popper, watcher, other := plain.LogIn(), plain.LogIn(), plain.LogIn(), plain.LogIn()
	subscriber.Expect("SUBSCRIBE news", "*3 $9 subscribe")
	popper.Expect("SELECT 2", "+OK")
	popper.Send("BLPOP jobs 0")
	watcher.Send("WATCH k", "MULTI", "SET k v")
	watcher.Expect("", "+OK", "+OK", "+QUEUED")

	var master *harness.Node
	for range 2 {
		master = switchOverAndSettle(c)
		for _, w := range writers {
			w.WaitWrites(21)
		}
	}
	for _, w := range writers {
		expectFlawless(t, w, master)
	}
	watcher.Expect("EXEC", "*-1")
	other.Send("PUBLISH news hi", "SELECT 2", "RPUSH jobs a")
	other.Expect("", ":1", "+OK", ":1")
	subscriber.Expect("", "*3 $7 message $4 news $2 hi")
	popper.Expect("", "*2 $4 jobs $1 a")
}

func TestProxyFailsOnlyTheWritesInFlightAtACrash(t *testing.T) {
	t.Parallel()
	options := oneMonitor
	options.DownAfter = 30 * time.Second
	c := harness.New(t, options)
	p, old := c.StartProxy(harness.ProxyOptions{}), c.Master()
	const depth = 5
	w := p.StartWriter(harness.PlainWriterOptions{Depth: depth})
	reader, mixed, waiter, stream, admin := p.LogIn(), p.LogIn(), p.LogIn(), p.LogIn(), p.LogIn()
	waiter.Expect("XADD s 1-1 f v", "$3 1-1")
	waiter.Send("MSET k v other w", "WAIT 2 0", "SET unconfirmed 1")
	waiter.Expect("", "+OK", ":2", "+OK")
	stream.Send("XREAD BLOCK 0 STREAMS s $")
	waitInfo(t, old, "blocked_clients", "1")

	// The requests reach the master, which never answers them.
	old.Freeze()
	reader.Send("GET k")
	mixed.Send("GET other", "GET k", "APPEND k x")
	waitInFlight(t, p, old, 1+depth+4)
	old.Kill()
	master := c.WaitFailover(old)

	reader.Expect("", "$1 v")
	mixed.Expect("", "$1 w", "-MASTERDOWN", "-UNKNOWN")
	waiter.Expect("WAIT 1 0", ":0")
	admin.Expect("XADD s 2-1 f v", "$3 2-1")
	stream.Expect("", "*1 *2 $1 s *1 *2 $3 2-1")
	w.WaitWrites(2 * depth)
	audit := w.Audit(master)
	if len(audit.Errors) > depth || len(audit.Wrong) > 0 {
		t.Errorf("errors: %v; wrong: %v", audit.Errors, audit.Wrong)
	}
	for _, text := range audit.Errors {
		if !strings.HasPrefix(text, "-UNKNOWN") {
			t.Errorf("a write got %s", text)
		}
	}
}

// waitInFlight reads the metrics, as INFO needs an answer from the server.
func waitInFlight(t *testing.T, p *harness.Proxy, n *harness.Node, count int) {
	t.Helper()
	waitHTTP(t, p.URL+"/metrics", 200, fmt.Sprintf(`picket_proxy_node_in_flight{node="%s",pool="pool",shard="mymaster"} %d`+"\n", n.Addr(), count))
}

func TestProxyHoldsRequestsWithinItsBounds(t *testing.T) {
	t.Parallel()
	c := harness.New(t, oneMonitor)
	p, master := c.StartProxy(withConfig("hold: 60s", "hold_memory: 64kb")), c.Master()
	conn, hog, admin := p.LogIn(), p.LogIn(), p.LogIn()
	conn.Send("MULTI", "EXEC")
	conn.Expect("", "+OK", "*0")

	// With no monitor it serves on. And it goes back to a master that is un-parked.
	c.Monitors[0].Kill()
	conn.Expect("SET n 0", "+OK")
	master.Must("REPLICAOF", "127.0.0.1", "0")
	conn.Send("INCR n", "GET n", "MULTI", "INCR n", "EXEC", "EVAL return(redis.call('incr','n')) 0", "GET n")
	waitProxyInfo(t, admin, "proxy_held_requests:5 ")
	hog.Send("SET a "+strings.Repeat("x", 64<<10), "SET b 1")
	waitProxyInfo(t, admin, "proxy_error_MASTERDOWN:1 ")
	master.Must("REPLICAOF", "NO", "ONE")
	conn.Expect("", ":1", "$1 1", "+OK", "+QUEUED", "*1 :2", ":3", "$1 3")
	hog.Expect("", "+OK", "-MASTERDOWN")

	p.Reload(withConfig("hold: 100"))
	master.Kill()
	waitProxyInfo(t, admin, "in_use=0")
	if reply := conn.Ask("INCR n"); !strings.Contains(reply, "connection refused): the command was not run") {
		t.Errorf("got %s", reply)
	}
	master.Start()
	waitAnswer(t, conn, "SET n 1", "+OK")
}

func TestProxyDoesNotUseAMasterThatRestartedEmpty(t *testing.T) {
	t.Parallel()
	c := harness.New(t, oneMonitor)
	p, old := c.StartProxy(withConfig("hold: 60s")), c.Master()
	conn, admin := p.LogIn(), p.LogIn()
	conn.Send("SET k v", "WAIT 2 0")
	conn.Expect("", "+OK", ":2")
	for _, replica := range harness.Except(c.Nodes, old) {
		replica.Must("CONFIG", "SET", "masterauth", "wrong") // so that it keeps its data
	}
	c.Monitors[0].Freeze()
	old.Kill()
	old.Wipe()
	old.Start()
	p.WaitLog("Holding requests")
	conn.Send("GET k")
	waitProxyInfo(t, admin, "proxy_held_requests:1 ")
	c.Monitors[0].Thaw()
	conn.Expect("", "$1 v")
}

func TestProxyFollowsSentinelAndNoOlderEpoch(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Nodes: 2, Monitors: 1, Quorum: 1, Kind: harness.Sentinel})
	// This one knows of no peer and of no failover, and will name another group's master for ever.
	foreign := c.AddGroup("foreign")
	stale := c.PrepareMonitor(harness.MonitorOptions{Groups: []*harness.Group{}, Config: c.MonitorConfig(foreign.Nodes[0].Addr())})
	p := c.StartProxy(harness.ProxyOptions{Servers: []string{c.Name}})
	conn, old := p.LogIn(), c.Master()
	c.Monitors[0].Must("SENTINEL", "FAILOVER", c.Name)
	master := c.WaitFailover(old)
	waitProxyInfo(t, conn, "addr="+master.Addr().String()+",role=master,epoch=1")

	c.Monitors[0].Kill()
	stale.Start()
	p.WaitLog("Ignoring " + stale.Addr().String())
	conn.Expect("SET k v", "+OK")
	master.LogIn().Expect("GET k", "$1 v")
}

// One that served unregistered would go on writing to its group through a rebalance.
func TestProxyOfOneGroupServesOnlyOnceItIsRegistered(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Nodes: 2, Kind: harness.Picket})
	p := c.PrepareProxy(withConfig("hold: 100"))
	harness.Kill(c.Monitors[1:]...)
	p.Start()
	p.WaitLog("Not serving")
	harness.Start(c.Monitors[1:]...)
	harness.Eventually(t, "a write", func() error { return p.Do("SET", "k", "v").Err() })
}

func TestProxyOutlivesTheMonitorsInItsFile(t *testing.T) {
	t.Parallel()
	c := harness.New(t, crashOnly(harness.Options{Nodes: 2}))
	p := c.StartProxy(withConfig("hold: 60s"))
	for _, old := range slices.Clone(c.Monitors) {
		c.RemoveMonitor(old)
		successor := c.AddMonitor(harness.MonitorOptions{})
		waitOneCluster(t, c.Monitors...)
		p.WaitLog(successor.Addr().String())
	}
	c.WaitReady()
	old := c.Master()
	old.Kill()
	p.WaitLog("The master of mymaster is " + c.WaitFailover(old).Addr().String())
	p.LogIn().Expect("SET k v", "+OK")
}
