package harness

import (
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/internal/sandbox"
	"github.com/picket-ha/picket/internal/status"
)

// Relay is a second address of a process on loopback, through which its replies can be slowed.
type Relay struct {
	Addr  status.Addr
	delay atomic.Int64
}

// Relay listens until the test ends.
func (p *Process) Relay() *Relay {
	c := p.cluster
	c.t.Helper()
	port, err := c.Sandbox.FreePort()
	Check(c.t, err)
	r := &Relay{Addr: status.Addr{Host: sandbox.Loopback, Port: port}}
	listener, err := net.Listen("tcp", r.Addr.String())
	Check(c.t, err)
	c.t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client, p.Addr())
		}
	}()
	return r
}

// Slow delays each piece of a reply from now on.
func (r *Relay) Slow(delay time.Duration) { r.delay.Store(int64(delay)) }

func (r *Relay) serve(client net.Conn, target status.Addr) {
	defer client.Close()
	server, err := net.Dial("tcp", target.String())
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	for piece := make([]byte, 64<<10); err == nil; {
		var n int
		if n, err = server.Read(piece); n > 0 {
			time.Sleep(time.Duration(r.delay.Load()))
			_, err = client.Write(piece[:n])
		}
	}
}
