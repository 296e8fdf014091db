package reactor

import (
	"crypto/tls"
	"errors"
	"net"

	"golang.org/x/sys/unix"

	"github.com/picket-ha/picket/internal/direct"
)

// Handler is told what happens on a connection.
type Handler interface {
	// Received gets all input that it has not used yet, and returns how much it used. The bytes are only lent.
	Received(input []byte) (used int)
	// Drained says that all output has been written.
	Drained()
	// Ended says that no more input will come. After io.EOF the peer may still be reading, and if it then
	// goes away Ended is called again. After any other error the handler must HangUp or Close.
	Ended(err error)
}

// Conn is a socket in a loop.
type Conn struct {
	// Queued counts the bytes given to Write, and Sent those that may have reached the peer.
	Queued, Sent uint64

	loop    *Loop
	fd      int
	tls     *tls.Conn
	handler Handler
	// sealed is the encrypted output that the socket has not taken yet.
	in, out, sealed queue
	// lent is output that follows out, and has not been copied.
	lent [][]byte
	// kept is the size of the last input, if the handler kept it. The next is likely to be the same.
	kept int

	dirty, paused, ended, closed bool
	// full: the socket takes no more for now. broken: it never will.
	full, broken bool
}

// Adopt serves a socket from now on, or closes it and says why.
func (l *Loop) Adopt(s *Socket, handler Handler) (*Conn, error) {
	fd, err := direct.Detach(s.transport.Conn.(direct.Holder))
	if err != nil {
		return nil, err
	}
	if err := l.poller.Add(fd); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	c := &Conn{loop: l, fd: fd, tls: s.tls, handler: handler}
	s.transport.adopted = c
	for len(l.conns) <= fd {
		l.conns = append(l.conns, nil)
	}
	l.conns[fd] = c
	if c.tls != nil {
		// The handshake may have read ahead.
		c.readSoon()
	}
	return c, nil
}

func (c *Conn) handle(e direct.Event) {
	if e.Writable {
		c.write()
	}
	switch {
	case c.closed:
	case c.ended && e.HungUp:
		c.handler.Ended(net.ErrClosed)
	case !c.ended && (e.Readable || e.HungUp):
		c.read()
	}
}

func (c *Conn) read() {
	var n int
	var err error
	space, inPlace := c.loop.scratch[readBytes:], c.in.len() < c.kept
	if inPlace {
		space = c.in.reserve(&c.loop.Buffers, c.kept-c.in.len())
	}
	if c.tls == nil {
		n, err = readSocket(c.fd, space)
	} else {
		n, err = c.decrypt(space)
	}
	if c.loop.received += n; inPlace {
		c.in.buffer = c.in.buffer[:len(c.in.buffer)+n]
		c.Redeliver()
	} else if n > 0 {
		c.deliver(n)
	}
	if err != nil && !errors.Is(err, errNoInput) && !c.closed {
		c.ended = true
		c.watch()
		c.handler.Ended(err)
	}
}

// decrypt fills p if it can. The kernel knows nothing of what crypto/tls still holds, so if there may be more,
// another read is arranged.
func (c *Conn) decrypt(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var read int
		read, err = c.tls.Read(p[n:])
		n += read
	}
	if err == nil {
		c.readSoon()
	}
	return n, err
}

func (c *Conn) readSoon() { c.loop.Post(func() { c.handle(direct.Event{Readable: !c.paused}) }) }

// deliver joins the bytes just read to those that were left, by copying whichever are fewer.
func (c *Conn) deliver(fresh int) {
	left := c.in.len()
	if left > fresh {
		c.in.add(&c.loop.Buffers, c.loop.scratch[readBytes:readBytes+fresh])
		c.Redeliver()
		return
	}
	input := c.loop.scratch[readBytes-left : readBytes+fresh]
	if left > 0 {
		c.in.take(&c.loop.Buffers, copy(input, c.in.bytes()))
	}
	if used := c.offer(input); used < len(input) && !c.closed {
		c.in.add(&c.loop.Buffers, input[used:])
	}
}

// Redeliver calls Received with the input that it left. It must not be called from Received.
func (c *Conn) Redeliver() {
	if used := c.offer(c.in.bytes()); c.in.buffer != nil {
		c.in.take(&c.loop.Buffers, used)
	}
}

func (c *Conn) offer(input []byte) (used int) {
	before := c.kept
	c.kept = 0
	if used = c.handler.Received(input); used == 0 {
		c.kept = before
	}
	return used
}

// Keep is for a Received that uses all of its input, and needs it for longer. It appends the input to an empty buffer
// of the loop's, as Buffers.Append does, or exchanges that for the one that the input is in.
func (c *Conn) Keep(empty, input []byte) []byte {
	if len(input) >= largeBytes {
		if c.kept = min(len(input), readBytes); len(input) == len(c.in.buffer) {
			c.loop.Buffers.Put(empty)
			input, c.in = c.in.buffer, queue{}
			return input
		}
	}
	return c.loop.Buffers.Append(empty, input)
}

// Pause stops or restarts the reading of input.
func (c *Conn) Pause(paused bool) {
	if paused = paused && !c.broken; paused == c.paused || c.fd < 0 {
		return
	}
	c.paused = paused
	c.watch()
	if !paused && c.tls != nil {
		c.readSoon()
	}
}

func (c *Conn) watch() {
	if err := c.loop.poller.Watch(c.fd, !c.paused && !c.ended, c.full); err != nil {
		c.abandon(err)
	}
}

// abandon reports an error later, as the handler may be in the middle of something.
func (c *Conn) abandon(err error) {
	c.loop.Post(func() {
		if !c.closed {
			c.handler.Ended(err)
		}
	})
}

// HangUp closes the socket and drops all output. The input that was left can still be redelivered.
func (c *Conn) HangUp() {
	if c.fd >= 0 {
		_ = unix.Close(c.fd)
		c.loop.conns[c.fd], c.fd = nil, -1
		c.ended, c.broken, c.out, c.sealed = true, true, queue{}, queue{}
	}
}

// Reset is Close that also drops what the kernel has yet to deliver. It would go on trying for minutes, and a
// write that had been given up could land after a later one.
func (c *Conn) Reset() {
	if c.fd >= 0 {
		_ = unix.SetsockoptLinger(c.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	}
	c.Close()
}

// Close drops the input too. The handler hears no more.
func (c *Conn) Close() {
	c.HangUp()
	c.closed, c.in = true, queue{}
}
