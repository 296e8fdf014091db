package rebalance

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

// leastBulkLimit is the least that a server can be set to take. It closes the connection on more than it takes.
const leastBulkLimit = 1 << 20

var (
	wordDump, wordRestore  = []byte("DUMP"), []byte("RESTORE")
	wordMGet, wordMSetNX   = []byte("MGET"), []byte("MSETNX")
	wordSet, wordNX        = []byte("SET"), []byte("NX")
	wordExpiry, wordPTTL   = []byte("PEXPIRETIME"), []byte("PTTL")
	wordAbsolute, wordPXAt = []byte("ABSTTL"), []byte("PXAT")
	noExpiry               = []byte("0")
)

// transaction writes a load at its target, where it has been queued. None of its commands overwrites a key.
type transaction struct {
	target *conn
	keys   [][]byte
	// subjects holds the first key of each command.
	subjects [][]byte
	// largest is the key with the longest dump.
	largest      []byte
	largestBytes int
}

func (t *transaction) queue(words ...[]byte) {
	if len(t.subjects) == 0 {
		t.target.queue("MULTI")
	}
	t.subjects = append(t.subjects, words[1])
	t.target.queueBytes(words...)
}

// read returns the transaction that copies those of a load's keys that the source still has.
func (c *carrier) read(target *conn, l load) (t *transaction, err error) {
	t = &transaction{target: target, keys: make([][]byte, 0, len(l.keys)), subjects: make([][]byte, 0, len(l.keys))}
	if c.strings && l.bytes <= loadBytes {
		if l.keys, err = c.readStrings(t, l.keys); err != nil {
			return nil, err
		}
		c.strings = len(t.keys) > len(l.keys)
	}
	if len(l.keys) > 0 {
		err = c.readDumps(t, l)
	}
	return t, err
}

// readStrings adds the short strings among keys, and returns the others. Many keys share a command here, and
// none is compressed, which spares the servers most of the work of DUMP and RESTORE.
func (c *carrier) readStrings(t *transaction, keys [][]byte) (others [][]byte, err error) {
	c.source.queueKeys(wordMGet, keys)
	replies, deadlines, err := c.withDeadlines(1, keys)
	if err != nil {
		return nil, err
	}
	lasting := append(make([][]byte, 0, 1+2*len(keys)), wordMSetNX)
	for i, reply := range resp.Elements(replies[0]) {
		switch key, value := keys[i], resp.Text(reply); {
		case deadlines[i] == nil:
		case value == nil || len(value) > loadBytes:
			others = append(others, key)
		case bytes.Equal(deadlines[i], noExpiry):
			t.keys, lasting = append(t.keys, key), append(lasting, key, value)
		default:
			t.keys = append(t.keys, key)
			t.queue(wordSet, key, value, wordNX, wordPXAt, deadlines[i])
		}
	}
	if len(lasting) > 1 {
		t.queue(lasting...)
	}
	return others, nil
}

func (c *carrier) readDumps(t *transaction, l load) error {
	for _, key := range l.keys {
		c.source.queueBytes(wordDump, key)
	}
	c.source.bulk = l.bytes
	replies, deadlines, err := c.withDeadlines(len(l.keys), l.keys)
	for i, reply := range replies {
		key, payload := l.keys[i], resp.Text(reply)
		if payload == nil || deadlines[i] == nil {
			continue
		}
		if t.keys = append(t.keys, key); len(payload) > t.largestBytes {
			t.largest, t.largestBytes = key, len(payload)
		}
		t.queue(wordRestore, key, deadlines[i], payload, wordAbsolute)
	}
	return err
}

// withDeadlines ends the source's round with a barrier, and returns the replies to the last count commands that were
// queued. It also says when each key expires: in Unix milliseconds, noExpiry, or nil if it has been found gone.
func (c *carrier) withDeadlines(count int, keys [][]byte) (replies, deadlines [][]byte, err error) {
	end := c.source.queued
	proven := c.lasting && c.source.keyspace.lasting(c.source.db)
	if !proven {
		expiry := wordExpiry
		if c.relative {
			expiry = wordPTTL
		}
		c.source.queue("TIME")
		for _, key := range keys {
			c.source.queueBytes(expiry, key)
		}
		if c.lasting {
			c.source.queue("INFO", "keyspace")
		}
	}
	if replies, err = c.source.barrier(); err != nil {
		return nil, nil, err
	}
	if proven {
		return replies[end-count : end], slices.Repeat([][]byte{noExpiry}, len(keys)), nil
	}
	if c.lasting {
		c.source.keyspace = resp.InfoFields(replies[len(replies)-1])
	}
	now := parseTime(replies[end]).UnixMilli()
	deadlines = make([][]byte, len(keys))
	for i, reply := range replies[end+1:][:len(keys)] {
		switch at, _ := resp.Int(reply); {
		case at == -2:
		case at == -1:
			deadlines[i] = noExpiry
		case c.relative:
			deadlines[i] = strconv.AppendInt(nil, now+at, 10)
		default:
			deadlines[i] = resp.Text(reply)
		}
	}
	return replies[end-count : end], deadlines, nil
}

// commit reports whether the target has all the keys for good. It also watches the next load.
func (t *transaction) commit(next load) (bool, error) {
	target := t.target
	exec := target.queued
	if target.queue("EXEC"); len(next.keys) > 0 {
		target.queueKeys(wordWatch, next.keys)
	}
	size := len(target.out)
	target.bulk = size
	replies, err := target.barrier()
	if err != nil {
		if t.largestBytes >= leastBulkLimit {
			err = bulky{t.largest, t.largestBytes, err}
		}
		return false, fmt.Errorf("copy %d keys of about %d bytes, starting with %.100q: %w", len(t.keys), size, t.keys[0], err)
	}
	results := resp.Elements(replies[exec])
	done := len(results) == len(t.subjects)
	for i, result := range results {
		if resp.IsError(result) && !bytes.HasPrefix(result, []byte("-BUSYKEY")) {
			return false, fmt.Errorf("copy %.100q to %s: %w", t.subjects[i], target.group, refusal(resp.Text(result)))
		}
		// MSETNX writes none of its keys if one exists.
		done = done && string(result) != ":0\r\n"
	}
	return done, nil
}

// bulky is the failure of a copy that the target may have found too large.
type bulky struct {
	key   []byte
	bytes int
	cause error
}

func (b bulky) Unwrap() error { return b.cause }

func (b bulky) Error() string {
	return fmt.Sprintf("%v (the dump of %.100q has %d bytes, which must fit the target's proto-max-bulk-len and client-query-buffer-limit)",
		b.cause, b.key, b.bytes)
}

// exceeded returns an obstacle if the target admits to a limit that the key is over. A server gives no reason
// that is sure to arrive when it hangs up in the middle of a request.
func (b bulky) exceeded(ctx context.Context, d dialer, group string) (found error) {
	_ = d.with(ctx, group, func(c *conn) error { // CONFIG may be forbidden, which leaves the failure as it is
		for _, setting := range []string{"proto-max-bulk-len", "client-query-buffer-limit"} {
			reply, err := c.do("CONFIG", "GET", setting)
			pair := resp.Elements(reply)
			if len(pair) != 2 {
				return err
			}
			if limit, err := strconv.Atoi(string(resp.Text(pair[1]))); err == nil && b.bytes > limit {
				found = obstacle(fmt.Sprintf("the key %.100q is too large for %s, and stays at its source: its dump has %d bytes, "+
					"and %s is %d there; raise that on every node of the group", b.key, group, b.bytes, setting, limit))
				break
			}
		}
		return nil
	})
	return found
}

// parseTime reads the reply to TIME.
func parseTime(reply []byte) time.Time {
	var micros int64
	for _, field := range resp.Elements(reply) {
		n, _ := strconv.ParseInt(string(resp.Text(field)), 10, 64)
		micros = micros*1e6 + n
	}
	return time.UnixMicro(micros)
}
