package harness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// WriterOptions describe a writer. The zero value asks a monitor for the master, keeps its
// connection until a write fails, and then asks again.
type WriterOptions struct {
	// LookUpAlways asks a monitor before every write.
	LookUpAlways bool
	// Node makes it write to that node alone and ask no monitor.
	Node *Node
	// Monitors are those that it asks, moving on when one fails; the default is all, from its host's.
	Monitors []*Monitor
	// Host is where it runs; the default is the observer, whom no cut affects.
	Host *Host
	// Confirm makes it follow each write with WAIT for that many replicas.
	Confirm int
	// Interval defaults to 1.25 ms: 800 writes a second.
	Interval time.Duration
	// Timeout is how long it waits for a node or a monitor; the default is 2 s.
	Timeout time.Duration
}

// Writer adds unique values to a set of its own, and keeps a ledger of those that were acknowledged.
type Writer struct {
	// Key is the set.
	Key string

	group   *Group
	options WriterOptions
	dial    dialer
	stop    func()

	// Only the writing goroutine uses these.
	connections map[*Process]*connection
	turn        int

	mu      sync.Mutex
	ledger  Ledger
	lastErr error
}

var writersMade atomic.Int64

// StartWriter starts a writer, and waits for its first acknowledged write.
// It runs until it is stopped or the test ends.
func (g *Group) StartWriter(options WriterOptions) *Writer {
	c := g.cluster
	c.t.Helper()
	options.Interval = cmp.Or(options.Interval, 1250*time.Microsecond)
	options.Timeout = cmp.Or(options.Timeout, 2*time.Second)
	w := &Writer{
		Key:         fmt.Sprintf("ledger:%d", writersMade.Add(1)),
		group:       g,
		options:     options,
		dial:        c.Dial,
		connections: make(map[*Process]*connection),
	}
	if options.Host != nil {
		w.dial = options.Host.Dial
		w.turn = max(0, slices.IndexFunc(w.monitors(), func(m *Monitor) bool { return m.Host == options.Host }))
	}

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { w.run(ctx) })
	w.stop = func() { cancel(); running.Wait() }
	c.t.Cleanup(w.stop)
	w.WaitWrites(1)
	return w
}

func (w *Writer) run(ctx context.Context) {
	ticker := time.NewTicker(w.options.Interval)
	defer ticker.Stop()
	var master *Node
	for value := 0; ctx.Err() == nil; value++ {
		var err error
		if master == nil || w.options.LookUpAlways {
			master, err = w.lookUp()
		}
		if err == nil {
			err = w.write(master, value)
		}
		if err != nil {
			master = nil
			w.turn++
			w.mu.Lock()
			w.lastErr = err
			w.mu.Unlock()
		}
		<-ticker.C
	}
	for _, conn := range w.connections {
		conn.close()
	}
}

func (w *Writer) monitors() []*Monitor {
	if w.options.Monitors != nil {
		return w.options.Monitors
	}
	return w.group.cluster.monitors()
}

func (w *Writer) lookUp() (*Node, error) {
	if w.options.Node != nil {
		return w.options.Node, nil
	}
	monitors := w.monitors()
	if len(monitors) == 0 {
		return nil, fmt.Errorf("%s has no monitor", w.group.Name)
	}
	return w.group.lookUp(w.connection(monitors[w.turn%len(monitors)].Process))
}

func (w *Writer) connection(p *Process) *connection {
	if w.connections[p] == nil {
		w.connections[p] = p.connection(w.dial, w.options.Timeout)
	}
	return w.connections[p]
}

func (w *Writer) write(master *Node, value int) (err error) {
	conn := w.connection(master.Process)
	entry := Write{Value: value, Node: master, Sent: time.Now()}
	if err := conn.do("SADD", w.Key, value).Err(); err != nil {
		return fmt.Errorf("%s: %w", master, err)
	}
	entry.Acked = time.Now()
	if want := w.options.Confirm; want > 0 {
		var replicas int
		replicas, err = conn.do("WAIT", want, (w.options.Timeout / 2).Milliseconds()).Int()
		entry.Confirmed = replicas >= want
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ledger = append(w.ledger, entry)
	return err
}

// Ledger returns the writes that were acknowledged so far.
func (w *Writer) Ledger() Ledger {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.ledger)
}

// WaitWrites waits until count more writes have been acknowledged.
func (w *Writer) WaitWrites(count int) {
	w.group.cluster.t.Helper()
	want := len(w.Ledger()) + count
	w.wait(func(ledger Ledger) bool { return len(ledger) >= want })
}

// WaitWritesOn waits until the writer's latest write is a new one, and went to the node.
func (w *Writer) WaitWritesOn(n *Node) {
	w.group.cluster.t.Helper()
	before := len(w.Ledger())
	w.wait(func(ledger Ledger) bool { return len(ledger) > before && ledger[len(ledger)-1].Node == n })
}

func (w *Writer) wait(done func(Ledger) bool) {
	w.group.cluster.t.Helper()
	Eventually(w.group.cluster.t, "acknowledged writes", func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !done(w.ledger) {
			return fmt.Errorf("%d so far; the last error: %w", len(w.ledger), w.lastErr)
		}
		return nil
	})
}

// Stop ends the writer, after the write in flight, and returns its ledger.
func (w *Writer) Stop() Ledger {
	w.stop()
	return w.Ledger()
}

// Lost stops the writer, and returns the acknowledged writes that the node lacks.
func (w *Writer) Lost(master *Node) Ledger {
	t := w.group.cluster.t
	t.Helper()
	ledger := w.Stop()
	values, err := master.Must("SMEMBERS", w.Key).Int64Slice()
	Check(t, err)
	slices.Sort(values)
	return ledger.Where(func(write Write) bool {
		_, found := slices.BinarySearch(values, int64(write.Value))
		return !found
	})
}
