package process

import (
	"net"
	"syscall"
	"testing"
	"time"
)

func TestAcceptedConnectionsInheritKeepAlive(t *testing.T) {
	settings := keepAlive(net.KeepAliveConfig{Enable: true, Idle: 90 * time.Second, Interval: 30 * time.Second, Count: 3})
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	listener, err := settings.Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	defer client.Close()
	conn, err := listener.Accept()
	check(err)
	defer conn.Close()
	socket, err := conn.(*net.TCPConn).SyscallConn()
	check(err)
	check(socket.Control(func(fd uintptr) {
		on, _ := syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_KEEPALIVE)
		idle, _ := syscall.GetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_KEEPIDLE)
		if on != 1 || idle != 90 {
			t.Errorf("keepalive is %d, after %d s", on, idle)
		}
	}))
}
