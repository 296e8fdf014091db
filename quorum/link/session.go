package link

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"go.uber.org/zap"
)

// maxBacklog is how much may wait for a peer that does not read before its link is ended.
const maxBacklog = 2 * MaxBody

// A session is one connection serving as the link to a peer.
type session struct {
	conn   net.Conn
	ctx    context.Context
	cancel context.CancelFunc
	queued Bell

	mu       sync.Mutex
	backlog  []byte
	lastCall uint32
	calls    map[uint32]chan frame
}

func (s *session) send(f frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.backlog) > maxBacklog {
		s.cancel()
		return
	}
	s.backlog = f.appendTo(s.backlog)
	s.queued.Ring()
}

func (s *session) keepWriting() {
	defer s.cancel()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.queued:
		}
		s.mu.Lock()
		batch := s.backlog
		s.backlog = nil
		s.mu.Unlock()
		if _, err := s.conn.Write(batch); err != nil {
			return
		}
	}
}

func (s *session) call(ctx context.Context, kind Kind, body []byte) ([]byte, error) {
	answer := make(chan frame, 1)
	s.mu.Lock()
	s.lastCall++
	call := s.lastCall
	s.calls[call] = answer
	s.mu.Unlock()
	defer s.endCall(call)

	s.send(frame{classCall, kind, call, body})
	select {
	case f := <-answer:
		if f.class == classFailure {
			return nil, errors.New(string(f.body))
		}
		return f.body, nil
	case <-s.ctx.Done():
		return nil, ErrDown
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *session) endCall(call uint32) chan frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	answer := s.calls[call]
	delete(s.calls, call)
	return answer
}

// serve makes conn the link to p, in place of any other, and reads it until it ends.
func (m *Mesh[S]) serve(p *peer[S], conn net.Conn, boot string) {
	s := &session{conn: conn, queued: NewBell(), calls: map[uint32]chan frame{}}
	s.ctx, s.cancel = context.WithCancel(p.ctx)
	defer s.cancel()
	context.AfterFunc(s.ctx, func() { _ = conn.Close() })

	m.mu.Lock()
	if p.session != nil {
		p.session.cancel()
	}
	p.session, p.missed = s, 0
	s.send(frame{class: classStatus, body: Encode(m.status)})
	m.mu.Unlock()
	m.wg.Go(s.keepWriting)

	p.reading.Lock()
	if s.ctx.Err() == nil {
		m.opts.OnLink(p.id, boot)
		err := m.keepReading(p, s)
		m.opts.Log.Debug("link ended", zap.String("monitor", p.id), zap.Error(err))
	}
	p.reading.Unlock()

	m.mu.Lock()
	if p.session == s {
		p.session, p.linking = nil, false
	}
	m.mu.Unlock()
	p.unlinked.Ring()
}

func (m *Mesh[S]) keepReading(p *peer[S], s *session) error {
	// Every byte counts as a sign of life, so a long frame is not silence.
	r := bufio.NewReader(watchedReader{s.conn, func() {
		m.mu.Lock()
		p.missed = 0
		m.mu.Unlock()
	}})
	for {
		f, err := readFrame(r, MaxBody)
		if err != nil {
			return err
		}
		switch f.class {
		case classStatus:
			if err := m.receiveStatus(p, f.body); err != nil {
				return err
			}
		case classMessage:
			m.opts.OnMessage(p.id, f.kind, f.body)
		case classCall:
			m.wg.Go(func() { m.answer(s, f) })
		case classAnswer, classFailure:
			if answer := s.endCall(f.call); answer != nil {
				answer <- f
			}
		}
	}
}

func (m *Mesh[S]) receiveStatus(p *peer[S], body []byte) error {
	status, err := Decode[S](body)
	if err != nil {
		return err
	}
	m.mu.Lock()
	p.Status = status
	m.judge(p, Alive)
	m.mu.Unlock()
	m.opts.OnChange()
	return nil
}

func (m *Mesh[S]) answer(s *session, request frame) {
	body, err := m.opts.OnCall(s.ctx, request.kind, request.body)
	if err != nil {
		s.send(frame{class: classFailure, call: request.call, body: []byte(err.Error())})
		return
	}
	s.send(frame{class: classAnswer, call: request.call, body: body})
}

type watchedReader struct {
	io.Reader
	heard func()
}

func (r watchedReader) Read(buf []byte) (int, error) {
	n, err := r.Reader.Read(buf)
	if n > 0 {
		r.heard()
	}
	return n, err
}
