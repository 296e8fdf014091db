package web

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"
)

// patientListener hands out connections that never time out, so only an eviction can free a place.
type patientListener struct{ net.Listener }

type patientConn struct{ net.Conn }

func (l patientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return patientConn{conn}, err
}

func (c patientConn) SetReadDeadline(at time.Time) error {
	if at.After(time.Now()) {
		at = time.Time{}
	}
	return c.Conn.SetReadDeadline(at)
}

func TestWaitingConnectionsDoNotHoldBackAHealthCheck(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	f, served := newFixture(t, nil), make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	go func() { served <- f.Serve(ctx, patientListener{listener}) }()
	defer func() {
		stop()
		must(t, <-served)
	}()

	dial := func() net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
		return conn
	}
	check := func() {
		conn := dial()
		_, err := io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
		must(t, err)
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		must(t, reply.Body.Close())
		if reply.StatusCode != http.StatusOK {
			t.Fatalf("got %s", reply.Status)
		}
	}
	// First ones that are kept alive after a request, then ones that never send any.
	for range maxConnections + 1 {
		check()
	}
	for range maxConnections {
		dial()
	}
	check()
}
