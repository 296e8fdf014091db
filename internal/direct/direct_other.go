//go:build !linux

package direct

import (
	"context"
	"net"
)

// Wrap returns conn: only Linux has system calls that a program may make by itself.
func Wrap(conn net.Conn) net.Conn { return conn }

func (s Service) serveTCP(ctx context.Context, listener *net.TCPListener) error {
	return s.serveApart(ctx, listener)
}
