package shard

import (
	"fmt"
	"sort"
)

// ranges compares keys byte by byte with the first key of each member but the first.
type ranges struct {
	members []member
	starts  []string
}

func newRanges(members []member, bounds []string) *ranges {
	r := &ranges{members: members}
	for _, m := range members[1:] {
		r.starts = append(r.starts, bounds[m.index-1])
	}
	return r
}

func (r *ranges) Owner(key []byte) int {
	return r.members[sort.Search(len(r.starts), func(i int) bool { return string(key) < r.starts[i] })].index
}

func checkBounds(bounds []string, servers int) error {
	if len(bounds) != servers-1 {
		return fmt.Errorf("distribution range needs one bound fewer than servers: there are %d servers and %d bounds", servers, len(bounds))
	}
	previous := ""
	for _, bound := range bounds {
		if bound <= previous {
			return fmt.Errorf("bounds must ascend, but %q does not come after %q", bound, previous)
		}
		previous = bound
	}
	return nil
}
