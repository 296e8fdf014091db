package api

import (
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/internal/glob"
)

const (
	// maxQueuedBytes of events may wait for one subscriber, beyond those that are being written to it.
	maxQueuedBytes = 4 << 20
	// messageOverhead stands for a message's framing and its place in the queue.
	messageOverhead = 32
	// maxPatterns bounds the work of matching one event.
	maxPatterns = 4096
	// chainLength is how many deliveries start one another. Chains run side by side.
	chainLength = 32
)

// topicKind tells subscriptions by name from those by pattern.
type topicKind int

const (
	channels topicKind = iota
	patterns
)

// hub knows who listens to what.
type hub struct {
	mu          sync.Mutex
	subscribers [2]map[string]map[*client]struct{} // by topicKind, then by name
}

// subscriptions are one client's topics by kind. Its own goroutine changes them under the hub's lock,
// and reads them without.
type subscriptions [2]map[string]struct{}

func (s *subscriptions) count() int { return len(s[channels]) + len(s[patterns]) }

// message is shared by all who get it through the same topic.
type message struct {
	kind                    topicKind
	topic, channel, payload string
}

func newHub() hub {
	return hub{subscribers: [2]map[string]map[*client]struct{}{{}, {}}}
}

// Publish sends an event to its subscribers, each of whom gets events in the order of the calls.
// It waits for no subscriber: one that falls too far behind is disconnected.
func (s *Server) Publish(channel, payload string) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	var due []*client
	send := func(kind topicKind, topic string, subscribers map[*client]struct{}) {
		m := &message{kind: kind, topic: topic, channel: channel, payload: payload}
		for c := range subscribers {
			if c.enqueue(m) {
				due = append(due, c)
			}
		}
	}
	send(channels, channel, s.hub.subscribers[channels][channel])
	for pattern, subscribers := range s.hub.subscribers[patterns] {
		if glob.Match(pattern, channel) {
			send(patterns, pattern, subscribers)
		}
	}
	for chain := range slices.Chunk(due, chainLength) {
		s.deliverEach(chain)
	}
}

// deliverEach has each delivery start the next before it may block. Started all at once, thousands would each
// need a new stack, and would hold up every goroutine behind them.
func (s *Server) deliverEach(due []*client) {
	if len(due) > 0 {
		s.goroutines.Go(func() {
			s.deliverEach(due[1:])
			due[0].deliver()
		})
	}
}

// subscribe fails if that would make too many different patterns.
func (h *hub) subscribe(c *client, kind topicKind, topic string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.subscribers[kind][topic] == nil {
		if kind == patterns && len(h.subscribers[kind]) == maxPatterns {
			return false
		}
		h.subscribers[kind][topic] = map[*client]struct{}{}
	}
	if c.subscriptions[kind] == nil {
		c.subscriptions[kind] = map[string]struct{}{}
	}
	h.subscribers[kind][topic][c], c.subscriptions[kind][topic] = struct{}{}, struct{}{}
	return true
}

func (h *hub) unsubscribe(c *client, kind topicKind, topic string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(c.subscriptions[kind], topic)
	delete(h.subscribers[kind][topic], c)
	if len(h.subscribers[kind][topic]) == 0 {
		delete(h.subscribers[kind], topic)
	}
}

func (h *hub) unsubscribeAll(c *client) {
	for kind, topics := range c.subscriptions {
		for topic := range topics {
			h.unsubscribe(c, topicKind(kind), topic)
		}
	}
}

// countsOf counts any client's topics by kind.
func (h *hub) countsOf(c *client) [2]int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return [2]int{len(c.subscriptions[channels]), len(c.subscriptions[patterns])}
}

// counts counts the topics that anyone listens to, by kind.
func (h *hub) counts() [2]int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return [2]int{len(h.subscribers[channels]), len(h.subscribers[patterns])}
}

// mayListen reports whether any client's user still has the right to all of its topics.
func (h *hub) mayListen(c *client) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for kind, topics := range c.subscriptions {
		for topic := range topics {
			if !c.user.Load().MayListen(topic, topicKind(kind) == patterns) {
				return false
			}
		}
	}
	return true
}

// inbox holds a subscriber's unsent events. A goroutine runs to send them only while there are any.
type inbox struct {
	mu         sync.Mutex
	messages   []*message
	bytes      int
	delivering bool
	overflowed bool
}

// enqueue reports whether a delivery must be started. It needs the hub's lock, which keeps the client's own
// goroutine alive, so that Close waits for those that are started under it.
func (c *client) enqueue(m *message) (due bool) {
	box := &c.inbox
	box.mu.Lock()
	defer box.mu.Unlock()
	box.bytes += len(m.topic) + len(m.channel) + len(m.payload) + messageOverhead
	switch {
	case box.overflowed:
	case box.bytes > maxQueuedBytes:
		box.overflowed, box.messages = true, nil
		c.server.goroutines.Go(c.dropSlowSubscriber)
	default:
		box.messages = append(box.messages, m)
		due, box.delivering = !box.delivering, true
	}
	return due
}

func (c *client) dropSlowSubscriber() {
	c.server.counters.slowSubscribers.Add(1)
	c.kill()
	c.server.log.Warn("Dropped a subscriber that fell behind", zap.Stringer("client", c.conn.RemoteAddr()))
}

func (box *inbox) take() []*message {
	box.mu.Lock()
	defer box.mu.Unlock()
	messages := box.messages
	box.messages, box.bytes = nil, 0
	return messages
}

// keepDelivering ends the delivery unless more has arrived.
func (box *inbox) keepDelivering() bool {
	box.mu.Lock()
	defer box.mu.Unlock()
	box.delivering = len(box.messages) > 0
	return box.delivering
}

func (c *client) deliver() {
	for c.inbox.keepDelivering() {
		c.takeTurn()
		for _, m := range c.inbox.take() {
			c.writeMessage(m)
			if c.out.Len() >= flushBytes && c.flush() != nil {
				break
			}
		}
		_ = c.endTurn() // a failed write kills the connection
	}
}

func (c *client) writeMessage(m *message) {
	if m.kind == patterns {
		c.out.Push(4)
		c.out.Bulk("pmessage")
		c.out.Bulk(m.topic)
	} else {
		c.out.Push(3)
		c.out.Bulk("message")
	}
	c.out.Bulk(m.channel)
	c.out.Bulk(m.payload)
}
