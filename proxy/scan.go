package proxy

import (
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/shard"
)

const (
	stampCount = 4096
	passCount  = 2
)

// scanPlace is what a pool's cursor holds, so that any proxy can go on with a scan.
// With up to 2^29 keys a shard it stays below 2^53, which some clients keep in a float.
type scanPlace struct {
	// stamp changes with the placement and with the shard's master, either of which voids the cursor.
	stamp  uint64
	shard  uint64
	pass   uint64
	cursor uint64
}

// encode gives an odd number, as 0 ends a scan.
func (p scanPlace) encode() uint64 {
	return (((p.cursor*passCount+p.pass)*shard.MaxServers+p.shard)*stampCount+p.stamp)*2 + 1
}

func decodeScanPlace(n uint64) (p scanPlace) {
	n /= 2
	p.stamp, n = n%stampCount, n/stampCount
	p.shard, n = n%shard.MaxServers, n/shard.MaxServers
	p.pass, p.cursor = n%passCount, n/passCount
	return p
}

func (s *sharded) stamp(p scanPlace) uint64 {
	stamp := s.round
	if addr := s.holders[p.shard].masterAddr.Load(); addr != nil && p.cursor != 0 {
		stamp += uint64(crc32.ChecksumIEEE([]byte(*addr)))
	}
	return stamp % stampCount
}

// scan goes through the shards in turn. SCAN may repeat a key but must not miss one, so it starts again if its
// cursor is void. During a move it goes round twice: a key moves only once, so it stands still for one round.
func (s *sharded) scan(r *request) {
	words := slices.Clone(r.words())
	given, err := strconv.ParseUint(string(words[1]), 10, 64)
	if err != nil {
		r.fail("ERR invalid cursor")
		return
	}
	at := decodeScanPlace(given)
	if given%2 == 0 || at.shard >= uint64(len(s.holders)) || at.stamp != s.stamp(at) {
		at = scanPlace{}
	}
	words[1] = strconv.AppendUint(nil, at.cursor, 10)
	r.part(resp.AppendCommand(nil, words...), func(reply []byte) {
		fields := resp.Elements(reply)
		if len(fields) != 2 {
			r.answer(reply)
			return
		}
		cursor, _ := strconv.ParseUint(string(resp.Text(fields[0])), 10, 64)
		next := strconv.FormatUint(s.advance(at, cursor), 10)
		r.answer(append(resp.AppendBulk(resp.AppendArray(nil, 2), []byte(next)), fields[1]...))
	}).send(s.holders[at.shard])
}

// advance returns the pool's cursor after a shard has returned its own.
func (s *sharded) advance(at scanPlace, cursor uint64) uint64 {
	switch {
	case at.cursor != 0 && at.stamp != s.stamp(at):
		at.cursor = 0 // a new master has answered
	case cursor != 0:
		at.cursor = cursor
	case at.shard+1 < uint64(len(s.holders)):
		at = scanPlace{shard: at.shard + 1, pass: at.pass}
	case s.keysMove() && at.pass == 0:
		at = scanPlace{pass: 1}
	default:
		return 0
	}
	at.stamp = s.stamp(at)
	return at.encode()
}
