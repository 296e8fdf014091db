package shard

import (
	"crypto/md5"
	"math/bits"
	"math/rand/v2"
)

// SlotCount is the number of Redis Cluster's slots.
const SlotCount = 16384

// Slot returns what CLUSTER KEYSLOT does.
func Slot(key []byte) int { return int(crc16(tagOf(key, '{', '}')) % SlotCount) }

// slots holds the owner of each slot.
type slots [SlotCount]uint16

// newSlots deals the slots by weighted rendezvous hashing. Each server draws a lot for each slot,
// from a sequence that its name alone decides, and the best lot wins. So when a server is added,
// removed or reweighted, slots pass only to or from that one.
func newSlots(members []member) *slots {
	table, best := new(slots), make([]lot, SlotCount)
	for i, m := range members {
		seed := md5.Sum([]byte(m.Name))
		draws := rand.NewPCG(little.Uint64(seed[:]), little.Uint64(seed[8:]))
		for slot := range table {
			drawn := lot{draw: uint32(draws.Uint64()) | 1, weight: uint64(m.Weight)}
			if i == 0 || drawn.beats(best[slot]) {
				best[slot], table[slot] = drawn, uint16(m.index)
			}
		}
	}
	return table
}

func (s *slots) Owner(key []byte) int { return int(s[Slot(key)]) }

type lot struct {
	draw   uint32
	weight uint64
}

// beats compares -log(draw)/weight, by which a server wins in proportion to its weight.
func (l lot) beats(other lot) bool {
	if l.weight != other.weight {
		mine, theirs := negativeLog(l.draw)*other.weight, negativeLog(other.draw)*l.weight
		if mine != theirs {
			return mine < theirs
		}
	}
	return l.draw > other.draw
}

// negativeLog returns -log2(x / 2^32) in fixed point. Floating point would differ between processors.
func negativeLog(x uint32) uint64 {
	const fractionBits = 24
	zeros := bits.LeadingZeros32(x)
	mantissa, fraction := uint64(x<<zeros), uint64(0)
	for range fractionBits {
		mantissa = mantissa * mantissa >> 31
		carry := mantissa >> 32
		mantissa, fraction = mantissa>>carry, fraction<<1|carry
	}
	return uint64(zeros+1)<<fractionBits - fraction
}
