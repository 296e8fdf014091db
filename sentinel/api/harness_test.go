package api

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/picket-ha/picket/sentinel/acl"
)

const patience = 20 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type testServer struct {
	*Server
	t    testing.TB
	addr string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func usersWith(t testing.TB, requirePass string, lines ...string) *acl.Users {
	t.Helper()
	users, err := acl.New(acl.Options{Commands: Commands(), RequirePass: requirePass, LogLength: 8})
	must(t, err)
	for _, line := range lines {
		must(t, users.Declare(strings.Fields(line)))
	}
	return users
}

// start serves on loopback. Unless told otherwise, there is one group, m, and no password.
func start(t testing.TB, options Options) *testServer {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return startOn(t, listener, options)
}

func startOn(t testing.TB, listener net.Listener, options Options) *testServer {
	t.Helper()
	if options.Backend == nil {
		options.Backend = newFakeBackend("m")
	}
	if options.Users == nil {
		options.Users = usersWith(t, "")
	}
	server, err := New(options)
	must(t, err)
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		server.Close()
		must(t, <-served)
	})
	return &testServer{Server: server, t: t, addr: listener.Addr().String()}
}

type testClient struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

func (s *testServer) dial() *testClient {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.addr)
	must(s.t, err)
	return wrap(s.t, conn)
}

func wrap(t testing.TB, conn net.Conn) *testClient {
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return &testClient{Conn: conn, t: t, in: bufio.NewReader(conn)}
}

func (c *testClient) send(lines string) {
	c.t.Helper()
	_, err := io.WriteString(c, lines+"\r\n")
	must(c.t, err)
}

// read returns the next reply on one line. Bulk strings are bare, other scalars keep their marker,
// and an aggregate is its marker and its elements in brackets. The end of the connection is "closed".
func (c *testClient) read() string {
	c.t.Helper()
	line, err := c.in.ReadString('\n')
	if err != nil && line == "" && !errors.Is(err, os.ErrDeadlineExceeded) {
		return "closed"
	}
	must(c.t, err)
	line = strings.TrimSuffix(line, "\r\n")
	count, _ := strconv.Atoi(line[1:])
	switch {
	case count < 0 || !strings.Contains("$=*%~>", line[:1]):
		return line
	case line[0] == '$' || line[0] == '=':
		text := make([]byte, count+2)
		_, err := io.ReadFull(c.in, text)
		must(c.t, err)
		return string(text[:count])
	case line[0] == '%':
		count *= 2
	}
	elements := make([]string, count)
	for i := range elements {
		elements[i] = c.read()
	}
	return line[:1] + "[" + strings.Join(elements, " ") + "]"
}

func (c *testClient) do(line string) string {
	c.t.Helper()
	c.send(line)
	return c.read()
}

// expect reads one reply for each pattern, in which … stands for any text.
func (c *testClient) expect(patterns ...string) {
	c.t.Helper()
	for _, pattern := range patterns {
		matcher := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), "…", ".*") + "$")
		if got := c.read(); !matcher.MatchString(got) {
			c.t.Fatalf("got  %q\nwant %q", got, pattern)
		}
	}
}

// converse runs lines of the form "request => reply => reply".
func (c *testClient) converse(script string) *testClient {
	c.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		parts := strings.Split(strings.TrimSpace(line), " => ")
		c.send(parts[0])
		c.expect(parts[1:]...)
	}
	return c
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
