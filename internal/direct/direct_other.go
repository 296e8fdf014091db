//go:build !linux

package direct

import "net"

// Wrap returns conn: only Linux has system calls that a program may make by itself.
func Wrap(conn net.Conn) net.Conn { return conn }
