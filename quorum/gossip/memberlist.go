package gossip

import (
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"go.uber.org/zap"

	"github.com/picket-ha/picket/quorum/link"
)

// memberlist forgets the dead, so a peer that was away for long is joined again.
const rejoinEvery = 5 * time.Second

// Members are reached by name, over the links. memberlist insists on an IP
// address too, so all have this one, which nothing ever dials.
var placeholder = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}

// nameOf is unique to a process, so a restart never conflicts with its former self.
func nameOf(id, boot string) string { return hex.EncodeToString([]byte(id)) + "." + boot }

func idOf(name string) string {
	encoded, _, _ := strings.Cut(name, ".")
	id, _ := hex.DecodeString(encoded) // a malformed name yields an id that no peer has
	return string(id)
}

func (g *Gossip) startMemberlist() error {
	logger, err := zap.NewStdLogAt(g.opts.Log.Named("memberlist"), zap.DebugLevel)
	if err != nil {
		return err
	}
	g.transport = &transport{
		ctx: g.ctx, network: g.opts.Network,
		packets: make(chan *memberlist.Packet, 256), streams: make(chan net.Conn),
	}
	config := memberlist.DefaultLANConfig()
	config.Name = nameOf(g.opts.ID, g.opts.Boot)
	config.Transport = g.transport
	config.Delegate = delegate{g}
	config.Events = delegate{g}
	config.Logger = logger
	config.RequireNodeNames = true
	config.DisableTcpPings = true     // packets travel on TCP already
	config.EnableCompression = false  // it costs more CPU than small packets repay
	config.AwarenessMaxMultiplier = 1 // keeps a probe, which Shutdown does not end, to a second
	config.GossipInterval = 500 * time.Millisecond
	config.PushPullInterval = g.opts.RepairEvery
	config.TCPTimeout = 2 * time.Second
	if g.list, err = memberlist.Create(config); err != nil {
		return fmt.Errorf("start memberlist: %w", err)
	}
	return nil
}

// Member reports whether any monitor can still reach the peer, directly or through another.
func (g *Gossip) Member(id string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	t := g.tables[id]
	return t != nil && g.members[nameOf(id, t.Boot)]
}

func (g *Gossip) join() {
	var missing []string
	g.mu.Lock()
	for id, t := range g.tables {
		if name := nameOf(id, t.Boot); !g.members[name] {
			missing = append(missing, name+"/"+placeholder.String())
		}
	}
	g.mu.Unlock()
	if len(missing) > 0 {
		_, _ = g.list.Join(missing) // those that are down are tried again later
	}
}

// ServeStream hands a believed peer's connection to memberlist, and waits until it is done.
func (g *Gossip) ServeStream(conn net.Conn) {
	done := make(chan struct{})
	select {
	case g.transport.streams <- closingConn{conn, sync.OnceFunc(func() { close(done) })}:
		<-done
	case <-g.ctx.Done():
	}
}

type closingConn struct {
	net.Conn
	closed func()
}

func (c closingConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// delegate receives memberlist's callbacks.
type delegate struct{ *Gossip }

func (delegate) NodeMeta(int) []byte             { return nil }
func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) NotifyUpdate(*memberlist.Node)   {}

func (d delegate) NotifyJoin(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.members[node.Name] = true
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.members, node.Name)
}

// LocalState offers every table held. A join needs none: its new link carries them.
func (d delegate) LocalState(join bool) []byte {
	if join {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	tables := map[string]table{d.opts.ID: {Boot: d.own.Boot, Version: d.own.Version, Values: d.own.Values}}
	for id, t := range d.tables {
		tables[id] = *t
	}
	return link.Encode(tables)
}

func (d delegate) MergeRemoteState(body []byte, _ bool) {
	tables, err := link.Decode[map[string]table](body)
	if err != nil {
		d.opts.Log.Warn("unreadable gossip in a push/pull exchange", zap.Error(err))
		return
	}
	for id, t := range tables {
		d.merge(id, t)
	}
}

// transport carries memberlist's packets on the links, and its streams beside them.
type transport struct {
	ctx     context.Context
	network Network
	packets chan *memberlist.Packet
	streams chan net.Conn
}

// sender is the address that a packet came from: a monitor's id.
type sender string

func (sender) Network() string  { return "picket" }
func (s sender) String() string { return nameOf(string(s), "") }

func (t *transport) receive(from string, body []byte) {
	select {
	case t.packets <- &memberlist.Packet{Buf: body, From: sender(from), Timestamp: time.Now()}:
	default: // memberlist expects to lose packets
	}
}

func (t *transport) WriteToAddress(body []byte, to memberlist.Address) (time.Time, error) {
	// Reported as sent even with no link, so that memberlist goes on to probe through others.
	_ = t.network.Send(idOf(to.Name), link.KindMemberlist, body)
	return time.Now(), nil
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	conn, err := t.network.Stream(ctx, idOf(to.Name))
	if err != nil {
		return nil, err
	}
	release := context.AfterFunc(t.ctx, func() { _ = conn.Close() })
	return closingConn{conn, func() { release() }}, nil
}

func (t *transport) WriteTo(body []byte, to string) (time.Time, error) {
	return t.WriteToAddress(body, memberlist.Address{Name: to})
}

func (t *transport) DialTimeout(to string, timeout time.Duration) (net.Conn, error) {
	return t.DialAddressTimeout(memberlist.Address{Name: to}, timeout)
}

func (*transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return placeholder.IP, placeholder.Port, nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }
func (*transport) Shutdown() error                       { return nil }
