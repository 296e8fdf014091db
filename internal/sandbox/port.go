package sandbox

import (
	"errors"
	"math/rand/v2"
	"net"

	"github.com/picket-ha/picket/internal/status"
)

// Loopback is the address that processes listen on unless they have a network of their own.
const Loopback = "127.0.0.1"

// Ports come from below the kernel's ephemeral range, so that no outgoing connection takes the
// port of a process while it is down, and from below Sentinel's own 26379.
const (
	firstPort = 12000
	portCount = 14000
)

// FreePort returns a TCP port that no other sandbox, in any process, hands out until this one closes.
// The claim on it is a UDP socket with the same number, which the kernel frees even after a crash.
func (s *Sandbox) FreePort() (int, error) {
	for range 1000 {
		addr := status.Addr{Host: Loopback, Port: firstPort + rand.IntN(portCount)}
		claim, err := net.ListenPacket("udp", addr.String())
		if err != nil {
			continue
		}
		if !free(addr) {
			claim.Close()
			continue
		}
		s.mu.Lock()
		s.ports = append(s.ports, claim)
		s.mu.Unlock()
		return addr.Port, nil
	}
	return 0, errors.New("found no free port on " + Loopback)
}

func free(addr status.Addr) bool {
	// A child forked meanwhile would hold a copy of the listener until it execs.
	launching.Lock()
	defer launching.Unlock()
	listener, err := net.Listen("tcp", addr.String())
	if err != nil {
		return false
	}
	listener.Close()
	return true
}
