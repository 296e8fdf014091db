package api

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/internal/direct"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/sentinel/acl"
)

const (
	// flushBytes of replies are sent even in the middle of a pipeline, which bounds what a client can queue.
	flushBytes      = 64 << 10
	smallWriteBytes = 16 << 10
	writeTimeout    = 30 * time.Second
	// lingerTime is how long a client has to read its last reply before its unread requests cause a reset.
	lingerTime = 500 * time.Millisecond
)

var (
	requestLimits = resp.Limits{Words: 8192, WordBytes: 1 << 20, RequestBytes: 1 << 20}
	loginLimits   = resp.Limits{Words: 10, WordBytes: 16 << 10, RequestBytes: 64 << 10, Unauthenticated: true}
)

// client is one connection. One goroutine reads and answers its requests. Clients share that goroutine while
// they send only quick commands: whatever may take time must call prepareToWait first.
type client struct {
	server      *Server
	conn        net.Conn
	id          int64
	created     time.Time
	onProbation bool

	// These belong to that goroutine.
	words         wordCache
	recent        recentCommand
	authenticated bool
	screened      bool
	closing       bool
	replies       replyMode
	commandsRun   int64

	// turn is held from a batch's first request until its replies are sent, and while events are sent.
	// So no event can overtake a reply that was made before it.
	turn sync.Mutex
	out  *resp.Writer
	// stalled is the backend's, for the lookups of a batch. It is forgotten wherever time may pass.
	stalled      time.Duration
	knowsStalled bool

	user        atomic.Pointer[acl.User]
	lastCommand atomic.Pointer[command]
	lastActive  atomic.Int64 // a duration since created
	resp3       atomic.Bool
	isPeer      atomic.Bool
	killed      atomic.Bool

	subscriptions subscriptions
	inbox         inbox

	// The client's own goroutine changes profile under profileMu, and reads it without.
	profileMu sync.Mutex
	profile   profile
}

func newClient(s *Server, conn net.Conn) *client {
	c := &client{server: s, conn: conn, id: s.counters.connections.Add(1), created: time.Now()}
	c.user.Store(s.users.Default())
	c.authenticated = s.users.Default().Open()
	return c
}

// serve returns when the connection has ended, or has nothing to say for now to a goroutine that it shares.
func (c *client) serve() {
	in := resp.NewReader(c)
	defer in.Release()
	c.takeTurn()
	if resting := c.converse(in); resting {
		_ = c.endTurn() // the replies have gone out already
		return
	}
	c.server.counters.commands.Add(c.commandsRun)
	c.words = nil
	c.server.hub.unsubscribeAll(c)
	_ = c.endTurn() // a failed write kills the connection
	if c.isPeer.Load() {
		c.handOver(in.Buffered())
		return
	}
	if c.closing {
		c.linger()
	}
	_ = c.conn.Close() // politely, which matters to TLS
	c.kill()
}

// converse answers requests until the connection ends, has to end, becomes a peer's, or can rest.
func (c *client) converse(in *resp.Reader) (resting bool) {
	if !c.screened && c.server.options.ProtectedMode && c.server.users.Default().Open() && isRemote(c.conn.RemoteAddr()) {
		c.turnAway(errProtectedMode)
	}
	c.screened = true
	for !c.closing && !c.isPeer.Load() {
		limits := requestLimits
		if c.needsLogin() {
			limits = loginLimits
		}
		request, err := in.Read(limits)
		switch {
		case err == nil:
		case !errors.Is(err, direct.ErrNoInput):
			c.explain(err)
			return false
		case len(in.Buffered()) == 0:
			return true
		default: // the reader must be kept for the rest of the request
			c.prepareToWait()
			continue
		}
		if c.killed.Load() {
			return false
		}
		c.execute(c.words.strings(request))
		if c.out.Len() >= flushBytes && c.flush() != nil {
			return false
		}
	}
	return false
}

func (c *client) prepareToWait() {
	direct.Leave(c.conn)
	c.knowsStalled = false
}

// explain tells the client why no more is read from it, if that is not plain.
func (c *client) explain(err error) {
	if malformed, ok := errors.AsType[resp.ProtocolError](err); ok {
		c.server.log.Debug("Closing a connection", zap.Stringer("client", c.conn.RemoteAddr()), zap.Error(err))
		c.fail(malformed)
		c.closing = true
	} else if c.onProbation && errors.Is(err, os.ErrDeadlineExceeded) {
		c.turnAway(errMaxClients)
	}
}

func (c *client) turnAway(reason refusal) {
	c.server.counters.rejected.Add(1)
	c.fail(reason)
	c.closing = true
	// Under TLS, even writing may wait for the client to speak.
	_ = c.conn.SetReadDeadline(time.Now().Add(probation))
}

func isRemote(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && !tcp.IP.IsLoopback()
}

func (c *client) needsLogin() bool { return !c.authenticated && !c.server.users.Default().Open() }

// Read feeds the request reader, which calls it only at the end of a batch: the replies go out first.
func (c *client) Read(buffer []byte) (int, error) {
	c.server.counters.commands.Add(c.commandsRun)
	c.commandsRun = 0
	c.words.trim()
	defer c.takeTurn()
	if err := c.endTurn(); err != nil {
		return 0, err
	}
	if c.onProbation || c.server.options.IdleTimeout > 0 {
		if err := c.conn.SetReadDeadline(c.readDeadline()); err != nil {
			return 0, err
		}
	}
	n, err := c.conn.Read(buffer)
	if n > 0 {
		c.server.counters.bytesIn.Add(int64(n))
		c.lastActive.Store(int64(time.Since(c.created)))
	}
	return n, err
}

func (c *client) readDeadline() time.Time {
	switch {
	case c.onProbation:
		return c.created.Add(probation)
	case c.subscriptions.count() > 0:
		return time.Time{}
	}
	return time.Now().Add(c.server.options.IdleTimeout)
}

// takeTurn borrows a writer, so that an idle connection holds none.
func (c *client) takeTurn() {
	c.turn.Lock()
	c.out = resp.NewWriter(c.resp3.Load())
}

func (c *client) endTurn() error {
	defer c.turn.Unlock()
	err := c.flush()
	c.out.Release()
	c.out = nil
	return err
}

// flush sends what has been written. A client that cannot take it is killed.
func (c *client) flush() error {
	if c.knowsStalled = false; c.out.Len() == 0 {
		return nil
	}
	// A timer costs more than a lookup does, and a small write that stalls holds next to nothing.
	if c.out.Len() > smallWriteBytes || c.server.options.IdleTimeout > 0 {
		_ = c.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		defer func() { _ = c.conn.SetWriteDeadline(time.Time{}) }()
	}
	n, err := c.conn.Write(c.out.Bytes())
	c.server.counters.bytesOut.Add(int64(n))
	c.out.Truncate(0)
	if err != nil {
		c.kill()
	}
	return err
}

// linger ends our half of the connection, and gives the client a moment to end its own.
func (c *client) linger() {
	conn, ok := c.conn.(interface{ CloseWrite() error })
	if ok && conn.CloseWrite() == nil && c.conn.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, c.conn)
	}
}

// kill cuts the connection at once. Any goroutine may call it, any number of times.
func (c *client) kill() {
	c.killed.Store(true)
	c.server.clients.remove(c)
	conn := c.conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // TLS's farewell could wait for a stalled client
	}
	_ = conn.Close()
}

// dismiss kills a client, or lets it have its reply first if it is c itself.
func (c *client) dismiss(other *client) {
	if other == c {
		c.closing = true
	} else {
		other.kill()
	}
}
