package failover

import (
	"cmp"
	"slices"
)

// Era is one replication id in a group's history.
type Era struct {
	ID string `json:"id"`
	// Parent and Start say where it forked; they are empty if Redis does not tell.
	Parent string `json:"parent,omitempty"`
	Start  int64  `json:"start,omitempty"`
	// Provisional is set from a choice until a master is announced. No client was sent to such an
	// era, so it must not outrank a node that turns up with more of its parent.
	Provisional bool `json:"provisional,omitempty"`
}

// Chain is a group's eras, oldest first.
type Chain []Era

// Point is an offset within an era.
type Point struct {
	ID     string `json:"id"`
	Offset int64  `json:"offset,omitempty"`
}

// position orders the data of nodes. Offsets compare only within an era, because hellos and
// pings move the offset of an outdated master too.
type position struct {
	era    int
	offset int64
	// provisional is how far the node has gone in provisional eras.
	provisional int64
	// beyond is how far the node has gone under an id that the chain does not hold.
	beyond int64
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.era, q.era), cmp.Compare(p.offset, q.offset), cmp.Compare(p.provisional+p.beyond, q.provisional+q.beyond))
}

func eraOf(info *Info) Era {
	if info.ReplID2 == "" {
		return Era{ID: info.ReplID}
	}
	return Era{ID: info.ReplID, Parent: info.ReplID2, Start: info.ForkOffset}
}

func (c Chain) index(id string) int {
	for i := len(c) - 1; i >= 0; i-- {
		if c[i].ID == id {
			return i
		}
	}
	return -1
}

func (c Chain) newest() string {
	if len(c) == 0 {
		return ""
	}
	return c[len(c)-1].ID
}

func (c Chain) with(era Era) Chain {
	if era.ID == "" || c.index(era.ID) >= 0 {
		return c
	}
	return append(slices.Clone(c[max(0, len(c)-maxEras+1):]), era)
}

// locate finds the newest recorded point that a node has passed.
func (c Chain) locate(info *Info) (position, bool) {
	if era := c.index(info.ReplID); era >= 0 {
		return position{era: era, offset: info.Offset}, true
	}
	if era := c.index(info.ReplID2); era >= 0 {
		return position{era: era, offset: info.ForkOffset, beyond: info.Offset - info.ForkOffset}, true
	}
	return position{}, false
}

// rewind moves a position into the era whose bytes it ends in. A replica takes its new master's id
// as soon as it links, while it may still be short of the fork and behind a node with the old id.
func (c Chain) rewind(p position) position {
	for era := c[p.era]; p.offset < era.Start || era.Provisional; era = c[p.era] {
		parent := c[:p.era].index(era.Parent)
		if parent < 0 {
			break
		}
		fork := min(p.offset, era.Start)
		p.era, p.offset, p.provisional = parent, fork, p.provisional+p.offset-fork
	}
	return p
}

// announced is the chain once clients have been sent to its newest era.
func (c Chain) announced() Chain {
	c = slices.Clone(c)
	for i := range c {
		c[i].Provisional = false
	}
	return c
}

// before reports whether a position falls short of a point.
func (c Chain) before(p position, point Point) bool {
	era := c.index(point.ID)
	return p.era < era || p.era == era && p.offset+p.beyond < point.Offset
}

// canContinue reports whether a node can follow source without a full sync.
func canContinue(node, source *Info) bool {
	if !node.keepsPosition() || source.BacklogStart == 0 || node.Offset+1 < source.BacklogStart {
		return false
	}
	return node.ReplID == source.ReplID && node.Offset <= source.Offset ||
		node.ReplID == source.ReplID2 && node.Offset <= source.ForkOffset
}
