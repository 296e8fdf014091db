package proxy

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

// leastWait keeps a shortened timeout from being rounded to 0, which means for ever.
const leastWait = 10 * time.Millisecond

// block routes a command that may wait. It may have to move, and must then still mean what it meant at first.
func (c *client) block(r *request) {
	p := c.pool
	r.after = func([]byte) { c.blocked = false }
	c.alone(r, func() {
		c.blocked = true
		if at, unit := r.timeoutWord(); at > 0 {
			if count, err := strconv.ParseFloat(string(r.words()[at]), 64); err == nil && count > 0 && count < 1e9 {
				r.patience, r.blockedAt = time.Duration(count*float64(unit)), p.loop.Now
			}
		}
		if r.cmd.name == "xread" {
			r.pinStreamEnds(0)
		} else {
			p.route(r)
		}
	})
}

// timeoutWord returns the place of a command's timeout, or 0 if that is not known.
func (r *request) timeoutWord() (at int, unit time.Duration) {
	words := r.words()
	switch name := r.cmd.name; {
	case name == "blmpop" || name == "bzmpop":
		return 1, time.Second
	case strings.HasPrefix(name, "xread"):
		for i := 1; i < len(words)-1 && !is(words[i], "streams"); i += 2 {
			switch {
			case is(words[i], "block"):
				return i + 1, time.Millisecond
			case is(words[i], "group"):
				i++
			case is(words[i], "noack"):
				i--
			}
		}
	case slices.Contains(blockingIn6, name):
		return len(words) - 1, time.Second
	}
	return 0, 0
}

// shortenWait leaves a command only the time that it has not spent elsewhere.
func (r *request) shortenWait() {
	spent := r.client.pool.loop.Now - r.blockedAt
	if spent < leastWait {
		return
	}
	left := max(r.patience-spent, leastWait)
	if at, unit := r.timeoutWord(); unit == time.Second {
		r.replaceWord(at, strconv.FormatFloat(left.Seconds(), 'f', 3, 64))
	} else {
		r.replaceWord(at, strconv.FormatInt(left.Milliseconds(), 10))
	}
}

// pinStreamEnds replaces each $ of an XREAD, from that stream on, with the id that it stands for, and then routes it.
// Otherwise it would miss what is added while it moves.
func (r *request) pinStreamEnds(stream int) {
	p, keys, words := r.client.pool, r.keys(), r.words()
	for ; stream < len(keys); stream++ {
		at := len(words) - len(keys) + stream
		if string(words[at]) != "$" {
			continue
		}
		lookup := r.part(resp.Command("XREVRANGE", string(keys[stream]), "+", "-", "COUNT", "1"), func(reply []byte) {
			if entries := resp.Elements(reply); len(entries) > 0 {
				r.replaceWord(at, string(resp.Text(resp.Elements(entries[0])[0])))
			} else if !resp.IsError(reply) {
				r.replaceWord(at, "0-0")
			}
			r.pinStreamEnds(stream + 1)
		})
		if lookup.cmd = p.commands.byName["xrevrange"]; lookup.cmd != nil {
			p.route(lookup)
			return
		}
	}
	p.route(r)
}

func (r *request) replaceWord(at int, text string) {
	p, words := r.client.pool, slices.Clone(r.words())
	words[at] = []byte(text)
	r.raw, p.parsed = p.loop.Buffers.Append(r.raw[:0], resp.AppendCommand(nil, words...)), nil
}
