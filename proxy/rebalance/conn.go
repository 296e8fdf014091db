package rebalance

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/config"
)

const (
	// replyTimeout is how long a server may be silent, besides the time for bulky keys at slowestBytes a second.
	replyTimeout = 3 * time.Second
	slowestBytes = 2 << 20
	// barrierWait is in milliseconds.
	barrierWait = "1000"
	// barrierChannel is also the one that confirm uses, so one ACL rule covers both.
	barrierChannel = "__picket__:wait"
	// keptBuffer is the most that a connection keeps after a bulky key.
	keptBuffer = 4 << 20
)

// Locator returns the address of a group's master.
type Locator func(ctx context.Context, group string) (string, error)

// dialer opens connections to a pool's masters.
type dialer struct {
	pool   *config.Pool
	locate Locator
	// name is given to each connection, if it is set.
	name     string
	replicas map[string]int
	// vouch, if set, must succeed after a connection is open and before it is used.
	vouch func(context.Context) error
}

// carrierName marks the connections that a hold kills. A client's name has no spaces.
func carrierName(pool *config.Pool) string { return fmt.Sprintf("picket-move-%x", pool.PlacementName) }

// conn is one pipelined connection. Unlike a client library's it is never redialled, since a WATCH and a
// barrier speak only for the connection that they were sent on. After an error it is of no more use.
type conn struct {
	socket   net.Conn
	release  func() bool
	group    string
	replicas int
	db       int
	// keyspace is what a barrier has shown of the databases, if it was asked. A hold ends it with the connection.
	keyspace info
	// bulk is how many bytes the next round may have to carry.
	bulk int

	out, in []byte
	queued  int
	replies [][]byte
}

// refusal is a server's error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

// refused reports whether err is a reply that starts with one of the prefixes.
func refused(err error, prefixes ...string) bool {
	reply, ok := errors.AsType[refusal](err)
	return ok && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(string(reply), prefix) })
}

// dial returns a connection that ends with ctx.
func (d dialer) dial(ctx context.Context, group string) (*conn, error) {
	addr, err := d.locate(ctx, group)
	if err != nil {
		return nil, err
	}
	dialling, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	plain, secure, err := d.pool.DialServer(dialling, addr)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", group, err)
	}
	socket := plain
	if secure != nil {
		socket = tls.Client(plain, secure) // the first round shakes hands
	}
	c := &conn{socket: socket, group: group, replicas: d.replicas[group], release: context.AfterFunc(ctx, func() { socket.Close() })}
	if d.pool.RedisUser != "" {
		c.queue("AUTH", d.pool.RedisUser, d.pool.RedisAuth)
	} else if d.pool.RedisAuth != "" {
		c.queue("AUTH", d.pool.RedisAuth)
	}
	if d.name != "" {
		c.queue("CLIENT", "SETNAME", d.name)
	}
	if _, err = c.round(); err == nil && d.vouch != nil {
		err = d.vouch(ctx)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// with calls f with a connection of its own.
func (d dialer) with(ctx context.Context, group string, f func(*conn) error) error {
	c, err := d.dial(ctx, group)
	if err != nil {
		return err
	}
	defer c.close()
	return f(c)
}

func (c *conn) close() {
	if c != nil {
		c.release()
		c.socket.Close()
	}
}

func (c *conn) queue(words ...string) {
	c.out = append(c.out, resp.Command(words...)...)
	c.queued++
}

func (c *conn) queueBytes(words ...[]byte) {
	c.out = resp.AppendCommand(c.out, words...)
	c.queued++
}

func (c *conn) queueKeys(command []byte, keys [][]byte) {
	c.queueBytes(append([][]byte{command}, keys...)...)
}

// do is a round that ends with one more command, whose reply it returns.
func (c *conn) do(words ...string) ([]byte, error) {
	c.queue(words...)
	replies, err := c.round()
	if err != nil {
		return nil, err
	}
	return replies[len(replies)-1], nil
}

func (c *conn) use(db int) (err error) {
	if db != c.db {
		_, err = c.do("SELECT", strconv.Itoa(db))
		c.db = db
	}
	return err
}

// round sends what is queued, and fails if any reply is an error. The replies are valid until the next round.
func (c *conn) round() ([][]byte, error) {
	replies, err := c.exchange()
	if i := slices.IndexFunc(replies, resp.IsError); i >= 0 {
		// A server that lacks a command repeats its arguments, which may be a password.
		text, _, _ := strings.Cut(string(resp.Text(replies[i])), ", with args beginning with")
		err = refusal(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s at %s: %w", c.group, c.socket.RemoteAddr(), err)
	}
	return replies, nil
}

func (c *conn) exchange() ([][]byte, error) {
	out, count := c.out, c.queued
	patience := replyTimeout + time.Duration(c.bulk/slowestBytes)*time.Second
	c.out, c.in, c.replies, c.queued, c.bulk = emptied(c.out), emptied(c.in), c.replies[:0], 0, 0
	if err := c.socket.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	if _, err := c.socket.Write(out); err != nil {
		return nil, err
	}
	var scanner resp.Scanner
	for start := 0; len(c.replies) < count; {
		size, err := scanner.Scan(c.in[start:])
		if size > 0 {
			c.replies, start = append(c.replies, c.in[start:start+size]), start+size
		} else if err == nil {
			err = c.fill()
		}
		if err != nil {
			return nil, err
		}
	}
	return c.replies, nil
}

func (c *conn) fill() error {
	c.in = slices.Grow(c.in, 16<<10)
	n, err := c.socket.Read(c.in[len(c.in):cap(c.in)])
	c.in = c.in[:len(c.in)+n]
	return err
}

func emptied(buffer []byte) []byte {
	if cap(buffer) > keptBuffer {
		return nil
	}
	return buffer[:0]
}

// barrier is a round that returns once all that the connection has done or seen is on the replicas.
// A message is replicated like a write, and leaves no key. WAIT fails on a node that is no master.
func (c *conn) barrier() ([][]byte, error) {
	wait := barrierWait
	if c.bulk >= slowestBytes {
		wait = "0" // the deadline bounds it
	}
	c.queue("PUBLISH", barrierChannel, "")
	c.queue("WAIT", strconv.Itoa(c.replicas), wait)
	replies, err := c.round()
	if err != nil {
		return nil, err
	}
	if have, _ := resp.Int(replies[len(replies)-1]); int(have) < c.replicas {
		return nil, fmt.Errorf("%s: %d of its replicas confirmed in time, and the move needs %d", c.group, have, c.replicas)
	}
	return replies[:len(replies)-2], nil
}

// info holds the fields of INFO.
type info map[string]string

func (c *conn) info() (info, error) {
	reply, err := c.do("INFO")
	return resp.InfoFields(reply), err
}

// number is 0 for a field that is missing.
func (i info) number(field string) float64 {
	n, _ := strconv.ParseFloat(i[field], 64)
	return n
}

// lasting reports whether no key of a database expires.
func (i info) lasting(db int) bool { return strings.Contains(i["db"+strconv.Itoa(db)], ",expires=0,") }

func (i info) keys() (total int64) {
	for _, keys := range i.keyspace() {
		total += keys
	}
	return total
}

// keyspace returns the number of keys in each database that has any.
func (i info) keyspace() map[int]int64 {
	sizes := map[int]int64{}
	for name, value := range i {
		if !strings.HasPrefix(name, "db") {
			continue
		}
		var db int
		var keys int64
		if _, err := fmt.Sscanf(name+" "+value, "db%d keys=%d", &db, &keys); err == nil {
			sizes[db] = keys
		}
	}
	return sizes
}
