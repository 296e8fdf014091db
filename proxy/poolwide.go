package proxy

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

// poolWide returns how to run a command that concerns every shard, and nil for any other.
func poolWide(words [][]byte) func(*sharded, *request) {
	name := strings.ToLower(string(words[0]))
	switch name {
	case "scan":
		return afterHold((*sharded).scan)
	case "keys":
		return afterHold((*sharded).listKeys)
	case "dbsize":
		return afterHold(func(s *sharded, r *request) { s.askAll(r, s.holders, r.answerSum) })
	case "randomkey":
		return afterHold(func(s *sharded, r *request) { s.askAll(r, s.holders, r.answerAnyKey) })
	case "flushdb", "flushall", "swapdb":
		return afterHold((*sharded).changeDatabases)
	case "script", "function", "config", "acl", "memory", "slowlog", "latency":
		if len(words) > 1 {
			name += " " + strings.ToLower(string(words[1]))
		}
	}
	switch name {
	case "script exists":
		return func(s *sharded, r *request) { s.askAll(r, s.members, r.answerEverywhere) }
	case "script kill", "function kill":
		return (*sharded).kill
	case "script load", "script flush", "function load", "function delete", "function flush", "function restore",
		"config set", "config rewrite", "config resetstat", "acl setuser", "acl deluser", "acl load", "acl save",
		"save", "bgsave", "bgrewriteaof", "memory purge", "slowlog reset", "latency reset":
		return func(s *sharded, r *request) { s.askAll(r, s.members, r.answerFirst) }
	}
	return nil
}

// afterHold is for a command on all keys. Once this proxy has taken up a hold, others may already be moving them.
func afterHold(run func(*sharded, *request)) func(*sharded, *request) {
	return func(s *sharded, r *request) {
		if s.move != nil && !s.keysMove() {
			s.hold(r)
		} else {
			run(s, r)
		}
	}
}

func (s *sharded) routeKeyless(r *request) {
	if run := poolWide(r.words()); run != nil {
		run(s, r)
	} else {
		r.send(s.anyHolder())
	}
}

func (s *sharded) askAll(r *request, backends []*backend, merge func(replies [][]byte)) {
	newGather(r, len(backends), merge).broadcast(backends)
}

func (g *gather) broadcast(backends []*backend) {
	for i, b := range backends {
		g.send(i, b, g.r.raw)
	}
}

// changeDatabases is refused while keys move, since one that is on its way would escape it.
func (s *sharded) changeDatabases(r *request) {
	if s.move == nil {
		s.askAll(r, s.holders, r.answerFirst)
	} else {
		r.fail("TRYAGAIN " + strings.ToUpper(r.cmd.name) + " cannot run while the pool is being rebalanced")
	}
}

// kill succeeds if any shard had a script to kill.
func (s *sharded) kill(r *request) {
	g := newGather(r, len(s.members), func(replies [][]byte) {
		r.answer(replies[max(0, slices.IndexFunc(replies, func(reply []byte) bool { return !bytes.HasPrefix(reply, []byte("-NOTBUSY")) }))])
	})
	g.lenient = true
	g.broadcast(s.members)
}

// listKeys asks twice during a move. A key moves only once, so it stands still for one of the two.
func (s *sharded) listKeys(r *request) {
	var listed []byte
	seen := map[string]bool{}
	collect := func(replies [][]byte) {
		for _, reply := range replies {
			for _, key := range resp.Elements(reply) {
				if !seen[string(key)] {
					seen[string(key)], listed = true, append(listed, key...)
				}
			}
		}
	}
	finish := func(replies [][]byte) {
		collect(replies)
		r.answer(append(resp.AppendArray(nil, len(seen)), listed...))
	}
	if !s.keysMove() {
		s.askAll(r, s.holders, finish)
		return
	}
	r.client.alone(r, func() {
		s.askAll(r, s.holders, func(replies [][]byte) {
			collect(replies)
			s.askAll(r, s.holders, finish)
		})
	})
}

func (r *request) answerAnyKey(replies [][]byte) {
	first := rand.IntN(len(replies))
	for i := range replies {
		if reply := replies[(first+i)%len(replies)]; !isNull(reply) {
			r.answer(reply)
			return
		}
	}
	r.answerFirst(replies)
}

// answerEverywhere takes arrays of 0 and 1, and answers with the least at each place.
func (r *request) answerEverywhere(replies [][]byte) {
	least := resp.Elements(replies[0])
	for _, reply := range replies[1:] {
		for i, flag := range resp.Elements(reply) {
			if i < len(least) && number(flag) == 0 {
				least[i] = flag
			}
		}
	}
	r.answer(append(resp.AppendArray(nil, len(least)), slices.Concat(least...)...))
}
