package proxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/config"
)

// markerChannel gets an empty message where WAIT must cover what its own connection has not written.
// A message goes to the replicas, behind all earlier writes, and changes no data.
const markerChannel = "__picket__:wait"

var (
	marker = resp.Command("PUBLISH", markerChannel, "")
	// markerEnd is how it ends as a message.
	markerEnd = []byte("\r\n" + markerChannel + "\r\n$0\r\n\r\n")
)

// batch is the writes on a link that one WAIT confirms. The next batch gathers until that has returned.
type batch struct {
	waiting bool
	// writes have run, and hold their replies.
	writes []*request
	// cause is why the link ended.
	cause string
}

func (b *batch) add(r *request, reply []byte) {
	r.reply = r.client.pool.loop.Buffers.Append(r.reply[:0], reply)
	b.writes = append(b.writes, r)
}

func waitCommand(replicas int, timeout time.Duration) []byte {
	return resp.Command("WAIT", strconv.Itoa(replicas), strconv.FormatInt(max(1, timeout.Milliseconds()), 10))
}

// awaitReplicas ends a batch. WAIT alone would not cover a pop that had to block, nor a write that changed nothing
// because an unconfirmed one had done the same, as when a client tries again.
func (l *link) awaitReplicas() {
	cfg := l.node.backend.pool.cfg
	l.batch.waiting = true
	var wait *request
	wait = l.tell(slices.Concat(marker, waitCommand(cfg.Confirm, cfg.ConfirmTimeout)), func(reply []byte) {
		l.waited(wait, reply, cfg.Confirm)
	})
	wait.leading = 1
}

func (l *link) waited(wait *request, reply []byte, want int) {
	writes := l.batch.writes
	l.batch.waiting, l.batch.writes = false, nil
	l.touch()
	demoted := bytes.HasPrefix(reply, []byte("-"+demotedError)) || bytes.HasPrefix(reply, []byte("-"+waitOnReplicaError))
	if demoted && l.node.backend.pool.cfg.Supervised() {
		l.demote(wait)
	}
	err := judgeWait(reply, want)
	if reply == nil {
		err = errors.New(cmp.Or(l.batch.cause, "the connection has closed"))
	}
	if err != nil && l.demoted && len(writes) > 0 {
		l.node.traceHistory(l.history, want, func(_ string, err error) { acknowledge(writes, err) })
		return
	}
	acknowledge(writes, err)
	l.batch.writes = writes[:0]
}

func judgeWait(reply []byte, want int) error {
	if got, ok := resp.Int(reply); !ok {
		return fmt.Errorf("WAIT failed: %s", resp.Text(reply))
	} else if got < int64(want) {
		return fmt.Errorf("only %d of %d replicas have confirmed it", got, want)
	}
	return nil
}

func acknowledge(writes []*request, err error) {
	for _, r := range writes {
		reply := r.reply
		if err != nil {
			reply = r.client.pool.refusal("UNCONFIRMED the command has run, but a failover may undo it: " + err.Error())
		}
		r.track.finish(r, reply)
	}
}

// history names one stretch of a process's life as a master. Redis takes a new replication id at each promotion.
type history struct{ runID, replID string }

// traceHistory waits for proof that the group's master has all that the node wrote in that history, and that the
// node has had no other since. Then it waits for that many replicas. It tells then the master's address.
func (n *node) traceHistory(h history, replicas int, then func(heir string, err error)) {
	b := n.backend
	p, cfg := b.pool, b.pool.cfg
	go func() {
		ctx, cancel := context.WithTimeout(p.ctx, cfg.ConfirmTimeout)
		defer cancel()
		var heir string
		err := errNoHeir
		for ; ctx.Err() == nil; time.Sleep(quickProbe) {
			heir = *b.masterAddr.Load()
			if err = checkHeir(ctx, cfg, n.addr, heir, h, replicas); !errors.Is(err, errNoHeir) {
				break
			}
		}
		p.loop.Post(func() { then(heir, err) })
	}()
}

var errNoHeir = errors.New("the master was replaced meanwhile")

// checkHeir relies on this: a node keeps its old id as its second only if it has carried on from all of its own data,
// by a promotion or by a partial sync.
func checkHeir(ctx context.Context, cfg *config.Pool, from, heir string, h history, replicas int) error {
	old, before, err := dialAndSurvey(ctx, cfg, from)
	old.close()
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return err
	case err != nil || before.replID == h.replID:
		return errNoHeir
	case before.runID != h.runID || before.previousID != h.replID:
		return errors.New("the master was replaced meanwhile, and has lost its history")
	}
	s, after, err := dialAndSurvey(ctx, cfg, heir)
	defer s.close()
	if err != nil || !after.master || after.previousID != h.replID || before.replID != after.replID {
		return errNoHeir
	}
	if replicas == 0 {
		return nil
	}
	deadline, _ := ctx.Deadline()
	if _, err := s.do(marker); err != nil {
		return err
	}
	reply, err := s.doWithin(cfg.ConfirmTimeout+dialTimeout, waitCommand(replicas, time.Until(deadline)))
	return cmp.Or(err, judgeWait(reply, replicas))
}
