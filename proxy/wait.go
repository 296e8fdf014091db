package proxy

import (
	"math"
	"slices"

	"github.com/picket-ha/picket/internal/resp"
)

// wait runs WAIT or WAITAOF on each backend that the client has written to, and answers with the least counts.
func (c *client) wait(r *request) {
	r.after = func([]byte) { c.blocked = false }
	c.alone(r, func() {
		c.waits, c.blocked = true, true
		tracks := slices.DeleteFunc(slices.Clone(c.tracks), func(t *track) bool { return t.wrote.at == 0 || t.backend.closed })
		// Those that an earlier WAIT has covered count only if there is nothing newer.
		if slices.ContainsFunc(tracks, func(t *track) bool { return !t.wrote.waited }) {
			tracks = slices.DeleteFunc(tracks, func(t *track) bool { return t.wrote.waited })
		}
		if len(tracks) == 0 {
			tracks = append(tracks, c.track(c.pool.anyBackend()))
		}
		least, left := []int{math.MaxInt, math.MaxInt}, len(tracks)
		var failure []byte
		for _, t := range tracks {
			t.wait(r, func(reply []byte, counts []int) {
				for i, count := range counts {
					least[i] = min(least[i], count)
				}
				if resp.IsError(reply) {
					failure = slices.Clone(reply)
				}
				if left--; left == 0 {
					r.answerWait(failure, least)
				}
			})
		}
	})
}

func (r *request) answerWait(failure []byte, counts []int) {
	if failure != nil {
		r.answer(failure)
		return
	}
	r.compose(func(w *resp.Writer) {
		if r.cmd.name == "waitaof" {
			w.Array(2)
			w.Int(int64(counts[0]))
			counts = counts[1:]
		}
		w.Int(int64(counts[0]))
	})
}

// wait counts no replica if the master has changed since the writes, as they may have been lost with it.
func (t *track) wait(r *request, then func(reply []byte, counts []int)) {
	w := &t.wrote
	raw, marked := r.raw, w.at != 0 && (w.link == nil || w.link != t.own)
	if marked {
		raw = slices.Concat(marker, raw)
	}
	var part *request
	part = r.part(raw, func(reply []byte) {
		counts := []int{number(reply)}
		if both := resp.Elements(reply); len(both) == 2 {
			counts = []int{number(both[0]), number(both[1])}
		}
		if w.at != 0 && (w.era != t.backend.era || !marked && part.link != w.link) {
			clear(counts)
		} else if !resp.IsError(reply) {
			w.link = part.link
		}
		w.waited = true
		then(reply, counts)
	})
	part.traits = traits{read: true, blocks: true, private: true}
	if marked {
		part.leading = 1
	}
	t.submit(part)
}
