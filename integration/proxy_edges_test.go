package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

func TestProxyKeepsLargeAndSmallValuesWholeAndInOrder(t *testing.T) {
	t.Parallel()
	server, p := loneProxy(t)
	conn, random := p.Connect(), rand.New(rand.NewPCG(1, 2))
	var commands, values []string
	for i := range 60 {
		value := strings.Repeat(fmt.Sprint(i, ","), 1+random.IntN([]int{10, 20_000, 200_000}[i%3]))
		commands, values = append(commands, "ECHO "+value), append(values, value)
	}
	expect := func(values []string) {
		t.Helper()
		for _, value := range values {
			if got := conn.Receive(); strings.TrimSpace(got) != fmt.Sprintf("$%d %s", len(value), value) {
				t.Fatalf("got %d bytes that start with %.40q, want %.40q", len(got), got, value)
			}
		}
	}
	for i := range 30 {
		conn.Send(commands[i])
		expect(values[i : i+1])
	}
	// First the server's socket fills, and then the client's.
	server.Freeze()
	conn.Send(commands[:30]...)
	server.Thaw()
	conn.Send(commands[30:]...)
	expect(values)
}

func TestProxyDoesNotDeliverAWriteAfterGivingItUp(t *testing.T) {
	t.Parallel()
	server, p := loneProxy(t)
	conn, direct := p.Connect(), server.Connect()
	conn.Expect("SET k old", "+OK")
	p.Reload(withConfig("timeout: 100"))
	server.Freeze()
	// The proxy's socket takes all of this, and the server's only a part.
	if reply := conn.Ask("SET k " + strings.Repeat("x", 600<<10)); !strings.Contains(reply, "did not answer") {
		t.Fatalf("got %s", reply)
	}
	server.Thaw()
	harness.Eventually(t, "the server to finish with the link", func() error {
		if list := direct.Ask("CLIENT LIST"); strings.Contains(list, "cmd=set") {
			return fmt.Errorf("got %s", list)
		}
		return nil
	})
	direct.Expect("STRLEN k", ":3")
}

func TestProxyKeepsAClientsMessagesOnOneServerWhileAnyIsInFlight(t *testing.T) {
	t.Parallel()
	c := harness.New(t, lone)
	first, second := c.Nodes[0], c.AddNode(harness.NodeOptions{})
	p := c.StartProxy(harness.ProxyOptions{Servers: []string{first.Addr().String() + ":1 a", second.Addr().String() + ":1 b"}})
	conn, reader := p.Connect(), second.Connect()
	reader.Expect("SUBSCRIBE news", "*3")
	waitInFlight := func(count int) {
		t.Helper()
		waitHTTP(t, p.URL+"/metrics", 200, fmt.Sprintf(`in_flight{node="%s",pool="pool",shard="b"} %d`+"\n", second.Addr(), count))
	}
	first.Kill()
	waitAnswer(t, conn, "PUBLISH other 0", ":0")
	second.Freeze()
	conn.Send("PUBLISH news 1")
	waitInFlight(1)
	first.Start()
	waitHTTP(t, p.URL+"/metrics", 200, `role="master",shard="a"} 1`)
	conn.Send("PUBLISH news 2")
	waitInFlight(2)
	second.Thaw()
	reader.Expect("", "*3 $7 message $4 news $1 1", "*3 $7 message $4 news $1 2")
}

func TestProxyDoesNotUseARestartedMasterThatItCannotInspect(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Nodes: 1, Monitors: 1, Quorum: 1, Auth: harness.NoAuth})
	master := c.Master()
	master.Must("ACL", "SETUSER", "proxy", "on", ">pw", "+@all")
	p := c.PrepareProxy(withConfig("hold: 100", "redis_user: proxy", "redis_auth: pw"))
	p.Start()
	conn := p.Connect()
	waitAnswer(t, conn, "AUTH default any", "+OK")
	conn.Expect("SET k v", "+OK")
	master.Restart() // which forgets the user, and the key
	harness.Eventually(t, "the proxy's login to be refused", func() error {
		reply := conn.Ask("GET k")
		if !strings.HasPrefix(reply, "-MASTERDOWN") {
			t.Fatalf("got %s", reply)
		} else if !strings.Contains(reply, "WRONGPASS") {
			return fmt.Errorf("got %s", reply)
		}
		return nil
	})
}

func TestProxyKeepsFewRepliesForAClientThatHasNotLoggedIn(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Nodes: 1, Monitors: harness.None})
	p := c.StartProxy(withConfig("reply_memory: 64kb"))
	const count = 1 << 20 // their replies are several times what the sockets hold
	stranger := p.Connect()
	go func() { _, _ = stranger.Write([]byte(strings.Repeat("A\n", count))) }()
	p.WaitLog("past reply_memory")
	_, figure, _ := strings.Cut(p.LogIn().Ask("INFO proxy"), "proxy_error_NOAUTH:")
	var refused int
	if _, err := fmt.Sscan(figure, &refused); err != nil || refused > count/2 {
		t.Errorf("%d replies were kept: %v", refused, err)
	}
}

func TestProxyGoesOnWhenOneWriteClearsAClientsBacklog(t *testing.T) {
	t.Parallel()
	server, p := loneProxy(t, "client_buffer: 64kb")
	server.Must("SET", "k", strings.Repeat("x", 1000))
	const count = 2000
	conn := p.Connect()
	conn.Send(slices.Repeat([]string{"GET k"}, count)...)
	conn.Expect("", slices.Repeat([]string{"$1000 x"}, count)...)
}
