package link

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// The handshake proves that a caller is the monitor at an introduced address.
//
// A monitor makes up a key for each peer, and shows it only on connections that
// it dials to that peer. Anyone who calls in the peer's name is told the key's
// digest, the lock. So the peer learns the lock by dialling the address it was
// introduced to, and believes a caller whose key fits. Nothing that a caller
// says is stored, and no greeting holds an address.
//
//	caller: greeting{ID, Boot, Formats, To, Key, Purpose}
//	callee: greeting{ID, Boot, Formats, Lock}    once the caller's id is introduced
//	callee: greeting{}                           once the key fits; not for a probe
//	caller: its status                           if it picks this connection as the link
//
// Greetings are JSON in every version, so that any two can tell why they disagree.
type greeting struct {
	ID      string  `json:"id,omitempty"`
	Boot    string  `json:"boot,omitempty"`
	Formats Range   `json:"formats,omitzero"`
	To      string  `json:"to,omitempty"`
	Key     string  `json:"key,omitempty"`
	Purpose purpose `json:"purpose,omitempty"`
	Lock    string  `json:"lock,omitempty"`
	Closing bool    `json:"closing,omitempty"`
}

type purpose string

const (
	forLink   purpose = "link"
	forProbe  purpose = "probe"
	forStream purpose = "stream"
)

const handshakeTimeout = 2 * time.Second

var (
	errGone   = errors.New("that monitor no longer runs at its address")
	errFormat = errors.New("no format in common")
)

// Range is the format versions that a build supports.
type Range struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// Has reports whether format lies in r.
func (r Range) Has(format int) bool { return r.Min <= format && format <= r.Max }

func (r Range) overlaps(other Range) bool { return max(r.Min, other.Min) <= min(r.Max, other.Max) }

func (r Range) String() string { return fmt.Sprintf("%d to %d", r.Min, r.Max) }

func lockOf(key string) string {
	digest := sha256.Sum256([]byte(key))
	return hex.EncodeToString(digest[:])
}

func greet(conn net.Conn, g greeting) error {
	body, err := json.Marshal(g)
	if err != nil {
		return err
	}
	_, err = conn.Write(frame{class: classGreeting, body: body}.appendTo(nil))
	return err
}

func readGreeting(conn net.Conn) (g greeting, err error) {
	f, err := readFrame(conn, maxGreeting)
	if err != nil {
		return g, err
	}
	err = json.Unmarshal(f.body, &g)
	return g, err
}

// connect dials p and plays the caller's part.
func (m *Mesh[S]) connect(ctx context.Context, p *peer[S], why purpose) (conn net.Conn, boot string, err error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	dialled, err := m.opts.Dial(ctx, p.Addr)
	if err != nil {
		return nil, "", err
	}
	keep := context.AfterFunc(ctx, func() { _ = dialled.Close() })
	if boot, err = m.call(dialled, p, why); err != nil {
		return nil, "", err
	}
	if !keep() {
		return nil, "", ctx.Err()
	}
	return dialled, boot, nil
}

func (m *Mesh[S]) call(conn net.Conn, p *peer[S], why purpose) (boot string, err error) {
	err = greet(conn, greeting{ID: m.opts.ID, Boot: m.boot, Formats: m.opts.Formats, To: p.id, Key: p.key, Purpose: why})
	if err != nil {
		return "", err
	}
	reply, err := readGreeting(conn)
	switch {
	case err != nil:
		return "", err
	case reply.ID != p.id || reply.Closing:
		return "", errGone
	case !reply.Formats.overlaps(m.opts.Formats):
		return "", fmt.Errorf("%w: it supports formats %v, and this monitor %v", errFormat, reply.Formats, m.opts.Formats)
	}
	m.mu.Lock()
	p.lock = reply.Lock
	m.mu.Unlock()
	m.learned.Fire()
	if why != forProbe {
		_, err = readGreeting(conn)
	}
	return reply.Boot, err
}

// Accept serves an inbound connection until it ends, and closes it.
func (m *Mesh[S]) Accept(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	deadline := time.Now().Add(handshakeTimeout)
	if conn.SetDeadline(deadline) != nil {
		return
	}
	hello, err := readGreeting(conn)
	if err != nil {
		return
	}
	reply := greeting{ID: m.opts.ID, Formats: m.opts.Formats, Closing: !m.enter()}
	if !reply.Closing {
		defer m.wg.Done()
		defer context.AfterFunc(m.ctx, func() { _ = conn.Close() })()
	}
	if reply.Closing || hello.To != m.opts.ID || !hello.Formats.overlaps(m.opts.Formats) {
		_ = greet(conn, reply)
		return
	}
	ctx, cancel := context.WithDeadline(m.ctx, deadline)
	defer cancel()
	p := m.believe(ctx, conn, hello, reply)
	switch {
	case p == nil:
	case hello.Purpose == forStream && conn.SetDeadline(time.Time{}) == nil:
		m.opts.OnStream(conn)
	case hello.Purpose == forLink:
		// The caller may have several dials under way. It speaks only on the one it picked.
		first := make([]byte, 1)
		if _, err := io.ReadFull(conn, first); err == nil && conn.SetDeadline(time.Time{}) == nil {
			m.serve(p, rewoundConn{conn, io.MultiReader(bytes.NewReader(first), conn)}, hello.Boot)
		}
	}
}

// enter registers a goroutine that Close must wait for, unless it has begun.
func (m *Mesh[S]) enter() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return false
	}
	m.wg.Add(1)
	return true
}

// believe plays the callee's part, and returns the peer that the caller proved to be.
// It waits for a late introduction, so the pair is linked the moment that arrives.
func (m *Mesh[S]) believe(ctx context.Context, conn net.Conn, hello, reply greeting) *peer[S] {
	p := m.await(ctx, hello.ID, func(*peer[S]) bool { return true })
	if p == nil {
		return nil
	}
	reply.Boot, reply.Lock = m.boot, lockOf(p.key)
	if greet(conn, reply) != nil {
		return nil
	}
	if hello.Purpose == forProbe {
		p.called.Ring()
		return nil
	}
	lock := lockOf(hello.Key)
	asked := false
	fits := func(now *peer[S]) bool {
		if now.lock != lock && !asked {
			asked = true
			now.called.Ring()
		}
		return now.lock == lock
	}
	if m.await(ctx, hello.ID, fits) != p || greet(conn, greeting{}) != nil {
		return nil
	}
	return p
}

func (m *Mesh[S]) await(ctx context.Context, id string, ready func(*peer[S]) bool) *peer[S] {
	for {
		learned := m.learned.Next()
		m.mu.Lock()
		p := m.peers[id]
		found := p != nil && ready(p)
		m.mu.Unlock()
		if found {
			return p
		}
		select {
		case <-learned:
		case <-ctx.Done():
			return nil
		}
	}
}

type rewoundConn struct {
	net.Conn
	reader io.Reader
}

func (c rewoundConn) Read(buf []byte) (int, error) { return c.reader.Read(buf) }
