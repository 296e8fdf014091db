package integration

import (
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

var onePair = harness.Options{Nodes: 2, Monitors: harness.None, Auth: harness.NoAuth}

func TestProxyAcknowledgesOnlyWhatAReplicaHas(t *testing.T) {
	t.Parallel()
	c := harness.New(t, onePair)
	master, replica := c.Nodes[0], c.Nodes[1]
	p := c.StartProxy(withConfig("confirm: 1", "confirm_timeout: 60s"))
	conn, reader, popper := p.Connect(), p.Connect(), p.Connect()

	conn.Send(strings.Split(strings.Repeat("INCR n;", 200)+"GET n", ";")...)
	conn.Expect("", append(strings.Fields(strings.Repeat(": ", 200)), "$3 200")...)
	if waits := countCalls(t, master, "wait"); waits == 0 || waits > 20 {
		t.Errorf("200 pipelined writes took %d WAITs", waits)
	}

	replica.Freeze()
	conn.Send("SET k v", "GET k")
	waitInfo(t, master, "blocked_clients", "1")
	reader.Expect("GET n", "$3 200")
	replica.Thaw()
	conn.Expect("", "+OK", "$1 v")

	p.Reload(withConfig("confirm: 1", "confirm_timeout: 50"))
	waitAnswer(t, conn, "SET k w", "+OK")
	popper.Send("BLPOP jobs 0")
	waitInfo(t, master, "blocked_clients", "1")
	replica.Freeze()
	conn.Send("SET k x", "INCR k", "EVAL return(redis.call('incr','n')) 0", "MULTI", "INCR n", "EXEC", "RPUSH jobs a")
	conn.Expect("", "-UNCONFIRMED", "-ERR value is not an integer", "-UNCONFIRMED", "+OK", "+QUEUED", "-UNCONFIRMED", "-UNCONFIRMED")
	popper.Expect("", "-UNCONFIRMED")

	// Trying again changes nothing, here on a link that has never written. It must not pass for confirmed.
	conn.Expect("SADD set a", "-UNCONFIRMED")
	other := c.StartProxy(withConfig("confirm: 1", "confirm_timeout: 50")).Connect()
	other.Expect("SADD set a", "-UNCONFIRMED")
	reader.Expect("PSUBSCRIBE *", "*3")
	replica.Thaw()
	waitAnswer(t, other, "SADD set a", ":0")
	other.Expect("PUBLISH news hi", ":1")
	reader.Expect("", "*4 $8 pmessage $1 * $4 news")
}

func TestProxyRunsWaitForTheClientsOwnWrites(t *testing.T) {
	t.Parallel()
	c := harness.New(t, onePair)
	p, replica := c.StartProxy(harness.ProxyOptions{}), c.Nodes[1]
	conn, other := p.Connect(), p.Connect()
	replica.Freeze()
	// The first write goes by a shared link, and the second by the client's own.
	for range 2 {
		conn.Send("INCR n", "WAIT 1 20")
		conn.Expect("", ":", ":0")
	}
	conn.Send("WAIT 1 0")
	waitInfo(t, c.Nodes[0], "blocked_clients", "1")
	other.Expect("INCR n", ":3")
	replica.Thaw()
	conn.Expect("", ":1")
}
