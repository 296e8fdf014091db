package shard

import "slices"

// Gainers names the servers that may own a key under to that they do not own under from. Both must be valid.
// It is exact for slots and ketama with unchanged rules, and otherwise names them all.
func Gainers(from, to Spec) []string {
	from, to = from.withDefaults(), to.withDefaults()
	before, _ := New(from.untagged())
	after, _ := New(to.untagged())
	gains := map[string]bool{}
	compare := func(was, is int) {
		if name := to.Servers[is].Name; name != from.Servers[was].Name {
			gains[name] = true
		}
	}
	oldSlots, _ := before.(*slots)
	newSlots, _ := after.(*slots)
	oldRing, _ := before.(*ketama)
	newRing, _ := after.(*ketama)
	switch {
	case len(from.Servers) == 1:
		return slices.DeleteFunc(to.Names(), func(name string) bool { return name == from.Servers[0].Name })
	case oldSlots != nil && newSlots != nil:
		for slot := range SlotCount {
			compare(int(oldSlots[slot]), int(newSlots[slot]))
		}
	case oldRing != nil && newRing != nil && from.Hash == to.Hash && from.HashTag == to.HashTag && from.UnsignedChars == to.UnsignedChars:
		// Between two neighbouring points of either ring, neither owner changes.
		for _, p := range slices.Concat(oldRing.ring, newRing.ring) {
			compare(oldRing.ownerOf(p.at), newRing.ownerOf(p.at))
		}
	default:
		return to.Names()
	}
	return slices.DeleteFunc(to.Names(), func(name string) bool { return !gains[name] })
}

func (s Spec) untagged() Spec {
	s.HashTag = ""
	return s
}
