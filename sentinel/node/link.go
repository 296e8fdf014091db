// Package node talks to one Redis server: probes, INFO, hellos and role changes.
//
// A link has up to four connections, so that none waits behind another: probes; orders, which
// may sit in a frozen server's socket; the hello subscription; and publishing, which a write
// pause blocks.
package node

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/failover"
)

// Access is what it takes to use a group's servers.
type Access struct {
	User, Password string
	// Renamed maps commands, in upper case, to the names that the servers know them by.
	Renamed map[string]string
}

// Options describe a link.
type Options struct {
	Addr   failover.Addr
	Dialer Dialer
	Access Access
	// Monitor is this monitor's id, which names its connections.
	Monitor string
	// OnHello gets each hello on the node's channel, with the name of its group.
	OnHello func(group string, hello failover.Hello)
	// OnChange asks for a probe: the node has closed the idle subscription, or a control
	// connection has opened since the last answer.
	OnChange func()
}

// Link is a monitor's connections to one node. It runs one probe at a time.
type Link struct {
	addr     failover.Addr
	dialer   Dialer
	name     string
	resolver resolver
	access   atomic.Pointer[Access]
	onHello  func(string, failover.Hello)
	onChange func()

	ctx    context.Context
	cancel context.CancelFunc

	prober, subscriber, publisher slot
	control                       atomic.Pointer[control]
	publishing, tending           sync.Mutex
	// subscribeDenied is when the node last denied the subscription; nil once it has allowed one.
	subscribeDenied atomic.Pointer[time.Time]
	rights          rights
	localIP         atomic.Pointer[string]

	troubled, thrifty atomic.Bool

	// These belong to the probe in flight.
	runID     string
	refused   bool
	verifyDue time.Time
}

// slot holds a connection that others may close.
type slot struct{ atomic.Pointer[conn] }

// drop closes c, and empties the slot if it still holds it.
func (s *slot) drop(c *conn) (held bool) {
	held = s.CompareAndSwap(c, nil)
	c.close()
	return held
}

// New returns a link that connects at its first probe.
func New(o Options) *Link {
	l := &Link{
		addr: o.Addr, dialer: o.Dialer, name: "sentinel-" + o.Monitor[:min(8, len(o.Monitor))],
		resolver: resolver{host: o.Addr.Host}, onHello: o.OnHello, onChange: o.OnChange,
	}
	l.access.Store(&o.Access)
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// SetAccess reconnects if the credentials or the command names have changed.
func (l *Link) SetAccess(access Access) {
	old := l.access.Load()
	if old.User != access.User || old.Password != access.Password || !maps.Equal(old.Renamed, access.Renamed) {
		l.access.Store(&access)
		l.subscribeDenied.Store(nil)
		l.disconnect()
	}
}

// Close ends whatever is in flight.
func (l *Link) Close() {
	l.cancel()
	l.disconnect()
}

// LocalIP is the local address of the latest connection; empty if there has been none.
func (l *Link) LocalIP() string {
	if ip := l.localIP.Load(); ip != nil {
		return *ip
	}
	return ""
}

// Troubled reports whether the last probe was refused, or got no reply.
func (l *Link) Troubled() bool { return l.troubled.Load() }

// Closed reports whether Close has been called.
func (l *Link) Closed() bool { return l.ctx.Err() != nil }

func (l *Link) disconnect() {
	l.prober.Swap(nil).close()
	l.subscriber.Swap(nil).close()
	l.publisher.Swap(nil).close()
	l.dropControl(l.control.Load())
}

// keep stores a new connection, unless the link was closed or reconfigured while it was opened.
func (l *Link) keep(s *slot, c *conn) {
	s.Swap(c).close()
	if l.outdated(c) {
		s.drop(c)
	}
}

func (l *Link) outdated(c *conn) bool { return l.Closed() || c.access != l.access.Load() }
