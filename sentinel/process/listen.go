package process

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"github.com/picket-ha/picket/sentinel/config"
)

// Listen opens the plaintext port and the TLS port on each bind address, then the unix socket.
// It opens all of them or none.
func Listen(ctx context.Context, n config.Network, serverTLS *tls.Config) ([]net.Listener, error) {
	listeners, err := listenTCP(ctx, n, n.Port)
	if err == nil {
		var secure []net.Listener
		secure, err = listenTCP(ctx, n, n.TLSPort)
		for _, l := range secure {
			listeners = append(listeners, tls.NewListener(l, serverTLS))
		}
	}
	if err == nil && n.UnixSocket != "" {
		var l net.Listener
		if l, err = listenUnix(ctx, n); l != nil {
			listeners = append(listeners, l)
		}
	}
	if err == nil && len(listeners) == 0 {
		err = fmt.Errorf("none of the bind addresses exists on this host: %s", strings.Join(n.Bind, " "))
	}
	if err != nil {
		CloseAll(listeners)
		return nil, err
	}
	return listeners, nil
}

// ListenHTTP opens the picket-http address, or returns nil if there is none.
// It is no way around TLS: where the monitor has a TLS port and no plaintext one, it takes the same handshake.
func ListenHTTP(ctx context.Context, c *config.Config, serverTLS *tls.Config) (net.Listener, error) {
	if c.HTTP.Addr == "" {
		return nil, nil
	}
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", c.HTTP.Addr)
	if err != nil {
		return nil, fmt.Errorf("picket-http: %w", err)
	}
	if c.Network.Port == 0 && serverTLS != nil {
		l = tls.NewListener(l, serverTLS)
	}
	return l, nil
}

// CloseAll closes the listeners that are still open, which removes a unix socket's file.
func CloseAll(listeners []net.Listener) {
	for _, l := range listeners {
		_ = l.Close()
	}
}

// listenTCP also returns what it had opened before an error.
func listenTCP(ctx context.Context, n config.Network, port int) ([]net.Listener, error) {
	if port == 0 {
		return nil, nil
	}
	settings := net.ListenConfig{KeepAlive: -1}
	if n.KeepAlive > 0 {
		// As in Redis, a dead client is found after twice the period.
		settings = keepAlive(net.KeepAliveConfig{Enable: true, Idle: n.KeepAlive, Interval: n.KeepAlive / 3, Count: 3})
	}
	// Go would listen for Multipath TCP, which Redis does not, and which makes every connection dearer.
	settings.SetMultipathTCP(false)
	var listeners []net.Listener
	for _, bind := range n.Bind {
		network, address, optional := bindAddress(bind, port)
		l, err := settings.Listen(ctx, network, address)
		switch {
		case err == nil:
			listeners = append(listeners, l)
		case errors.Is(err, syscall.EAFNOSUPPORT), errors.Is(err, syscall.EPROTONOSUPPORT):
		case optional && errors.Is(err, syscall.EADDRNOTAVAIL):
		default:
			return listeners, err
		}
	}
	return listeners, nil
}

func bindAddress(bind string, port int) (network, address string, optional bool) {
	host, optional := strings.CutPrefix(bind, "-")
	if network = "tcp4"; strings.Contains(host, ":") {
		network = "tcp6"
	}
	return network, net.JoinHostPort(strings.TrimSuffix(host, "*"), strconv.Itoa(port)), optional
}

// listenUnix also returns the listener if only its permissions failed.
func listenUnix(ctx context.Context, n config.Network) (net.Listener, error) {
	removeDeadSocket(ctx, n.UnixSocket)
	l, err := new(net.ListenConfig).Listen(ctx, "unix", n.UnixSocket)
	if err == nil && n.UnixSocketGroup != "" {
		err = changeGroup(n.UnixSocket, n.UnixSocketGroup)
	}
	if err == nil && n.UnixSocketPerm != 0 {
		err = os.Chmod(n.UnixSocket, n.UnixSocketPerm)
	}
	return l, err
}

// removeDeadSocket clears what a crash left, but neither another process's socket nor any other file.
func removeDeadSocket(ctx context.Context, path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}

func changeGroup(path, name string) error {
	group, err := user.LookupGroup(name)
	if err != nil {
		return fmt.Errorf("unixsocketgroup: %w", err)
	}
	gid, err := strconv.Atoi(group.Gid)
	if err != nil {
		return err
	}
	return os.Chown(path, -1, gid)
}
