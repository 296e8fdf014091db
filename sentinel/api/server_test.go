package api

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/words"
)

func TestMistakesGetRedisErrorsAndKeepTheConnection(t *testing.T) {
	start(t, Options{}).dial().converse(`
		config => -ERR unknown command 'config'
		FOO a "b\r\n+c" => -ERR unknown command 'FOO', with args beginning with: 'a' 'b  +c' …
		sentinel foo => -ERR unknown subcommand 'foo'. Try SENTINEL HELP.
		sentinel => -ERR wrong number of arguments for 'sentinel' command
		sentinel master => -ERR wrong number of arguments for 'sentinel|master' command
		ping a b => -ERR wrong number of arguments for 'ping' command
		hello 4 => -NOPROTO unsupported protocol version
		hello 3 setname "a b" => -ERR Client names cannot contain…
		auth x => -ERR AUTH <password> called without any password…
		auth default x => +OK
		shutdown abort => -ERR No shutdown in progress.
		ping hi => hi
		quit => +OK => closed`)
}

func TestFatalRequestsCostOnlyTheirConnection(t *testing.T) {
	server := start(t, Options{})
	bystander := server.dial()
	for request, replies := range map[string][]string{
		"*1\r\n$x":                      {"-ERR Protocol error: invalid bulk length"},
		"*8193":                         {"-ERR Protocol error: invalid multibulk length"},
		strings.Repeat("x", 200<<10):    {"-ERR Protocol error: too big inline request"},
		"sentinel master panic\r\nping": {"-ERR internal error…"},
		"POST / HTTP/1.1\r\nping":       nil,
		"GET /\r\nHost: x\r\nping":      {"-ERR unknown command 'GET'…"},
	} {
		c := server.dial()
		c.send("ping\r\n" + request)
		c.expect(slices.Concat([]string{"+PONG"}, replies, []string{"closed"})...)
		bystander.converse("ping => +PONG")
	}
}

func TestEveryCommandGivesOneReplyWhateverItsArguments(t *testing.T) {
	server := start(t, Options{})
	for _, cmd := range server.commands.all {
		if cmd.is(neverSilent) || cmd.name == "quit" || cmd.name == "shutdown" || cmd.name == "peer" {
			continue
		}
		c := server.dial()
		for _, arg := range []string{"", "m", "0", "a\r\n+b"} {
			for count := range 7 {
				request := words.Join(append(strings.Split(cmd.acl.Name, "|"), slices.Repeat([]string{arg}, count)...)...)
				if c.do(request) == "closed" || c.do("ping after") != "after" {
					t.Fatalf("%s broke the conversation", request)
				}
			}
		}
	}
}

func TestLongPipelineIsAnsweredInOrder(t *testing.T) {
	const count = 20000
	c := start(t, Options{}).dial()
	sent := make(chan error)
	go func() {
		var requests []byte
		for i := range count {
			requests = fmt.Appendf(requests, "ping %d\r\n", i)
		}
		_, err := c.Write(requests)
		sent <- err
	}()
	for i := range count {
		if got := c.read(); got != fmt.Sprint(i) {
			t.Fatalf("reply %d is %q", i, got)
		}
	}
	must(t, <-sent)
}

func TestCommandDescribesTheTable(t *testing.T) {
	start(t, Options{}).dial().converse(`
		command count => :17
		command list filterby pattern client|set* => *[client|setname client|setinfo]
		command list filterby aclcat pubsub => *[subscribe psubscribe unsubscribe punsubscribe publish]
		command info sentinel|myid save => *[*[sentinel|myid :2 *[+admin] :0 :0 :0 *[+@admin +@slow +@dangerous] *[] *[] *[]] $-1]
		command docs client|setinfo save => *[client|setinfo *[summary … group connection]]
		command getkeys ping x => -ERR The command has no key arguments`)
}

func TestRenamedCommandsAnswerOnlyToTheirNewNames(t *testing.T) {
	start(t, Options{Renamed: map[string]string{"shutdown": "", "role": "Ping", "ping": "role"}}).dial().converse(`
		shutdown => -ERR unknown command 'shutdown'
		"" => -ERR unknown command ''
		role => +PONG
		PING => *[sentinel *[m]]`)
	for _, renamed := range []map[string]string{{"nosuch": "x"}, {"ping": "info"}, {"picket": "x"}, {"auth": ""}} {
		if _, err := New(Options{Renamed: renamed}); err == nil {
			t.Errorf("accepted %v", renamed)
		}
	}
}

func TestClientCommandsRecordAndReport(t *testing.T) {
	start(t, Options{}).dial().converse(`
		client getname => $-1
		client setname app => +OK
		client setinfo LIB-NAME lib => +OK
		client setinfo lib-ver "1\n" => -ERR lib-ver cannot contain…
		client no-evict on => +OK
		client tracking on optin => +OK
		client tracking on optout => -ERR You can't switch OPTIN/OPTOUT…
		client caching yes => +OK
		client trackinginfo => *[flags *[on optin] redirect :0 prefixes *[]]
		client list id 1 => id=1 addr=127.0.0.1:… name=app … flags=te … cmd=client|list user=default redir=0 resp=2 lib-name=lib …
		client reply skip
		ping skipped
		ping heard => heard
		client reply off
		nosuch
		client reply on => +OK`)
}

func TestClientKillSelectsByEveryFilter(t *testing.T) {
	server := start(t, Options{})
	subscriber := server.dial().converse("subscribe a => …")
	byAddr, byID := server.dial().converse("ping => +PONG"), server.dial().converse("client id => :3")
	server.dial().converse(`
		client kill type pubsub maxage 1000 => :0
		client kill type pubsub => :1
		client kill ` + byAddr.LocalAddr().String() + ` => +OK
		client kill 127.0.0.1:1 => -ERR No such client
		client kill id 3 laddr ` + server.addr + ` => :1
		client kill user default => :0
		client kill user default skipme no => :1 => closed`)
	for _, killed := range []*testClient{subscriber, byAddr, byID} {
		killed.expect("closed")
	}
}

func TestPauseHoldsCommandsUntilLifted(t *testing.T) {
	backend := newFakeBackend("m")
	server := start(t, Options{Backend: backend})
	held := server.dial()
	held.converse("client pause 1 => +OK\nping => +PONG")
	held.send("client pause 600000\r\nsentinel flushconfig")
	held.expect("+OK") // sent as the wait begins
	server.dial().converse("picket peer => +OK")
	if calls := backend.recorded(); len(calls) != 0 {
		t.Fatalf("ran %q", calls)
	}
	server.dial().converse("client unpause => +OK")
	held.expect("+OK")
}

func TestIdleTimeoutSparesSubscribersAndPeers(t *testing.T) {
	server := start(t, Options{IdleTimeout: 500 * time.Millisecond})
	subscriber := server.dial().converse("subscribe a => …")
	peer := server.dial().converse("picket peer => +OK")
	server.dial().expect("closed")
	subscriber.converse("ping => *[pong ]")
	peer.converse("+echo => +echo")
}

func TestPeerGetsTheBytesSentAfterItsRequest(t *testing.T) {
	c := start(t, Options{}).dial()
	c.send("picket peer\r\n+early")
	c.expect("+OK", "+early")
	c.converse("+late => +late")
}

func TestMaxClientsTurnsAwayClientsButNotPeers(t *testing.T) {
	server := start(t, Options{MaxClients: 1, Users: usersWith(t, "pw")})
	first := server.dial().converse("auth pw => +OK")
	server.dial().converse("auth pw => +OK\nping => -ERR max number of clients reached => closed")
	var silent []*testClient
	for range 2 * reserveSize {
		silent = append(silent, server.dial())
	}
	peer := server.dial().converse("auth pw => +OK\npicket peer => +OK")
	silent[len(silent)-1].expect("-ERR max number of clients reached", "closed")
	peer.converse("+echo => +echo")

	must(t, first.Close())
	eventually(t, "the place is free", func() bool { clients, _ := server.clients.count(); return clients == 0 })
	server.dial().converse("auth pw => +OK\ninfo => …connected_clients:1\r…picket_peer_links:1\r…")
}

// remoteListener makes loopback connections look as if they came from another host.
type remoteListener struct{ net.Listener }

type remoteConn struct{ net.Conn }

func (l remoteListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return remoteConn{conn}, err
}

func (remoteConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

func TestProtectedModeWantsLoopbackOrAPassword(t *testing.T) {
	start(t, Options{ProtectedMode: true}).dial().converse("ping => +PONG")
	for password, want := range map[string]string{"": "-DENIED …", "pw": "+OK"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		c := startOn(t, remoteListener{listener}, Options{ProtectedMode: true, Users: usersWith(t, password)}).dial()
		if password != "" {
			c.send("auth " + password)
		}
		c.expect(want)
	}
}

func TestTLSCarriesClientsAndPeers(t *testing.T) {
	certified := httptest.NewUnstartedServer(nil) // only for its certificate
	certified.StartTLS()
	certified.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certified.TLS.Certificates})
	must(t, err)
	server := startOn(t, listener, Options{})
	trusted := x509.NewCertPool()
	trusted.AddCert(certified.Certificate())
	for _, script := range []string{"ping => +PONG\nquit => +OK => closed", "picket peer => +OK\n+echo => +echo"} {
		conn, err := tls.Dial("tcp", server.addr, &tls.Config{RootCAs: trusted})
		must(t, err)
		wrap(t, conn).converse(script)
	}
}

func TestShutdownMayCloseTheServer(t *testing.T) {
	backend, servers := newFakeBackend(), make(chan *testServer, 1)
	backend.shutdown = func() { (<-servers).Close() }
	server := start(t, Options{Backend: backend})
	servers <- server
	peer := server.dial().converse("picket peer => +OK")
	server.dial().converse("shutdown nosave => closed")
	peer.expect("closed")
}
