package reactor

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/picket-ha/picket/internal/direct"
)

const (
	// sealBytes is how much is encrypted at a time.
	sealBytes = 64 << 10
	// largeBytes of output are worth a system call of their own, which saves copying them.
	largeBytes = 32 << 10
)

// Write queues output, which leaves at the end of the round unless it is large.
func (c *Conn) Write(output []byte) {
	if c.Lend(output); len(c.lent) > 0 {
		c.writeLent()
	}
}

// Lend is Write for bytes that stay as they are until Flush, which must be the next call that is not a Lend.
// Large ones then leave together, without a copy.
func (c *Conn) Lend(output []byte) {
	c.Queued += uint64(len(output))
	switch {
	case c.closed || c.broken:
	case len(output) < largeBytes && len(c.lent) == 0 || c.tls != nil || c.full:
		c.out.add(&c.loop.Buffers, output)
		c.touch()
	default:
		if c.lent = append(c.lent, output); len(c.lent) == direct.MaxParts-1 {
			c.writeLent()
		}
	}
}

// writeLent copies what the socket does not take. If that is for an error, the next write meets it too.
func (c *Conn) writeLent() {
	parts := slices.Insert(c.lent, 0, c.out.bytes())
	n, _ := direct.WriteParts(c.fd, parts)
	c.Sent += uint64(n)
	for i, part := range parts {
		taken := min(n, len(part))
		if n -= taken; i == 0 {
			c.out.take(&c.loop.Buffers, taken)
		} else if taken < len(part) {
			c.out.add(&c.loop.Buffers, part[taken:])
		}
	}
	clear(parts)
	c.lent = parts[:0]
	c.touch()
}

func (c *Conn) touch() {
	if !c.dirty {
		c.dirty = true
		c.loop.dirty = append(c.loop.dirty, c)
	}
}

// Backlog counts the bytes that wait to be written.
func (c *Conn) Backlog() int { return c.out.len() + c.sealed.len() }

// Flush writes what the socket takes, without waiting for the end of the round.
func (c *Conn) Flush() {
	if len(c.lent) > 0 {
		c.writeLent()
	}
	if !c.full {
		c.write()
	}
}

func (c *Conn) write() {
	if c.fd < 0 {
		return
	}
	err := c.writeAll()
	if full := errors.Is(err, unix.EAGAIN); full != c.full {
		c.full = full
		c.watch()
	}
	if err == nil {
		c.handler.Drained()
	} else if !c.full {
		// What the peer sent before it went is still to be read, and the read then fails too.
		c.broken, c.out, c.sealed = true, queue{}, queue{}
		if c.Pause(false); c.ended {
			c.abandon(err)
		}
	}
}

func (c *Conn) writeAll() error {
	for c.Backlog() > 0 {
		from := &c.out
		if c.tls != nil {
			if err := c.seal(); err != nil {
				return err
			}
			from = &c.sealed
		}
		n, err := direct.Write(c.fd, from.bytes())
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if from.take(&c.loop.Buffers, max(n, 0)); c.tls == nil {
			c.Sent += uint64(max(n, 0))
		}
	}
	return nil
}

func (c *Conn) seal() error {
	if c.sealed.len() > 0 {
		return nil
	}
	n, err := c.tls.Write(c.out.bytes()[:min(c.out.len(), sealBytes)])
	c.out.take(&c.loop.Buffers, n)
	c.Sent += uint64(n)
	return err
}
