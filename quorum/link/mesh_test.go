package link

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type testMesh struct {
	*Mesh[string]
	addr      string
	delivered atomic.Int64
}

func startMesh(t *testing.T, id string) *testMesh {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	m := &testMesh{addr: listener.Addr().String()}
	m.Mesh = New[string](Options{
		ID: id, Formats: Range{1, 1}, Log: zap.NewNop(),
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		},
		OnChange:  func() {},
		OnLink:    func(string, string) {},
		OnMessage: func(string, Kind, []byte) { m.delivered.Add(1) },
		OnCall:    func(_ context.Context, _ Kind, body []byte) ([]byte, error) { return body, nil },
		OnStream:  func(net.Conn) { m.delivered.Add(1) },
	}, "boot")
	var served sync.WaitGroup
	served.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			served.Go(func() { m.Accept(conn) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		m.Close()
		served.Wait()
	})
	return m
}

func (m *testMesh) await(t *testing.T, id string, state State) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); m.Peers()[id].State != state; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s is %v, not %v", id, m.Peers()[id].State, state)
		}
	}
}

func linkedPair(t *testing.T) (a, b *testMesh) {
	a, b = startMesh(t, "a"), startMesh(t, "b")
	a.Introduce("b", b.addr)
	b.Introduce("a", a.addr)
	a.await(t, "b", Alive)
	b.await(t, "a", Alive)
	return a, b
}

func TestLinkNeedsBothIntroductionsInEitherOrder(t *testing.T) {
	t.Parallel()
	for _, ids := range [][2]string{{"a", "b"}, {"b", "a"}} {
		early, late := startMesh(t, ids[0]), startMesh(t, ids[1])
		early.Introduce(ids[1], late.addr)
		early.await(t, ids[1], Silent)
		late.Introduce(ids[0], early.addr)
		early.await(t, ids[1], Alive)
		if echo, err := early.Call(t.Context(), ids[1], KindRaft, []byte("hello")); err != nil || string(echo) != "hello" {
			t.Errorf("call: %q, %v", echo, err)
		}
	}
}

func TestOwnStallCondemnsNobody(t *testing.T) {
	t.Parallel()
	a, b := linkedPair(t)
	before := a.Peers()["b"]
	a.mu.Lock() // stops a's clock, reader and dialler
	b.await(t, "a", Silent)
	a.mu.Unlock()
	b.await(t, "a", Alive)
	if after := a.Peers()["b"]; after != before {
		t.Errorf("the stalled monitor changed its verdict from %+v to %+v", before, after)
	}
}

func TestBadGreetingsCostOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	a, b := linkedPair(t)
	wrongKey := func(why purpose) []byte {
		body := `{"id":"a","to":"b","formats":{"min":1,"max":1},"key":"guess","purpose":"` + why + `"}`
		greeting := frame{class: classGreeting, body: []byte(body)}.appendTo(nil)
		return frame{class: classMessage, kind: KindRaft}.appendTo(greeting)
	}
	var callers sync.WaitGroup
	for name, input := range map[string][]byte{
		"huge":         append(binary.BigEndian.AppendUint32(nil, MaxBody), make([]byte, 6)...),
		"not JSON":     frame{class: classGreeting, body: []byte("PING")}.appendTo(nil),
		"nothing":      nil,
		"wrong link":   wrongKey(forLink),
		"wrong stream": wrongKey(forStream),
	} {
		callers.Go(func() {
			conn, err := net.Dial("tcp", b.addr)
			if err != nil {
				t.Error(err)
				return
			}
			defer func() { _ = conn.Close() }()
			_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
			_, _ = conn.Write(input)
			if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("%s: the connection stayed open", name)
			}
		})
	}
	callers.Wait()
	if _, err := a.Call(t.Context(), "b", KindRaft, nil); err != nil || b.delivered.Load() != 0 {
		t.Errorf("afterwards: %v, with %d deliveries", err, b.delivered.Load())
	}
}
