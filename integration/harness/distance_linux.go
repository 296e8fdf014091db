package harness

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A frame is read and sent behind a header that carries its checksum and segmentation offloads.
const (
	offloadHeader = 10
	sourceIP      = offloadHeader + 14 + 12
	maxFrame      = 1 << 17
)

// Distance puts a round trip of that length between any two of the hosts that exist now. The
// bridge stops forwarding their packets, and a relay delivers them late: few kernels have netem.
// It does not go with cuts.
func (c *Cluster) Distance(roundTrip time.Duration) {
	c.t.Helper()
	r := &relay{delay: roundTrip / 2, ports: map[netip.Addr]relayPort{}, held: make(chan heldFrame, 4096)}
	Check(c.t, c.network.hub.Enter(func() error { return r.open(c) }))
	c.t.Cleanup(func() { r.socket.Close() })
	go r.capture()
	go r.deliver()
	for i, a := range c.Hosts {
		for _, b := range c.Hosts[:i] {
			c.Cut(a, b)
		}
	}
}

type relay struct {
	delay  time.Duration
	socket *os.File
	ports  map[netip.Addr]relayPort
	held   chan heldFrame
}

type relayPort struct {
	host  *Host
	index int
}

type heldFrame struct {
	bytes []byte
	port  int
	due   time.Time
}

func (r *relay) open(c *Cluster) error {
	for _, host := range c.Hosts {
		for _, e := range host.members {
			port, err := net.InterfaceByName(fmt.Sprint("port", 1+slices.Index(c.network.endpoints, e)))
			if err != nil {
				return err
			}
			r.ports[netip.MustParseAddr(e.ip)] = relayPort{host, port.Index}
		}
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(networkOrder(unix.ETH_P_ALL)))
	if err != nil {
		return err
	}
	r.socket = os.NewFile(uintptr(fd), "relay")
	return errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1),
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 16<<20))
}

func networkOrder(protocol uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, protocol))
}

func (r *relay) capture() {
	defer close(r.held)
	frame := make([]byte, maxFrame)
	for {
		n, err := r.socket.Read(frame)
		if err != nil {
			return
		}
		if n < sourceIP+8 || binary.BigEndian.Uint16(frame[offloadHeader+12:]) != unix.ETH_P_IP {
			continue
		}
		from, to := r.ports[netip.AddrFrom4([4]byte(frame[sourceIP:]))], r.ports[netip.AddrFrom4([4]byte(frame[sourceIP+4:]))]
		if from.host != nil && to.host != nil && from.host != to.host {
			r.held <- heldFrame{bytes.Clone(frame[:n]), to.index, time.Now().Add(r.delay)}
		}
	}
}

func (r *relay) deliver() {
	socket, _ := r.socket.SyscallConn() // it fails only for a nil file
	for frame := range r.held {
		// Go's own timers are no finer than a millisecond.
		for wait := time.Until(frame.due); wait > 0; wait = time.Until(frame.due) {
			_ = unix.Nanosleep(new(unix.NsecToTimespec(wait.Nanoseconds())), nil)
		}
		// A frame that cannot be sent is lost, as on any network.
		_ = socket.Control(func(fd uintptr) {
			_ = unix.Sendto(int(fd), frame.bytes, 0, &unix.SockaddrLinklayer{Ifindex: frame.port, Protocol: networkOrder(unix.ETH_P_IP)})
		})
	}
}
