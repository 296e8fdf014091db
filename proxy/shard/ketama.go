package shard

import (
	"cmp"
	"crypto/md5"
	"slices"
	"strconv"
)

const (
	pointsPerServer = 160 // at the average weight
	pointsPerDigest = md5.Size / 4
	// maxLabel is where twemproxy cuts the text from which a point is made.
	maxLabel = 272
	// The ring is indexed by this many top bits of a hash, so a lookup takes a step or two.
	indexBits  = 12
	indexShift = 32 - indexBits
)

type point struct {
	at    uint32
	owner int32
}

// ketama gives a key to the first point of the ring at or after its hash.
type ketama struct {
	hasher
	// ring ends with a point at the largest hash, which stands for the first.
	ring  []point
	first [1 << indexBits]int32
}

func newKetama(members []member, hash hasher) *ketama {
	total := 0
	for _, m := range members {
		total += m.Weight
	}
	k := &ketama{hasher: hash}
	for _, m := range members {
		for i := range digestCount(m.Weight, total, len(members)) {
			label := m.Name + "-" + strconv.Itoa(i)
			digest := md5.Sum([]byte(label[:min(len(label), maxLabel)]))
			for word := range slices.Chunk(digest[:], 4) {
				k.ring = append(k.ring, point{little.Uint32(word), int32(m.index)})
			}
		}
	}
	slices.SortStableFunc(k.ring, func(a, b point) int { return cmp.Compare(a.at, b.at) })
	k.ring = append(k.ring, point{^uint32(0), k.ring[0].owner})
	var next int32
	for prefix := range k.first {
		for k.ring[next].at>>indexShift < uint32(prefix) {
			next++
		}
		k.first[prefix] = next
	}
	return k
}

// digestCount rounds to single precision at each step, as twemproxy does. Some numbers of
// equal servers, such as 25, thus get 39 digests each and not 40.
func digestCount(weight, total, servers int) int {
	share := float32(weight) / float32(total)
	digests := float32(share*pointsPerServer) / pointsPerDigest
	return int(float32(digests * float32(servers)))
}

func (k *ketama) Owner(key []byte) int { return k.ownerOf(k.sum(key)) }

func (k *ketama) ownerOf(hash uint32) int {
	i := k.first[hash>>indexShift]
	// The first step is taken by arithmetic: as a branch, it could not be predicted.
	i += int32((uint64(k.ring[i].at) - uint64(hash)) >> 63)
	for k.ring[i].at < hash {
		i++
	}
	return int(k.ring[i].owner)
}
