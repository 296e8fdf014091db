package harness

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

// Plain is a client with no wits: one connection, no retries, and replies as they were on the wire.
type Plain struct {
	net.Conn
	t      T
	reader *resp.Reader
}

// Connect opens a Plain connection from the observer, and does not log in.
func (p *Process) Connect() *Plain { p.cluster.t.Helper(); return p.connectBy(p.cluster.Dial) }

// LogIn is Connect, and then AUTH if the process has a password.
func (p *Process) LogIn() *Plain { p.cluster.t.Helper(); return p.logIn(p.Connect()) }

func (p *Process) connectBy(dial dialer) *Plain {
	t := p.cluster.t
	t.Helper()
	conn, err := dial(context.Background(), "tcp", p.Addr().String())
	Check(t, err)
	t.Cleanup(func() { conn.Close() })
	return &Plain{Conn: conn, t: t, reader: resp.NewReader(conn)}
}

func (p *Process) logIn(c *Plain) *Plain {
	c.t.Helper()
	if p.Password != "" {
		c.Expect("AUTH "+p.User+" "+p.Password, "+OK")
	}
	return c
}

// Send writes commands, whose words are between blanks, all at once.
func (c *Plain) Send(commands ...string) {
	c.t.Helper()
	var raw []byte
	for _, command := range commands {
		raw = append(raw, resp.Command(strings.Fields(command)...)...)
	}
	_, err := c.Write(raw)
	Check(c.t, err)
}

// Next returns a reply with a blank for each line break, such as "*1 $2 ab".
func (c *Plain) Next() (string, error) {
	if err := c.SetReadDeadline(time.Now().Add(Patience)); err != nil {
		return "", err
	}
	reply, err := c.reader.ReadReply()
	return strings.ReplaceAll(strings.TrimSuffix(string(reply), "\r\n"), "\r\n", " "), err
}

// Receive is Next that fails the test if the connection does.
func (c *Plain) Receive() string {
	c.t.Helper()
	reply, err := c.Next()
	Check(c.t, err)
	return reply
}

// Ask sends one command and returns its reply.
func (c *Plain) Ask(command string) string {
	c.t.Helper()
	c.Send(command)
	return c.Receive()
}

// Expect sends a command, unless it is empty, and fails the test unless the next replies start with the prefixes.
func (c *Plain) Expect(command string, prefixes ...string) {
	c.t.Helper()
	if command != "" {
		c.Send(command)
	}
	for _, prefix := range prefixes {
		if reply := c.Receive(); !strings.HasPrefix(reply, prefix) {
			c.t.Fatalf("%.100q: got %.300q, want %.300q", command, reply, prefix)
		}
	}
}

// PlainWriter pushes 0, 1, 2... onto a list over one connection to a proxy, and never repeats a write.
type PlainWriter struct {
	Key string

	t    T
	stop func()

	mu     sync.Mutex
	ledger Ledger
	// errors holds the replies that were errors, by value. broken is what ended the connection.
	errors map[int]string
	broken error
}

// PlainWriterOptions describe a plain writer. The zero value writes one value at a time, 800 a second.
type PlainWriterOptions struct {
	// Depth is how many writes are pipelined.
	Depth    int
	Interval time.Duration
	// Host is where it runs; the default is the observer.
	Host *Host
}

// StartWriter starts a writer, and waits for its first acknowledged write.
func (p *Proxy) StartWriter(options PlainWriterOptions) *PlainWriter {
	t, dial := p.cluster.t, p.cluster.Dial
	t.Helper()
	if options.Host != nil {
		dial = options.Host.Dial
	}
	if options.Interval == 0 {
		options.Interval = 1250 * time.Microsecond
	}
	conn := p.logIn(p.connectBy(dial))
	w := &PlainWriter{Key: fmt.Sprintf("list:%d", writersMade.Add(1)), t: t, errors: map[int]string{}}
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(options.Interval)
		defer ticker.Stop()
		var err error
		for first, depth := 0, max(1, options.Depth); err == nil && !stopped.Load(); first += depth {
			err = w.write(conn, first, depth)
			<-ticker.C
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.broken = err
	})
	w.stop = func() { stopped.Store(true); running.Wait(); conn.Close() }
	t.Cleanup(func() { conn.Close(); w.stop() })
	w.WaitWrites(1)
	return w
}

func (w *PlainWriter) write(conn *Plain, first, count int) error {
	var raw []byte
	for value := first; value < first+count; value++ {
		raw = append(raw, resp.Command("RPUSH", w.Key, strconv.Itoa(value))...)
	}
	sent := time.Now()
	_, err := conn.Write(raw)
	for value := first; value < first+count && err == nil; value++ {
		var reply string
		reply, err = conn.Next()
		w.mu.Lock()
		if strings.HasPrefix(reply, ":") {
			w.ledger = append(w.ledger, Write{Value: value, Sent: sent, Acked: time.Now()})
		} else {
			w.errors[value] = reply
		}
		w.mu.Unlock()
	}
	return err
}

// WaitWrites waits until count more writes have been acknowledged.
func (w *PlainWriter) WaitWrites(count int) {
	w.t.Helper()
	want := -1
	Eventually(w.t, "writes through the proxy", func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		Check(w.t, w.broken)
		if want < 0 {
			want = len(w.ledger) + count
		}
		if len(w.ledger) < want {
			return fmt.Errorf("%d of %d so far, and %d errors", len(w.ledger), want, len(w.errors))
		}
		return nil
	})
}

// Audit is what became of a plain writer's writes.
type Audit struct {
	// Ledger holds those that were acknowledged, and Lost those of them that the list lacks.
	Ledger, Lost Ledger
	// Errors holds the error replies, by value.
	Errors map[int]string
	// Wrong describes each value that is doubled, is out of order, or was said not to have run.
	Wrong []string
}

// Stop ends the writer after the writes in flight. It fails the test if the connection has ended.
func (w *PlainWriter) Stop() {
	w.t.Helper()
	w.stop()
	Check(w.t, w.broken)
}

// Audit stops the writer, and compares what it was told with a node's list.
func (w *PlainWriter) Audit(master *Node) Audit {
	w.t.Helper()
	w.Stop()
	values, err := master.Must("LRANGE", w.Key, 0, -1).Int64Slice()
	Check(w.t, err)
	audit, present := Audit{Ledger: w.ledger, Errors: w.errors}, map[int]bool{}
	// A write of unknown fate may run late, as when its server was only frozen.
	last := -1
	for _, stored := range values {
		value := int(stored)
		unknown := strings.HasPrefix(w.errors[value], "-UNKNOWN")
		switch {
		case present[value]:
			audit.Wrong = append(audit.Wrong, fmt.Sprintf("%d is doubled", value))
		case strings.HasPrefix(w.errors[value], "-MASTERDOWN"):
			audit.Wrong = append(audit.Wrong, fmt.Sprintf("%d ran despite %s", value, w.errors[value]))
		case value < last && !unknown:
			audit.Wrong = append(audit.Wrong, fmt.Sprintf("%d ran after %d", value, last))
		}
		present[value], last = true, max(last, value)
	}
	audit.Lost = w.ledger.Where(func(write Write) bool { return !present[write.Value] })
	return audit
}
