package api

import (
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// slowBackend holds the calls that may wait until it is released.
type slowBackend struct {
	*fakeBackend
	entered, released chan struct{}
}

func (b slowBackend) hold() {
	b.entered <- struct{}{}
	<-b.released
}

func (b slowBackend) FlushConfig() error {
	b.hold()
	return nil
}

func (b slowBackend) MasterAddr(string) (status.Addr, error) {
	b.hold()
	return status.Addr{Host: "caught.up", Port: 1}, nil
}

func TestCommandThatWaitsHoldsUpOnlyItsOwnConnection(t *testing.T) {
	const lookup, answer = "sentinel get-master-addr-by-name m", "*[127.0.0.1 6379]"
	backend := slowBackend{newFakeBackend("m", "behind"), make(chan struct{}), make(chan struct{})}
	backend.stale = map[string]bool{"behind": true}
	server := start(t, Options{Backend: backend})
	defer close(backend.released)
	bystander := server.dial()
	for request, reply := range map[string]string{
		"sentinel get-master-addr-by-name behind": "*[caught.up 1]",
		"sentinel flushconfig":                    "+OK",
	} {
		c := server.dial()
		c.send(lookup + "\r\n" + request + "\r\n" + lookup)
		<-backend.entered
		bystander.converse(lookup + " => " + answer)
		server.dial().converse(lookup + " => " + answer)
		backend.released <- struct{}{}
		c.expect(answer, reply, answer)
	}
}

func TestUnfinishedRequestHoldsUpNobodyAndIsKept(t *testing.T) {
	server := start(t, Options{})
	c := server.dial()
	_, err := io.WriteString(c, "ping\r\n*2\r\n$4\r\nping\r\n$4\r\nha")
	must(t, err)
	c.expect("+PONG")
	server.dial().converse("ping => +PONG")
	c.converse("lf => half")
}

func TestPauseHoldsAQuickCommandButNotItsEnd(t *testing.T) {
	server := start(t, Options{})
	held := server.dial().converse("ping => +PONG")
	server.dial().converse("client pause 600000 => +OK")
	held.send("auth default x\r\nping")
	held.expect("+OK") // sent as the wait begins
	server.dial().converse("client unpause => +OK")
	held.expect("+PONG")
}

// stallingBackend loses time during every call that waits, and answers lookups with the total that it is given.
type stallingBackend struct {
	*fakeBackend
	stalled *atomic.Int64
}

func (b stallingBackend) Stalled() time.Duration { return time.Duration(b.stalled.Load()) }

func (b stallingBackend) FlushConfig() error {
	b.stalled.Add(1)
	return nil
}

func (b stallingBackend) MasterAddrNow(_ string, stalled time.Duration) (status.Addr, error) {
	return status.Addr{Host: "stalls", Port: int(stalled)}, nil
}

func TestLookupKnowsOfEveryStallBeforeItsTurn(t *testing.T) {
	const lookup = "sentinel get-master-addr-by-name m"
	backend := stallingBackend{newFakeBackend(), new(atomic.Int64)}
	c := start(t, Options{Backend: backend}).dial().converse(lookup + " => *[stalls 0]")
	backend.stalled.Add(1)
	c.send(lookup + "\r\nsentinel flushconfig\r\n" + lookup)
	c.expect("*[stalls 1]", "+OK", "*[stalls 2]")
}
