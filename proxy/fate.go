package proxy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

// This file decides what becomes of a request that a server has answered, or never will.
// Only a read, or a request that is known not to have run, is ever sent again.

const (
	readOnlyError      = "READONLY You can't write against a read only replica"
	demotedError       = "UNBLOCKED force unblock"
	interruptedError   = "UNBLOCKED client unblocked via CLIENT UNBLOCK"
	waitOnReplicaError = "ERR WAIT cannot be used with"
	abortedPrefix      = "EXECABORT Transaction discarded because of: "
)

func (l *link) answered(r *request, reply []byte) {
	if r.refusal != "" {
		reply = r.refused(reply)
	}
	t := r.track
	if t == nil {
		r.answer(reply)
		return
	}
	failed := resp.IsError(reply)
	l.node.count(r, failed)
	if (failed || r.transaction && r.script) && l.turnedAway(r, reply) {
		return
	}
	idle := r.read || failed && !r.script && r.leading == 0
	if t.follows(r) {
		if idle {
			t.bounce(r, "an earlier command was turned away")
			return
		}
		t.overtake(r)
	}
	if r.confirm && !idle && !r.cameToNothing(reply) {
		l.batch.add(r, reply)
		return
	}
	t.finish(r, reply)
}

// cameToNothing recognises a pop that has timed out, and a transaction that was discarded.
func (r *request) cameToNothing(reply []byte) bool {
	return (r.blocks || r.transaction) && isNull(reply) || r.transaction && bytes.HasPrefix(reply, []byte("-EXECABORT"))
}

func isNull(reply []byte) bool {
	return reply[0] == '_' || string(reply) == "*-1\r\n" || string(reply) == "$-1\r\n"
}

// refused returns the reply to a request, one of whose leading commands has failed.
func (r *request) refused(last []byte) []byte {
	switch {
	case !r.transaction:
		return errorReply("ERR the proxy needs PUBLISH on " + markerChannel + " to wait for replicas: " + r.refusal)
	case r.unopened:
		r.client.mayMulti = false
	case bytes.HasPrefix(last, []byte("-EXECABORT")):
		return errorReply(abortedPrefix + r.refusal)
	}
	return errorReply(r.refusal)
}

// turnedAway handles the errors that say that a request has not run, and should run elsewhere or later.
func (l *link) turnedAway(r *request, reply []byte) bool {
	b, t := l.node.backend, r.track
	text := string(resp.Text(reply))
	if r.transaction {
		text = strings.TrimPrefix(text, abortedPrefix)
	}
	switch {
	case r.blocks && l.unblockedAt != 0 && strings.HasPrefix(text, interruptedError):
		l.unblockedAt = 0
		t.land(r)
		b.pool.reroute(r)
		return true
	case !b.pool.cfg.Supervised():
		return false
	case r.blocks && strings.HasPrefix(text, demotedError):
		r.heldSince, r.bounces = 0, 0
		l.demote(r)
	case strings.HasPrefix(text, readOnlyError), r.blocks && strings.HasPrefix(text, waitOnReplicaError), r.script && metReplica(reply):
		l.demote(r)
	case strings.HasPrefix(text, "LOADING Redis is loading"), strings.HasPrefix(text, "LOADING Valkey is loading"),
		strings.HasPrefix(text, "MASTERDOWN Link with"):
		l.node.doubt(l.node.addr + " is not ready")
		l.retire(l.node.addr + " is not ready")
	default:
		return false
	}
	t.bounce(r, l.node.addr+" turned it away")
	return true
}

// metReplica finds READONLY where a script has wrapped it, also inside a transaction. A node's role cannot change
// in the middle of either, so nothing was written.
func metReplica(reply []byte) bool {
	if !bytes.Contains(reply, []byte(readOnlyError)) {
		return false
	}
	return resp.IsError(reply) || slices.ContainsFunc(resp.Elements(reply), func(element []byte) bool {
		return resp.IsError(element) && metReplica(element)
	})
}

// demote stops all sending to a master that has turned out to be a replica, whose clients are about to be killed.
func (l *link) demote(refused *request) {
	if l.demoted {
		return
	}
	l.demoted, l.history = true, *refused.history
	cause := l.node.addr + " is not a master"
	if !l.replaced {
		l.node.doubt(cause)
	}
	l.retire(cause)
}

// abort closes the link and disposes of its requests. Unless retry is set, even reads in flight fail.
func (l *link) abort(cause string, retry bool) {
	if l.conn != nil && l.sent.head != nil {
		l.conn.Reset()
	}
	l.shut()
	l.batch.cause = cause
	var doubtful []*request
	for r := l.sent.pop(); r != nil; r = l.sent.pop() {
		if r.track == nil || r.end > l.conn.Sent || r.read && retry {
			l.takeBack(r, cause)
		} else {
			doubtful = append(doubtful, r)
		}
	}
	l.retire(cause)
	if !l.demoted || len(doubtful) == 0 {
		l.lose(doubtful, cause)
		return
	}
	// These stood behind a refusal, so they were refused too, unless the node was a master again in between.
	l.node.traceHistory(l.history, 0, func(heir string, err error) {
		l.lose(slices.DeleteFunc(doubtful, func(r *request) bool {
			refused := err == nil && heir != l.node.addr && r.write
			if refused {
				r.track.bounce(r, cause)
			}
			return refused
		}), cause)
	})
}

// lose fails requests whose fate nobody knows.
func (l *link) lose(requests []*request, cause string) {
	p := l.node.backend.pool
	for _, r := range requests {
		l.node.count(r, true)
		text := fmt.Sprintf("ERR %s", cause)
		if !r.read {
			r.track.overtake(r)
			text = fmt.Sprintf("UNKNOWN %s: the command may or may not have run", cause)
		}
		r.track.finish(r, p.refusal(text))
	}
}
