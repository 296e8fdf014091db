package shard

import (
	"crypto/md5"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
)

// A widening turns a byte into a word as a C compiler does a char. Several of twemproxy's hashes
// read chars, which are signed on x86: that is why hash/fnv cannot stand in for them.
type widening uint32

const (
	signed   widening = 0xffffffff
	unsigned widening = 0xff
)

func (w widening) of(b byte) uint32 { return uint32(int8(b)) & uint32(w) }

type hashFunc func(key []byte, widen widening) uint32

type hasher struct {
	hash  hashFunc
	widen widening
}

// sum is 0 for the empty key, which twemproxy does not hash.
func (h hasher) sum(key []byte) uint32 {
	if len(key) == 0 {
		return 0
	}
	return h.hash(key, h.widen)
}

// Only the low half of a 64-bit FNV is used, and that depends only on the low halves of its constants.
const (
	fnv32Basis, fnv32Prime = 0x811c9dc5, 0x01000193
	fnv64Basis, fnv64Prime = 0x84222325, 0x000001b3
)

var hashes = map[string]hashFunc{
	"one_at_a_time": oneAtATime,
	"md5":           md5Prefix,
	"crc16":         func(key []byte, _ widening) uint32 { return crc16(key) },
	"crc32":         func(key []byte, _ widening) uint32 { return crc32.ChecksumIEEE(key) >> 16 & 0x7fff },
	"crc32a":        func(key []byte, _ widening) uint32 { return crc32.ChecksumIEEE(key) },
	"fnv1_64":       fnv1(fnv64Basis, fnv64Prime),
	"fnv1a_64":      fnv1a(fnv64Basis, fnv64Prime),
	"fnv1_32":       fnv1(fnv32Basis, fnv32Prime),
	"fnv1a_32":      fnv1a(fnv32Basis, fnv32Prime),
	"hsieh":         superFast,
	"murmur":        murmur2,
	"jenkins":       lookup3,
}

var little = binary.LittleEndian

func md5Prefix(key []byte, _ widening) uint32 {
	digest := md5.Sum(key)
	return little.Uint32(digest[:])
}

func fnv1(basis, prime uint32) hashFunc {
	return func(key []byte, widen widening) uint32 {
		h := basis
		for _, b := range key {
			h = h*prime ^ widen.of(b)
		}
		return h
	}
}

func fnv1a(basis, prime uint32) hashFunc {
	return func(key []byte, widen widening) uint32 {
		h := basis
		for _, b := range key {
			h = (h ^ widen.of(b)) * prime
		}
		return h
	}
}

// crc16Tables[n] holds the checksum of each byte when n zeros follow it.
var crc16Tables = func() (tables [4][256]uint16) {
	const polynomial = 0x1021
	for b := range 256 {
		crc := uint16(b) << 8
		for n := range tables {
			for range 8 {
				crc = crc<<1 ^ crc>>15*polynomial
			}
			tables[n][b] = crc
		}
	}
	return tables
}()

// crc16 has the XMODEM checksum in its low half. twemproxy also keeps what was shifted out of that.
func crc16(key []byte) uint32 {
	var crc uint32
	// The high half depends only on the last steps, so the others can go four bytes at a time.
	for t := &crc16Tables; len(key) >= 4+2; key = key[4:] {
		crc = uint32(t[3][byte(crc>>8)^key[0]] ^ t[2][byte(crc)^key[1]] ^ t[1][key[2]] ^ t[0][key[3]])
	}
	for _, b := range key {
		crc = crc<<8 ^ uint32(crc16Tables[0][byte(crc>>8)^b])
	}
	return crc
}

// oneAtATime is Bob Jenkins's hash of that name.
func oneAtATime(key []byte, widen widening) uint32 {
	var h uint32
	for _, b := range key {
		h = (h + widen.of(b)) * (1 + 1<<10)
		h ^= h >> 6
	}
	h *= 1 + 1<<3
	return (h ^ h>>11) * (1 + 1<<15)
}

// superFast is Paul Hsieh's hash, started from 0 instead of the length.
func superFast(key []byte, widen widening) uint32 {
	var h uint32
	stir := func(left, right int, extra uint32) {
		h ^= h<<left ^ extra
		h += h >> right
	}
	for ; len(key) >= 4; key = key[4:] {
		h += uint32(little.Uint16(key))
		stir(16, 11, uint32(little.Uint16(key[2:]))<<11)
	}
	switch len(key) {
	case 3:
		h += uint32(little.Uint16(key))
		stir(16, 11, widen.of(key[2])<<18)
	case 2:
		h += uint32(little.Uint16(key))
		stir(11, 17, 0)
	case 1:
		h += uint32(key[0])
		stir(10, 1, 0)
	}
	stir(3, 5, 0)
	stir(4, 17, 0)
	stir(25, 6, 0)
	return h
}

// murmur2 is Austin Appleby's MurmurHash2, with a seed made from the length.
func murmur2(key []byte, _ widening) uint32 {
	const multiplier = 0x5bd1e995
	length := uint32(len(key))
	h := 0xdeadbeef*length ^ length
	for ; len(key) >= 4; key = key[4:] {
		word := little.Uint32(key) * multiplier
		h = h*multiplier ^ (word^word>>24)*multiplier
	}
	if len(key) > 0 {
		var tail [4]byte
		copy(tail[:], key)
		h = (h ^ little.Uint32(tail[:])) * multiplier
	}
	h = (h ^ h>>13) * multiplier
	return h ^ h>>15
}

// lookup3 is Bob Jenkins's hashlittle with seed 13, for a key that is not empty.
// Each of its rounds is one step, applied to the three words in rotation.
func lookup3(key []byte, _ widening) uint32 {
	start := 0xdeadbeef + uint32(len(key)) + 13
	a, b, c := start, start, start
	for {
		var block [12]byte
		key = key[copy(block[:], key):]
		a, b, c = a+little.Uint32(block[:]), b+little.Uint32(block[4:]), c+little.Uint32(block[8:])
		if len(key) == 0 {
			break
		}
		for _, turn := range [...]int{4, 6, 8, 16, 19, 4} {
			a, b, c = b, c+b, (a-c)^bits.RotateLeft32(c, turn)
		}
	}
	for _, turn := range [...]int{14, 11, 25, 16, 4, 14, 24} {
		a, b, c = b, (c^b)-bits.RotateLeft32(b, turn), a
	}
	return b
}
