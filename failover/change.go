package failover

import (
	"slices"

	"github.com/picket-ha/picket/internal/status"
)

// ChangeKind names what a commit does to a record.
type ChangeKind string

// The changes. Applying one twice is the same as applying it once.
const (
	// ChangeRegister creates a record, or replaces one with what a monitor knows of a later epoch.
	ChangeRegister ChangeKind = "register"
	ChangeWatch    ChangeKind = "watch"
	ChangeUnwatch  ChangeKind = "unwatch"
	// ChangeConfirm changes nothing. Once it is applied, the proposer's record is current.
	ChangeConfirm ChangeKind = "confirm"
	// ChangeUpdate records what was seen of the members and of the master's history.
	ChangeUpdate ChangeKind = "update"
	// ChangeAdopt accepts a master that Picket did not promote.
	ChangeAdopt  ChangeKind = "adopt"
	ChangeRefuse ChangeKind = "refuse"
	ChangeAdmit  ChangeKind = "admit"
	ChangeDrop   ChangeKind = "drop"
	// ChangePause sets the pause, or ends it.
	ChangePause   ChangeKind = "pause"
	ChangeDrain   ChangeKind = "drain"
	ChangeUndrain ChangeKind = "undrain"

	// ChangeBegin appoints a driver, and the three after it are accepted only from that driver's epoch.
	ChangeBegin   ChangeKind = "begin"
	ChangeChoose  ChangeKind = "choose"
	ChangePromote ChangeKind = "promote"
	ChangeEnd     ChangeKind = "end"
)

// Change is one entry of the Raft log. Its JSON names are part of the store's format.
type Change struct {
	Kind  ChangeKind `json:"kind"`
	Group string     `json:"group"`
	By    string     `json:"by"`
	// Epoch and Revision are those of the record that the change was decided on.
	Epoch    uint64 `json:"epoch,omitempty"`
	Revision uint64 `json:"revision,omitempty"`

	Record *Record `json:"record,omitempty"`
	// Replace lets a registration win without a later epoch: a majority was told a new address.
	Replace bool     `json:"replace,omitempty"`
	Op      *Op      `json:"op,omitempty"`
	Node    Addr     `json:"node,omitzero"`
	RunID   string   `json:"run_id,omitempty"`
	Eras    []Era    `json:"eras,omitempty"`
	Members []Member `json:"members,omitempty"`
	// Nodes are left behind by a promotion or its end, or dropped.
	Nodes []Addr `json:"nodes,omitempty"`
	Pause *Pause `json:"pause,omitempty"`
	Host  string `json:"host,omitempty"`
	// Seats are the monitors that still count as watchers.
	Seats []string `json:"seats,omitempty"`
}

// Apply returns the record after a change: the same one if the change is outdated.
func Apply(current *Record, c Change) *Record {
	var next *Record
	switch {
	case c.Kind == ChangeRegister:
		next = register(current, c)
	case current.Exists():
		next = current.clone()
		if !next.apply(c) {
			next = nil
		}
	}
	if next == nil {
		return current
	}
	if current != nil {
		next.Revision = current.Revision
	}
	next.Revision++
	return next
}

func register(current *Record, c Change) *Record {
	if !c.Record.Exists() {
		return nil
	}
	next := c.Record.clone()
	next.Op, next.Watchers = nil, []string{c.By}
	switch {
	case current == nil:
	case !current.Exists():
		// A group that was removed and added again does not go back in time.
		next.MasterEpoch = max(next.MasterEpoch, current.Epoch)
		next.Epoch = max(next.Epoch, current.Epoch)
	case c.Replace && c.Epoch == current.Epoch:
		next.Epoch = max(next.Epoch, current.Epoch) + 1
		next.MasterEpoch, next.Watchers = next.Epoch, including(current.Watchers, c.By)
	case !c.Replace && next.newerThan(current):
		next.Epoch = max(next.Epoch, current.Epoch+1)
		next.Watchers = including(current.Watchers, c.By)
	default:
		return nil
	}
	return next
}

func including(set []string, item string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(set), item))))
}

func without(set []string, item string) []string {
	return slices.DeleteFunc(slices.Clone(set), func(other string) bool { return other == item })
}

func (r *Record) apply(c Change) bool {
	switch c.Kind {
	case ChangeWatch:
		r.Watchers = including(seated(r.Watchers, c.Seats), c.By)
		return true
	case ChangeUnwatch:
		r.Watchers = without(seated(r.Watchers, c.Seats), c.By)
		if len(r.Watchers) == 0 {
			*r = Record{Epoch: r.Epoch + 1}
		}
		return true
	case ChangePause:
		r.Pause = c.Pause
		return true
	case ChangeDrain:
		r.Drained = including(r.Drained, c.Host)
		return true
	case ChangeUndrain:
		r.Drained = without(r.Drained, c.Host)
		return true
	case ChangeAdmit:
		r.enrol(c.Node).Admitted = c.RunID
		return true
	case ChangeDrop:
		return !r.deciding() && r.maintain(c)
	case ChangeUpdate, ChangeRefuse:
		return c.Revision == r.Revision && !r.deciding() && r.maintain(c)
	case ChangeBegin, ChangeAdopt:
		return c.Epoch == r.Epoch && c.Revision == r.Revision && c.Op != nil && r.begin(c)
	case ChangeChoose, ChangePromote, ChangeEnd:
		return c.Epoch == r.Epoch && r.Op != nil && c.Op != nil && r.progress(c)
	default:
		return false
	}
}

func seated(watchers, seats []string) []string {
	return slices.DeleteFunc(slices.Clone(watchers), func(id string) bool { return !slices.Contains(seats, id) })
}

func (r *Record) maintain(c Change) bool {
	switch {
	case c.Kind == ChangeUpdate:
		r.Members, r.MasterRunID = c.Members, c.RunID
		r.extend(c.Eras)
	case c.Kind == ChangeDrop:
		r.Members = slices.DeleteFunc(r.Members, func(m Member) bool {
			return m.Addr != r.Master && slices.Contains(c.Nodes, m.Addr)
		})
	case c.Op != nil:
		r.remember(c.Op.Operation)
	}
	return true
}

func (r *Record) extend(eras []Era) {
	for _, era := range eras {
		r.Chain = r.Chain.with(era)
	}
}

func (r *Record) begin(c Change) bool {
	if c.Op.Epoch <= r.Epoch {
		return false
	}
	r.supersede()
	r.Epoch = c.Op.Epoch
	r.extend(c.Eras)
	for _, m := range c.Members {
		r.enrol(m.Addr)
	}
	if c.Kind == ChangeAdopt {
		if c.Node != r.Master {
			r.Floor = r.Chain.newest()
		}
		r.setMaster(c.Node, c.RunID)
		r.remember(c.Op.Operation)
		return true
	}
	op := *c.Op
	r.Op = &op
	return true
}

func (r *Record) progress(c Change) bool {
	switch {
	case c.Kind == ChangeChoose && r.deciding():
		r.enrol(c.Node).Led = true
	case c.Kind == ChangePromote && r.deciding() && r.Op.To == c.Node:
		r.setMaster(c.Node, c.RunID)
	case c.Kind == ChangeEnd && r.deciding() == c.Op.Promoted.IsZero():
	default:
		return false
	}
	r.Op.Operation = c.Op.Operation
	r.extend(c.Eras)
	r.leaveBehind(c.Nodes)
	if c.Kind == ChangeEnd {
		if r.Op.Outcome == OutcomePromoted {
			r.Floor = r.Chain.newest()
		}
		r.remember(r.Op.Operation)
		r.Op = nil
	}
	return true
}

// evidence wraps a history entry for a change.
func evidence(operation status.Operation) *Op { return &Op{Operation: operation} }
