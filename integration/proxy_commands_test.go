package integration

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/resp"
)

func TestProxySharesLinksAndKeepsClientsApart(t *testing.T) {
	t.Parallel()
	server, p := loneProxy(t)
	var conns []*harness.Plain
	for i := range 30 {
		conns = append(conns, p.Connect())
		conns[i].Send(fmt.Sprint("SELECT ", i%2), fmt.Sprintf("SET k%d %d", i/2, 100+i), fmt.Sprint("GET k", i/2))
	}
	for i, conn := range conns {
		conn.Expect("", "+OK", "+OK", fmt.Sprint("$3 ", 100+i))
	}
	if count := server.Counter("connected_clients"); count > 10 {
		t.Errorf("30 clients use %d connections", count)
	}

	blocked, other := conns[0], conns[2]
	blocked.Send("BLPOP jobs 0", "GET k0")
	waitInfo(t, server, "blocked_clients", "1")
	other.Expect("RPUSH jobs a", ":1")
	blocked.Expect("", "*2 $4 jobs $1 a", "$3 100")

	// A client that has gone pops nothing.
	blocked.Send("BLPOP jobs 0")
	waitInfo(t, server, "blocked_clients", "1")
	blocked.Close()
	waitInfo(t, server, "blocked_clients", "0")

	for _, command := range []string{"CLIENT KILL TYPE normal", "CLIENT REPLY OFF", "SCRIPT DEBUG YES", "SYNC", "SHUTDOWN"} {
		if reply := other.Ask(command); !strings.Contains(reply, "does not work through the proxy") {
			t.Errorf("%s gave %s", command, reply)
		}
	}
	other.Expect("CLIENT SETNAME worker", "+OK")
	if list := other.Ask("CLIENT LIST"); !strings.Contains(list, "name=worker") || strings.Count(list, "addr=") < 2*29 {
		t.Errorf("CLIENT LIST gave %s", list)
	}
}

func TestProxyPassesOnMessagesInvalidationsAndMonitor(t *testing.T) {
	t.Parallel()
	server, p := loneProxy(t)
	two, three, cache, spy, writer := p.Connect(), p.Connect(), p.Connect(), p.Connect(), p.Connect()
	two.Expect("SUBSCRIBE a b", "*3 $9 subscribe $1 a :1", "*3 $9 subscribe $1 b :2")
	three.Expect("HELLO 3", "%")
	three.Expect("PSUBSCRIBE *", ">3 $10 psubscribe $1 * :1")
	writer.Expect("PUBLISH b hi", ":2")
	two.Expect("", "*3 $7 message $1 b $2 hi")
	three.Expect("", ">4 $8 pmessage $1 * $1 b $2 hi")

	// Data that looks like a message is no message.
	two.Expect("UNSUBSCRIBE a b", "*3 $11 unsubscribe $1 a :1", "*3 $11 unsubscribe $1 b :0")
	writer.Expect("RPUSH message x", ":1")
	two.Expect("BLPOP message 0", "*2 $7 message $1 x")

	cache.Expect("HELLO 3", "%")
	cache.Expect("CLIENT TRACKING ON", "+OK")
	cache.Expect("GET k", "_")
	spy.Expect("MONITOR", "+OK")
	writer.Expect("SET k v", "+OK")
	cache.Expect("", ">2 $10 invalidate *1 $1 k")
	for !strings.HasSuffix(spy.Receive(), `"SET" "k" "v"`) {
	}

	// Subscriptions outlast their link. Tracking cannot, and its client must know.
	server.Restart()
	expectHangUp(t, cache)
	waitAnswer(t, writer, "PUBLISH c again", ":1")
	three.Expect("", ">4 $8 pmessage $1 * $1 c $5 again")
}

func TestProxyGivesEachClientItsOwnRights(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Nodes: 1, Monitors: harness.None})
	server, p := c.Nodes[0], c.StartProxy(withConfig("redis_db: 3"))
	server.Must("ACL", "SETUSER", "app", "on", ">pw", "~app:*", "+get", "+set", "+select")
	admin, app := p.LogIn(), p.Connect()
	admin.Expect("SET secret 1", "+OK")

	app.Send("GET secret", "INFO proxy", "AUTH app wrong", "GET secret", "AUTH app pw", "GET secret", "SET app:1 v", "MULTI", "CLIENT LIST", "INFO proxy")
	app.Expect("", "-NOAUTH", "-NOAUTH", "-WRONGPASS", "-NOAUTH", "+OK", "-NOPERM", "+OK", "-NOPERM", "-NOPERM", "-NOPERM")
	admin.Expect("SELECT 1", "-ERR DB index is out of range")
	direct := server.LogIn()
	direct.Send("SELECT 3", "GET app:1")
	direct.Expect("", "+OK", "$1 v")

	server.Must("ACL", "SETUSER", "app", "+multi", "+exec")
	app.Send("MULTI", "SET app:1 w", "SET secret 2", "EXEC", "GET app:1")
	app.Expect("", "+OK", "+QUEUED", "+QUEUED", "-EXECABORT Transaction discarded because of: NOPERM", "$1 v")

	// The old password's link is still open, and lets nobody new in.
	server.Must("ACL", "SETUSER", "app", "resetpass", ">new")
	late := p.Connect()
	for range 20 {
		// A server may not answer a failed login that shares a write with other commands.
		p.Freeze()
		app.Send("GET app:1")
		late.Send("AUTH app pw")
		p.Thaw()
		app.Expect("", "$1 v")
		late.Expect("", "-WRONGPASS")
	}
	server.Must("ACL", "DELUSER", "app")
	waitAnswer(t, app, "GET app:1", "-WRONGPASS")
	expectHangUp(t, app)

	stranger := p.Connect()
	stranger.Expect("MSET a 1 b 2 c 3 d 4 e 5", "-ERR Protocol error: unauthenticated multibulk length")
	expectHangUp(t, stranger)
}

func TestProxyKeepsTheDatabaseForAUserWhoMayNotSelect(t *testing.T) {
	t.Parallel()
	server, p := loneProxy(t)
	for _, user := range []string{"app", "other"} {
		server.Must("ACL", "SETUSER", user, "on", ">pw", "~*", "+@all", "-select")
	}
	server.Must("ACL", "SETUSER", "admin", "on", ">pw", "~*", "+@all")
	for _, connect := range []func() *harness.Plain{server.Connect, p.Connect} {
		conn := connect()
		conn.Send("SELECT 1", "SET k one", "AUTH app pw", "GET k", "SELECT 1", "SELECT 0", "HELLO 3 AUTH other pw", "WATCH k", "GET k")
		conn.Expect("", "+OK", "+OK", "+OK", "$3 one", "-NOPERM", "-NOPERM", "%", "+OK", "$3 one")
		conn = connect()
		conn.Expect("AUTH admin pw", "+OK")
		conn.Expect("SELECT 1", "+OK")
		conn.Expect("AUTH app wrong", "-WRONGPASS")
		conn.Send("AUTH app pw", "GET k", "ACL WHOAMI")
		conn.Expect("", "+OK", "$3 one", "$3 app")
		conn = connect()
		conn.Send("AUTH app pw", "SELECT 1", "GET k")
		conn.Expect("", "+OK", "-NOPERM", "$-1")
	}

	// A user who may select does not depend on the one who did.
	conn := p.Connect()
	conn.Send("AUTH admin pw", "SELECT 1", "AUTH default any")
	conn.Expect("", "+OK", "+OK", "+OK")
	server.Must("ACL", "DELUSER", "admin")
	conn.Send("WATCH k", "MULTI", "GET k", "EXEC")
	conn.Expect("", "+OK", "+OK", "+QUEUED", "*1 $3 one")
}

func TestProxyStopsLettingClientsInOnceTheServerHasAPassword(t *testing.T) {
	t.Parallel()
	server, p := loneProxy(t)
	p.Connect().Expect("SET k v", "+OK")
	server.Must("CONFIG", "SET", "requirepass", "pw")
	harness.Eventually(t, "a new client to be refused", func() error {
		conn := p.Connect()
		defer conn.Close()
		if reply := conn.Ask("GET k"); !strings.HasPrefix(reply, "-NOAUTH") {
			return fmt.Errorf("got %s", reply)
		}
		return nil
	})
}

func TestProxySpeaksTLSOnEverySide(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	c := newFilled(t, harness.Options{Nodes: 2, Monitors: 1, Quorum: 1, TLS: authority, MonitorPassword: "pw"}, grantPauseBeforeRedis7)
	p := c.StartProxy(harness.ProxyOptions{})
	conn, big := p.LogIn(), strings.Repeat("0123456789", 300_000)
	conn.Send("SET big "+big, "GET big", "PING")
	conn.Expect("", "+OK", "$3000000 "+big, "+PONG")

	w := p.StartWriter(harness.PlainWriterOptions{Depth: 4})
	master := switchOverAndSettle(c)
	w.WaitWrites(10)
	expectFlawless(t, w, master)

	dialer := tls.Dialer{Config: &tls.Config{RootCAs: authority.Pool()}}
	if bare, err := dialer.DialContext(context.Background(), "tcp", p.Addr().String()); err == nil {
		defer bare.Close()
		_, _ = bare.Write(resp.Command("PING"))
		if reply, err := resp.NewReader(bare).ReadReply(); err == nil {
			t.Errorf("a client without a certificate got %q", reply)
		}
	}

	master.Certify(harness.NewAuthority(t))
	master.Must("CONFIG", "SET", "tls-cert-file", master.TLSFile("tls-cert-file"))
	p.Reload(withConfig("hold: 0"))
	if reply := conn.Ask("SELECT 5"); !strings.Contains(reply, "certificate") {
		t.Errorf("a server with a foreign certificate gave %q", reply)
	}
}

func TestProxyTakesInputAsRedisDoes(t *testing.T) {
	t.Parallel()
	server, p := loneProxy(t)
	write := func(text string) *harness.Plain {
		conn := p.Connect()
		_, err := conn.Write([]byte(text))
		harness.Check(t, err)
		return conn
	}
	bystander := p.Connect()

	halfClosed := write("set k 'a b'\n\r\n*0\r\nWATCH k\r\nGET k\r\n")
	harness.Check(t, halfClosed.Conn.(*net.TCPConn).CloseWrite())
	halfClosed.Expect("", "+OK", "+OK", "$3 a b")
	expectHangUp(t, halfClosed)

	p.Freeze()
	write("SELECT 1\r\nSELECT 2\r\nSELECT 3\r\nSELECT 0\r\nSET parting gift\r\n").Close()
	p.Thaw()
	waitAnswer(t, bystander, "GET parting", "$4 gift")

	garbled := write("GET k\r\n*1\r\n:1\r\nDEL k\r\n")
	garbled.Expect("", "$3 a b", "-ERR Protocol error: expected '$', got ':'")
	expectHangUp(t, garbled)
	expectHangUp(t, write("POST / HTTP/1.1\r\nHost: x\r\n\r\nDEL k\r\n"))

	// The server closes the link that brings it too much, which must not be a shared one.
	server.Must("CONFIG", "SET", "proto-max-bulk-len", "1mb")
	p.Connect().Expect("SET k "+strings.Repeat("x", 2<<20), "-")

	// Some clients write a whole pipeline before they read.
	const count = 20_000
	bulk := write(strings.Repeat("APPEND n x\r\n", count))
	for i := range count {
		bulk.Expect("", fmt.Sprint(":", i+1))
	}
	bystander.Expect("GET k", "$3 a b")
}
