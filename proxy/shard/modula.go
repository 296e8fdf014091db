package shard

import (
	"math/rand/v2"
	"slices"
)

// modula gives each server as many consecutive remainders as its weight.
type modula struct {
	hasher
	members []member
	last    []uint32 // each member's highest remainder
	total   uint32
}

func newModula(members []member, hash hasher) *modula {
	m := &modula{hasher: hash, members: members}
	for _, member := range members {
		m.total += uint32(member.Weight)
		m.last = append(m.last, m.total-1)
	}
	return m
}

func (m *modula) Owner(key []byte) int {
	i, _ := slices.BinarySearch(m.last, m.sum(key)%m.total)
	return m.members[i].index
}

// random ignores weights, as twemproxy's does.
type random []member

func (r random) Owner([]byte) int { return r[rand.IntN(len(r))].index }
