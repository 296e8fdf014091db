package reactor

import (
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

type endCounter struct{ ends int }

func (*endCounter) Received(input []byte) int { return len(input) }
func (*endCounter) Drained()                  {}
func (c *endCounter) Ended(error)             { c.ends++ }

func TestTheRoundAfterAnEmptyOneSeesEveryEnd(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	l, err := New()
	must(err)
	defer l.release()
	var counter endCounter
	var peers []int
	for range 3 * leastEvents {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		must(err)
		file := os.NewFile(uintptr(pair[0]), "socket")
		conn, err := net.FileConn(file)
		must(err)
		must(file.Close())
		_, err = l.Adopt(NewSocket(conn, nil, nil), &counter)
		must(err)
		peers = append(peers, pair[1])
	}
	must(l.poll(false))
	for _, peer := range peers {
		must(unix.Close(peer))
	}
	if must(l.poll(false)); counter.ends != len(peers) {
		t.Errorf("it saw %d of %d", counter.ends, len(peers))
	}
}
