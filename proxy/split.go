package proxy

import (
	"fmt"

	"github.com/picket-ha/picket/internal/resp"
)

// piece is one shard's share of a command that is being split.
type piece struct {
	// part is its place among the parts, from 1; 0 if the shard has none.
	part int
	// encoded holds that many arguments.
	encoded   []byte
	arguments int
}

// gather collects the replies of a request's parts, and answers it once all are in.
type gather struct {
	r       *request
	replies [][]byte
	missing int
	// merge is called only if no part has failed.
	merge func(replies [][]byte)
	// lenient: merge takes errors too.
	lenient bool
}

func newGather(r *request, parts int, merge func(replies [][]byte)) *gather {
	return &gather{r: r, replies: make([][]byte, parts), missing: parts, merge: merge}
}

// send sends the part with that index. The request may be answered before the last of these calls returns.
func (g *gather) send(index int, b *backend, raw []byte) {
	buffers := &g.r.client.pool.loop.Buffers
	g.r.part(raw, func(reply []byte) {
		if g.missing--; g.missing > 0 {
			g.replies[index] = buffers.Append(nil, reply)
			return
		}
		g.replies[index] = reply
		if failure := g.failure(); failure != nil {
			g.r.answer(failure)
		} else {
			g.merge(g.replies)
		}
		g.replies[index] = nil // it was only lent
		for _, reply := range g.replies {
			buffers.Put(reply)
		}
	}).send(b)
}

// failure returns the first error, and says if the command has run elsewhere.
func (g *gather) failure() (first []byte) {
	ran := false
	for _, reply := range g.replies {
		if !resp.IsError(reply) {
			ran = true
		} else if first == nil && !g.lenient {
			first = reply
		}
	}
	if first != nil && ran && !g.r.read {
		return errorReply(string(resp.Text(first)) + " (on one shard; others have run their part)")
	}
	return first
}

// split sends each owner its keys of a command that works key by key, and refuses any other.
func (s *sharded) split(r *request) {
	var order []uint16
	step, merge := 1, r.answerSum
	switch r.cmd.name {
	case "del", "unlink", "exists", "touch":
	case "mset":
		step, merge = 2, r.answerFirst
	case "mget":
		order = make([]uint16, len(r.words())-1)
		merge = func(replies [][]byte) { s.answerInOrder(r, replies, order) }
	default:
		r.fail(crossShard)
		return
	}
	words := r.words()
	if (len(words)-1)%step != 0 {
		r.fail(fmt.Sprintf("ERR wrong number of arguments for '%s' command", r.cmd.name))
		return
	}
	name := words[0]
	g := newGather(r, s.divide(words, step, order), merge)
	for owner := range s.pieces {
		if p := &s.pieces[owner]; p.part > 0 {
			s.encoded = append(resp.AppendBulk(resp.AppendArray(s.encoded[:0], 1+p.arguments), name), p.encoded...)
			g.send(p.part-1, s.owners[owner], s.encoded)
			if *p = (piece{encoded: p.encoded[:0]}); cap(p.encoded) > keptPieceBytes {
				p.encoded, s.encoded = nil, nil
			}
		}
	}
}

// keptPieceBytes bounds the scratch that a large command leaves behind for each shard.
const keptPieceBytes = 32 << 10

// divide deals a command's arguments to the pieces, and notes each key's part in order, if that is not nil.
func (s *sharded) divide(words [][]byte, step int, order []uint16) (parts int) {
	if s.pieces == nil {
		s.pieces = make([]piece, len(s.owners))
	}
	for i := 1; i < len(words); i += step {
		p := &s.pieces[s.placement.Owner(words[i])]
		if p.part == 0 {
			parts++
			p.part = parts
		}
		p.arguments += step
		if p.encoded = resp.AppendBulk(p.encoded, words[i]); step == 2 {
			p.encoded = resp.AppendBulk(p.encoded, words[i+1])
		} else if order != nil {
			order[i-1] = uint16(p.part - 1)
		}
	}
	return parts
}

func (r *request) answerFirst(replies [][]byte) { r.answer(replies[0]) }

func (r *request) answerSum(replies [][]byte) {
	var sum int64
	for _, reply := range replies {
		n, _ := resp.Int(reply)
		sum += n
	}
	r.compose(func(w *resp.Writer) { w.Int(sum) })
}

// answerInOrder interleaves arrays, taking the next value from the one that order names.
func (s *sharded) answerInOrder(r *request, replies [][]byte, order []uint16) {
	rest := make([][]byte, len(replies))
	for i, reply := range replies {
		_, rest[i] = resp.Header(reply)
	}
	merged := resp.AppendArray(s.merged[:0], len(order))
	for _, part := range order {
		size := resp.Length(rest[part])
		merged, rest[part] = append(merged, rest[part][:size]...), rest[part][size:]
	}
	if r.answer(merged); cap(merged) <= bigRequestBytes {
		s.merged = merged
	}
}
