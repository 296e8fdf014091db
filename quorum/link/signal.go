package link

import "sync"

// Signal wakes everyone who waits for something to change. The zero value is ready.
type Signal struct {
	mu sync.Mutex
	ch chan struct{}
}

// Next returns a channel that the next Fire closes. Take it before checking the condition.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

// Fire wakes the current waiters.
func (s *Signal) Fire() {
	if waiting := s.Take(); waiting != nil {
		close(waiting)
	}
}

// Take returns the current waiters' channel, for the caller to close later; nil if there are none.
func (s *Signal) Take() chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.ch
	s.ch = nil
	return waiting
}

// Bell wakes one worker. Rings that it has not yet heard count as one.
type Bell chan struct{}

// NewBell returns a silent bell.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
