// Package link keeps one authenticated connection to every known monitor, and
// says which of them are alive. Messages, calls and a small status travel on it.
//
// Both monitors of a pair dial each other. The connection of the lower id
// becomes the link; the other only finds out who answers at the address.
package link

import (
	"context"
	"errors"
	"net"
	"reflect"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/internal/beat"
)

// Errors that a dial function wraps to say why it failed.
var (
	ErrForeign = errors.New("a Redis Sentinel answers at that address")
	ErrDenied  = errors.New("the password or certificate was refused")
)

// ErrDown means that there is no link to the peer at the moment.
var ErrDown = errors.New("no link to that monitor")

// State is what the last contact with a peer showed.
type State int

// The states of a peer.
const (
	Unknown State = iota // just introduced
	Alive
	Silent  // frozen, powered off or cut off
	Refused // no such monitor runs at its address
	Foreign // a real Sentinel runs there
	Denied  // wrong credentials, or no protocol version in common
)

func (s State) String() string {
	return [...]string{"unknown", "alive", "silent", "refused", "foreign", "denied"}[s]
}

const (
	tick = 125 * time.Millisecond
	// Silence is counted in ticks and not in time: a stall of this process
	// yields one tick however long it lasts, so it condemns nobody.
	silentTicks = 5
)

// Options configures a Mesh. Callbacks run with no lock held.
type Options struct {
	ID      string
	Formats Range
	Dial    func(ctx context.Context, addr string) (net.Conn, error)
	Log     *zap.Logger

	// OnChange reports a change of some peer's state or status. It must not block.
	OnChange func()
	// OnLink reports a new link, before any of its messages. boot names the peer's process.
	OnLink func(id, boot string)
	// OnMessage receives one peer's messages in order. It must not block.
	OnMessage func(from string, kind Kind, body []byte)
	// OnCall answers a call, in a goroutine of its own.
	OnCall func(ctx context.Context, kind Kind, body []byte) ([]byte, error)
	// OnStream takes over a believed peer's extra connection.
	OnStream func(net.Conn)
}

// Peer is a snapshot of one peer. S is the status that monitors exchange.
type Peer[S any] struct {
	Addr     string
	State    State
	Since    time.Time
	Sentinel bool   // it last answered as a real Sentinel
	Problem  string // why it is Denied
	Status   S      // the last one received
}

// Mesh is this monitor's end of all its links.
type Mesh[S any] struct {
	opts   Options
	boot   string
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
	// learned fires when a peer is introduced or has answered a dial.
	learned Signal

	mu     sync.Mutex
	peers  map[string]*peer[S]
	status S
}

// New returns a mesh with no peers. boot must differ for every start of the process.
func New[S any](opts Options, boot string) *Mesh[S] {
	m := &Mesh[S]{opts: opts, boot: boot, peers: map[string]*peer[S]{}}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.wg.Go(m.keepTime)
	return m
}

// Close ends every link. Peers that still reach Accept are told that this monitor is gone.
func (m *Mesh[S]) Close() {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.wg.Wait()
}

// Introduce makes id a peer at addr, in place of any other peer there.
func (m *Mesh[S]) Introduce(id, addr string) {
	m.mu.Lock()
	old := m.peers[id]
	if id == m.opts.ID || m.ctx.Err() != nil || old != nil && old.Addr == addr {
		m.mu.Unlock()
		return
	}
	for _, p := range m.peers {
		if p == old || p.Addr == addr {
			m.drop(p)
		}
	}
	p := newPeer[S](m.ctx, id, addr)
	m.peers[id] = p
	m.wg.Go(func() { m.keepDialing(p) })
	m.mu.Unlock()
	m.learned.Fire()
	m.opts.OnChange()
}

// Drop forgets a peer.
func (m *Mesh[S]) Drop(id string) {
	m.mu.Lock()
	if p := m.peers[id]; p != nil {
		m.drop(p)
	}
	m.mu.Unlock()
	m.opts.OnChange()
}

func (m *Mesh[S]) drop(p *peer[S]) {
	p.cancel()
	delete(m.peers, p.id)
}

// Favour names the peers that are redialled at full pace however long they stay away.
func (m *Mesh[S]) Favour(favoured func(id string) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, p := range m.peers {
		p.favoured = favoured(id)
	}
}

// Peers returns every peer by id.
func (m *Mesh[S]) Peers() map[string]Peer[S] {
	m.mu.Lock()
	defer m.mu.Unlock()
	peers := make(map[string]Peer[S], len(m.peers))
	for id, p := range m.peers {
		peers[id] = p.Peer
	}
	return peers
}

// SetStatus sends status to every peer if it changed, and first on every new link.
// The caller must not modify it afterwards.
func (m *Mesh[S]) SetStatus(status S) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if reflect.DeepEqual(status, m.status) {
		return
	}
	m.status = status
	f := frame{class: classStatus, body: Encode(status)}
	for _, p := range m.peers {
		if p.session != nil {
			p.session.send(f)
		}
	}
}

// Send queues a message without blocking. It is lost if the link breaks.
func (m *Mesh[S]) Send(id string, kind Kind, body []byte) error {
	s := m.session(id)
	if s == nil {
		return ErrDown
	}
	s.send(frame{class: classMessage, kind: kind, body: body})
	return nil
}

// Call sends a request and waits for its answer, or for the link to break.
func (m *Mesh[S]) Call(ctx context.Context, id string, kind Kind, body []byte) ([]byte, error) {
	s := m.session(id)
	if s == nil {
		return nil, ErrDown
	}
	return s.call(ctx, kind, body)
}

func (m *Mesh[S]) session(id string) *session {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.peers[id]; p != nil {
		return p.session
	}
	return nil
}

// keepTime pings every link and ends those that have gone quiet.
func (m *Mesh[S]) keepTime() {
	beat.Every(m.ctx, tick, func() {
		if m.countTick() {
			m.opts.OnChange()
		}
	})
}

func (m *Mesh[S]) countTick() (changed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.peers {
		p.missed++
		if p.missed <= silentTicks {
			if p.session != nil {
				p.session.send(frame{class: classPing})
			}
			continue
		}
		if p.session != nil {
			// A new connection recovers sooner than TCP's retransmission would.
			p.session.cancel()
		}
		// Any other verdict stands for as long as dials keep confirming it.
		if p.State == Alive || p.State == Unknown || p.missed > silentTicks+int(slowPace/tick) {
			changed = m.judge(p, Silent) || changed
		}
	}
	return changed
}

func (m *Mesh[S]) judge(p *peer[S], state State) (changed bool) {
	if p.State == state {
		return false
	}
	m.opts.Log.Debug("peer changed state", zap.String("monitor", p.id), zap.String("addr", p.Addr), zap.Stringer("state", state))
	p.State, p.Since, p.Problem = state, time.Now(), ""
	if state == Alive || state == Foreign {
		p.Sentinel = state == Foreign
	}
	return true
}

// Knows reports whether id is a peer.
func (m *Mesh[S]) Knows(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peers[id] != nil
}
