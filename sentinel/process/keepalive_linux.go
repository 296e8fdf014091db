package process

import (
	"errors"
	"net"
	"syscall"
)

// keepAlive sets it on the listening socket, whose connections inherit it. That spares each four system calls.
func keepAlive(config net.KeepAliveConfig) net.ListenConfig {
	return net.ListenConfig{KeepAlive: -1, Control: func(_, _ string, socket syscall.RawConn) (err error) {
		closed := socket.Control(func(fd uintptr) {
			// The kernel takes whole seconds, up to a limit.
			set := func(option, value int) error {
				return syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, option, min(max(value, 1), 32767))
			}
			err = errors.Join(
				syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, 1),
				set(syscall.TCP_KEEPIDLE, int(config.Idle.Seconds())),
				set(syscall.TCP_KEEPINTVL, int(config.Interval.Seconds())),
				set(syscall.TCP_KEEPCNT, config.Count))
		})
		return errors.Join(closed, err)
	}}
}
