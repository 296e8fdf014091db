package direct

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"
	"golang.org/x/sys/unix"
)

const patience = 20 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start serves on loopback, and returns a function that connects. Whatever admit blocks must end with the test.
func start(t *testing.T, service Service) (dial func() net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var goroutines sync.WaitGroup
	service.Go = goroutines.Go
	served := make(chan error)
	go func() { served <- service.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		must(t, <-served)
		goroutines.Wait()
	})
	return func() net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		return conn
	}
}

// echo answers each byte with that many copies.
func echo(copies int) func(net.Conn) func() {
	return func(conn net.Conn) func() {
		return func() {
			var input [1]byte
			_, err := conn.Read(input[:])
			for ; err == nil; _, err = conn.Read(input[:]) {
				_, _ = conn.Write(bytes.Repeat(input[:], copies))
			}
			if !errors.Is(err, ErrNoInput) {
				_ = conn.Close()
			}
		}
	}
}

func send(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	must(t, err)
}

func expect(t *testing.T, conn net.Conn, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(conn, got)
	if must(t, err); !bytes.Equal(got, want) {
		t.Fatalf("got %.20q, want %.20q", got, want)
	}
}

func TestConnectionThatHasLeftKeepsTheContractOfAConn(t *testing.T) {
	left := make(chan net.Conn)
	dial := start(t, Service{Admit: func(conn net.Conn) func() {
		return func() { Leave(conn); left <- conn }
	}})
	nettest.TestConn(t, func() (near, far net.Conn, stop func(), err error) {
		far, near = dial(), <-left
		if near.LocalAddr().String() != far.RemoteAddr().String() || near.RemoteAddr().String() != far.LocalAddr().String() {
			err = errors.New("the two ends disagree on their addresses")
		}
		return near, far, func() { near.Close(); far.Close() }, errors.Join(err, far.SetDeadline(time.Time{}))
	})
}

func TestClientThatDoesNotReadHoldsUpNobodyAndLosesNothing(t *testing.T) {
	const size = 16 << 20 // more than the kernel holds
	dial := start(t, Service{Admit: echo(size)})
	stalled, other := dial(), dial()
	send(t, stalled, "ab")
	expect(t, stalled, []byte("a"))
	send(t, other, "c")
	expect(t, other, []byte("c"))
	expect(t, stalled, append(bytes.Repeat([]byte("a"), size-1), 'b'))
}

func TestCrowdSharesOneGoroutine(t *testing.T) {
	dial := start(t, Service{Admit: func(conn net.Conn) func() {
		serve := echo(1)(conn)
		return func() {
			if serve(); conn.(*socket).loop == nil {
				t.Error("a connection has left")
			}
		}
	}})
	conns := make([]net.Conn, 2*crowdSize)
	for i := range conns {
		conns[i] = dial()
	}
	for range 10 {
		for _, conn := range conns {
			send(t, conn, "ab")
		}
		for _, conn := range conns {
			expect(t, conn, []byte("ab"))
		}
	}
}

func TestOnlyManyConnectionsAtOnceAreACrowd(t *testing.T) {
	var c crowd
	now, regular := time.Now(), new(socket)
	c.present(now)
	for range 2 * crowdSize {
		passing := new(socket)
		c.add(regular)
		c.add(passing)
		c.remove(passing)
	}
	if c.present(now) {
		t.Error("one busy client and one that keeps reconnecting are a crowd")
	}
	for range crowdSize {
		c.add(new(socket))
	}
	if !c.present(now) || !c.present(now.Add(crowdPeriod+1)) || c.present(now.Add(3*crowdPeriod)) {
		t.Error("a crowd must last through the next period, and no longer")
	}
}

func TestAcceptingResumesOnceThereAreDescriptorsAgain(t *testing.T) {
	failures := make(chan error, 100)
	dial := start(t, Service{Admit: echo(1), AcceptFailed: func(err error) { failures <- err }})
	first := dial()
	send(t, first, "a")
	expect(t, first, []byte("a"))

	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	restore := func() { must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }
	defer restore()
	// The limit drops once the client has its socket, and before it connects.
	dialer := net.Dialer{ControlContext: func(context.Context, string, string, syscall.RawConn) error {
		return unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max})
	}}
	second, err := dialer.Dial("tcp", first.RemoteAddr().String())
	must(t, err)
	defer second.Close()
	if err := <-failures; !errors.Is(err, unix.EMFILE) {
		t.Fatal(err)
	}
	send(t, first, "b")
	expect(t, first, []byte("b"))
	restore()
	must(t, second.SetDeadline(time.Now().Add(patience)))
	send(t, second, "c")
	if expect(t, second, []byte("c")); len(failures) > 0 {
		t.Error("the failure was reported more than once")
	}
}
