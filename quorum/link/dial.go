package link

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	firstPace = 2 * time.Millisecond
	fullPace  = 150 * time.Millisecond
	slowPace  = time.Second
	// slowAfter is how long a peer that is not favoured is redialled at full pace.
	slowAfter = 10 * time.Second
	// callbackPace bounds how often callers can prompt a dial to a known address.
	callbackPace = 10 * time.Millisecond
)

// A peer is one monitor at one address. Moving it makes a new peer with a new key.
type peer[S any] struct {
	id     string
	key    string // what we show on the connections that we dial to it
	ctx    context.Context
	cancel context.CancelFunc

	unlinked Bell       // its link ended
	called   Bell       // someone in its name is waiting for us to dial
	reading  sync.Mutex // keeps its messages in order from one link to the next

	// Guarded by Mesh.mu.
	Peer[S]
	lock     string // the digest of the key that it shows to us
	session  *session
	linking  bool // one of our dials has been picked as the link
	favoured bool
	missed   int // ticks since the last evidence
	dials    int // dials started
	judged   int // the latest dial whose result counted
}

func newPeer[S any](ctx context.Context, id, addr string) *peer[S] {
	p := &peer[S]{id: id, key: rand.Text(), unlinked: NewBell(), called: NewBell()}
	p.Addr, p.Since = addr, time.Now()
	p.ctx, p.cancel = context.WithCancel(ctx)
	return p
}

// keepDialing dials p whenever there is no link. Dials overlap, so one whose
// packets were lost does not delay the next.
func (m *Mesh[S]) keepDialing(p *peer[S]) {
	pace := firstPace
	for {
		var again <-chan time.Time
		m.mu.Lock()
		if p.session == nil && !p.linking {
			p.dials++
			dial := p.dials
			m.wg.Go(func() { m.attempt(p, dial) })
			pace = min(pace*4, p.slowestPace())
			again = time.After(pace)
		}
		m.mu.Unlock()
		started := time.Now()

		select {
		case <-p.ctx.Done():
			return
		case <-again:
		case <-p.unlinked:
			pace = firstPace / 2
		case <-p.called:
			time.Sleep(callbackPace - time.Since(started))
		}
	}
}

func (p *peer[S]) slowestPace() time.Duration {
	if p.State == Foreign || p.State == Denied || !p.favoured && time.Since(p.Since) > slowAfter {
		return slowPace
	}
	return fullPace
}

func (m *Mesh[S]) attempt(p *peer[S], dial int) {
	purpose := forProbe
	if m.opts.ID < p.id {
		purpose = forLink
	}
	conn, boot, err := m.connect(p.ctx, p, purpose)
	if err != nil {
		m.dialFailed(p, dial, err)
		return
	}
	defer func() { _ = conn.Close() }()

	m.mu.Lock()
	picked := purpose == forLink && !p.linking
	p.linking = p.linking || picked
	p.judged = max(p.judged, dial)
	m.mu.Unlock()
	if picked {
		m.serve(p, conn, boot)
	}
}

func (m *Mesh[S]) dialFailed(p *peer[S], dial int, err error) {
	var state State
	switch {
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, errGone):
		state = Refused
	case errors.Is(err, ErrForeign):
		state = Foreign
	case errors.Is(err, ErrDenied), errors.Is(err, errFormat):
		state = Denied
	default:
		return // silence is for the clock to judge
	}
	m.mu.Lock()
	changed := false
	if p.session == nil && dial > p.judged {
		p.judged, p.missed = dial, 0
		changed = m.judge(p, state)
		if state == Denied {
			p.Problem = err.Error()
		}
	}
	m.mu.Unlock()
	if changed {
		m.opts.OnChange()
	}
}

// Stream opens an extra connection to a linked peer, whose OnStream receives it.
func (m *Mesh[S]) Stream(ctx context.Context, id string) (net.Conn, error) {
	m.mu.Lock()
	p := m.peers[id]
	linked := p != nil && p.session != nil
	m.mu.Unlock()
	if !linked {
		return nil, ErrDown
	}
	conn, _, err := m.connect(ctx, p, forStream)
	return conn, err
}
