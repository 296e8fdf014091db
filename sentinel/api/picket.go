package api

import (
	"bytes"
	"encoding/json"
	"net"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

func (c *client) peer([]string) error {
	if c.subscriptions.count() > 0 {
		return refusal("ERR a subscriber cannot become a peer link")
	}
	if !c.server.clients.makePeer(c) {
		return refusal("ERR max number of peer links reached")
	}
	return c.okUnless(nil)
}

// handOver gives the connection to the backend, with the bytes that were read beyond PICKET PEER.
func (c *client) handOver(unread []byte) {
	defer func() {
		if cause := recover(); cause != nil {
			c.server.logPanic(cause)
			c.kill()
		}
	}()
	if c.conn.SetDeadline(time.Time{}) != nil {
		c.kill()
		return
	}
	c.server.backend.ServePeer(&peerConn{Conn: c.conn, client: c, unread: bytes.Clone(unread)})
}

// peerConn stays on the roster until it is closed, so that CLIENT KILL and ACL changes reach it.
type peerConn struct {
	net.Conn
	client *client
	unread []byte
}

// Write counts the bytes, as Read does: Sentinel's totals include its peers too.
func (p *peerConn) Write(buffer []byte) (int, error) {
	n, err := p.Conn.Write(buffer)
	p.client.server.counters.bytesOut.Add(int64(n))
	return n, err
}

func (p *peerConn) Read(buffer []byte) (int, error) {
	if len(p.unread) == 0 {
		n, err := p.Conn.Read(buffer)
		p.client.server.counters.bytesIn.Add(int64(n))
		return n, err
	}
	n := copy(buffer, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *peerConn) Close() error {
	p.client.kill()
	return nil
}

func (c *client) status([]string) error { return replyJSON(c, c.server.backend.Status()) }

func replyJSON[T status.Monitor | status.Operation](c *client, value T) error {
	text, err := json.Marshal(value)
	if err == nil {
		c.out.Bulk(string(text))
	}
	return err
}

func (c *client) adopt(args []string) error {
	node, err := parseAddr(args[1], args[2])
	if err != nil {
		return err
	}
	return c.okUnless(c.server.backend.Adopt(c.server.ctx, args[0], node))
}

func (c *client) forget(args []string) error {
	return c.okUnless(c.server.backend.Forget(c.server.ctx, args[0]))
}

func (c *client) recoverCluster(args []string) error {
	confirmed := len(args) == 1 && strings.EqualFold(args[0], "confirm")
	if len(args) > 0 && !confirmed {
		return errSyntax
	}
	description, err := c.server.backend.Recover(c.server.ctx, confirmed)
	if err == nil {
		c.out.Bulk(description)
	}
	return err
}
