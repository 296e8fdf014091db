package proxy

import (
	"bytes"

	"github.com/picket-ha/picket/proxy/shard"
)

const crossShard = "CROSSSLOT Keys in request don't hash to the same shard"

// single sends everything to a pool's only backend.
type single struct{ backend *backend }

func (s single) route(r *request) { r.send(s.backend) }

// refusing answers everything with an error.
type refusing string

func (text refusing) route(r *request) { r.fail(string(text)) }

// sharded sends each request to the backends that own its keys.
type sharded struct {
	pool *pool
	spec shard.Spec
	// placement gives indexes into owners.
	placement shard.Placement
	owners    []*backend
	// holders may have keys. members include those that are about to.
	holders, members []*backend
	// round is the plan's.
	round uint64
	// move is nil unless keys are about to move, or do.
	move *move
	// pieces, by owner, and the buffers are scratch for splitting.
	pieces          []piece
	encoded, merged []byte
}

func (s *sharded) route(r *request) {
	keys := s.keysOf(r)
	if len(keys) == 0 && !r.transaction {
		s.routeKeyless(r)
	} else if s.move == nil || !s.detain(r, keys) {
		s.dispatch(r, keys)
	}
}

// keysOf guesses for a command that the proxy has yet to learn of: nearly all of a module's begin with their key.
func (s *sharded) keysOf(r *request) [][]byte {
	if r.cmd == s.pool.commands.unknown {
		words := r.words()
		return words[1:min(2, len(words))]
	}
	return r.keys()
}

// dispatch sends a request whose keys are all at their owners.
func (s *sharded) dispatch(r *request, keys [][]byte) {
	var b *backend
	if len(keys) == 0 {
		b = s.anyHolder()
	} else {
		owner := s.placement.Owner(keys[0])
		for _, key := range keys[1:] {
			if s.spec.Distribution != shard.Random && s.placement.Owner(key) != owner {
				s.split(r)
				return
			}
		}
		b = s.owners[owner]
	}
	if (r.transaction || r.cmd.name == "sort" || r.cmd.name == "sort_ro") && s.reachesFurther(r) {
		r.fail("CROSSSLOT The request needs every shard, or keys that it does not name")
		return
	}
	r.send(b)
}

// reachesFurther reports whether one shard would give a wrong answer, although it has all the keys that are named.
func (s *sharded) reachesFurther(r *request) bool {
	for words := range r.commands {
		if is(words[0], "sort") || is(words[0], "sort_ro") {
			for i := 2; i < len(words)-1; i++ {
				if (is(words[i], "by") || is(words[i], "get")) && bytes.Contains(words[i+1], []byte("*")) {
					return len(s.holders) > 1 || s.move != nil
				}
			}
		}
		if poolWide(words) != nil && (len(s.holders) > 1 || s.move != nil) {
			return true
		}
	}
	return false
}

// commands yields the words of a request, or of each command if it is a transaction. It uses up r.keys().
func (r *request) commands(yield func(words [][]byte) bool) {
	p := r.client.pool
	p.parsed = nil
	for rest := r.raw; len(rest) > 0; {
		words, size, _ := p.parser.Parse(rest, unlimited)
		if rest = rest[size:]; !yield(words) {
			return
		}
	}
}

func (s *sharded) anyHolder() *backend {
	for _, b := range s.holders {
		if b.open {
			return b
		}
	}
	return s.holders[0]
}
