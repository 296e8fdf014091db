package node

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/sandbox"
	"github.com/picket-ha/picket/internal/status"
)

const patience = time.Minute

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// startServer returns a real server's address, and a client of it.
func startServer(t *testing.T, config ...string) (failover.Addr, *redis.Client) {
	t.Helper()
	box := must(sandbox.New())
	t.Cleanup(func() { box.Close() })
	server := must(box.Add(sandbox.Spec{
		Name: "node", Program: must(sandbox.FindServer()), Config: append(sandbox.NodeConfig(status.Addr{}), config...),
	}))
	if err := server.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	client := redis.NewClient(&redis.Options{Addr: server.Addr().String(), Protocol: 2, DisableIdentity: true, ReadTimeout: patience})
	t.Cleanup(func() { client.Close() })
	return server.Addr(), client
}

func newLink(t *testing.T, addr failover.Addr, access Access) (l *Link, changed chan struct{}) {
	changed = make(chan struct{}, 100)
	l = New(Options{
		Addr: addr, Access: access, Monitor: "test",
		OnHello: func(string, failover.Hello) {}, OnChange: func() { changed <- struct{}{} },
	})
	t.Cleanup(l.Close)
	return l, changed
}

func probe(l *Link) failover.Answer {
	return l.Probe(failover.Probe{Node: l.addr, Info: true, Timeout: patience})
}

func probeUntil(t *testing.T, l *Link, what string, wanted func(failover.Answer) bool) {
	t.Helper()
	for start, answer := time.Now(), probe(l); !wanted(answer); answer = probe(l) {
		if time.Since(start) > patience {
			t.Fatalf("waited for %s, and got %+v", what, answer)
		}
		time.Sleep(time.Millisecond)
	}
}

func TestPasswordThatTheServerEchoesIsNotPassedOn(t *testing.T) {
	t.Parallel()
	addr, _ := startServer(t, "requirepass hunter2", `rename-command AUTH ""`)
	l, _ := newLink(t, addr, Access{Password: "hunter2"})
	answer := probe(l)
	if answer.Trouble != failover.Blind || !strings.Contains(answer.Detail, "unknown command") || strings.Contains(answer.Detail, "hunter2") {
		t.Errorf("got %+v", answer)
	}
}

func TestDeniedSubscriptionIsReportedAndNotRetriedAtEveryProbe(t *testing.T) {
	t.Parallel()
	addr, client := startServer(t, "user default on nopass ~* &* +@all -subscribe")
	l, _ := newLink(t, addr, Access{})
	start := time.Now()
	probeUntil(t, l, "the denial", func(a failover.Answer) bool { return a.Denied == failover.RightSubscribe })
	for range 50 {
		probe(l)
	}
	denials := must(client.ACLLog(t.Context(), 1).Result())[0].Count
	if allowed := 1 + int64(time.Since(start)/recheckDenied); denials > allowed {
		t.Errorf("%d attempts in %v", denials, time.Since(start))
	}
}

func TestDeadConnectionIsReplacedThoughTheBudgetIsSpent(t *testing.T) {
	addr, _ := startServer(t)
	l, _ := newLink(t, addr, Access{})
	probe(l)
	void := must(net.Listen("tcp", "127.0.0.1:0"))
	defer void.Close()
	c := l.prober.Load()
	c.close()
	c.socket = must(net.Dial("tcp", void.Addr().String()))
	defer spareDials.SetBurst(spareDials.Burst())
	spareDials.SetBurst(0)

	if answer := l.Probe(failover.Probe{Timeout: patience, DownAfter: 600 * time.Millisecond}); answer.Trouble != failover.NoTrouble {
		t.Errorf("got %+v", answer)
	}
}

// holdBack relays its first connection at once, and the others after release is closed.
func holdBack(t *testing.T, server failover.Addr, release <-chan struct{}) failover.Addr {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	relay := func(near net.Conn) {
		defer near.Close()
		if far, err := net.Dial("tcp", server.String()); err == nil {
			go func() { _, _ = io.Copy(far, near) }()
			_, _ = io.Copy(near, far)
		}
	}
	go func() {
		go relay(must(listener.Accept()))
		<-release
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go relay(near)
		}
	}()
	return must(status.ParseAddr(listener.Addr().String()))
}

func TestProbeDoesNotWaitForTheOtherConnections(t *testing.T) {
	t.Parallel()
	addr, _ := startServer(t)
	release := make(chan struct{})
	l, changed := newLink(t, holdBack(t, addr, release), Access{})
	if answer := probe(l); answer.Trouble != failover.NoTrouble || answer.Session != 0 {
		t.Fatalf("got %+v", answer)
	}
	close(release)
	select {
	case <-changed:
	case <-time.After(patience):
		t.Fatal("the probe had outlasted the attempt to connect, or nothing told of its success")
	}
	if answer := probe(l); answer.Session == 0 {
		t.Errorf("got %+v", answer)
	}
}
