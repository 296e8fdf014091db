package config

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
)

// DialServer connects to a TCP address or a Unix socket. If the config is not nil, the caller must speak TLS with it.
func (p *Pool) DialServer(ctx context.Context, addr string) (net.Conn, *tls.Config, error) {
	network, secure := "tcp", p.ServerTLS
	if strings.HasPrefix(addr, "/") {
		network = "unix"
	}
	if secure != nil && secure.ServerName == "" {
		secure = secure.Clone()
		secure.ServerName, _, _ = net.SplitHostPort(addr)
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	return conn, secure, err
}
