package failover

import (
	"slices"

	"github.com/picket-ha/picket/internal/status"
)

// Addr is where a node or a monitor listens.
type Addr = status.Addr

// Bounds on what a record keeps.
const (
	maxEras    = 32
	maxHistory = 16
	maxMembers = 256
)

// Record is what the monitors agree on about one group. It is never changed in place.
// Its JSON names are part of the store's format.
type Record struct {
	// Revision counts the changes applied.
	Revision uint64 `json:"revision"`
	// Epoch rises with each operation, and ends the appointment of the previous driver.
	Epoch uint64 `json:"epoch"`

	Master Addr `json:"master,omitzero"`
	// MasterEpoch is the epoch in which Master took that role.
	MasterEpoch uint64 `json:"master_epoch"`
	// MasterRunID names the process that holds the master's data. Empty means the next one seen.
	MasterRunID string `json:"master_run_id,omitempty"`

	// Chain lists the group's replication ids, oldest first.
	Chain Chain `json:"chain,omitempty"`
	// Floor is the id that the last finished failover began. Data from before it is outdated.
	Floor string `json:"floor,omitempty"`

	Pause *Pause `json:"pause,omitempty"`
	// Drained lists the hosts that the master is kept off.
	Drained []string `json:"drained,omitempty"`

	Members  []Member           `json:"members,omitempty"`
	Watchers []string           `json:"watchers,omitempty"`
	Op       *Op                `json:"op,omitempty"`
	History  []status.Operation `json:"history,omitempty"`
}

// Member is one node of the group, the master included.
type Member struct {
	Addr Addr `json:"addr"`
	// IP is what the host last resolved to, for a monitor that starts while it does not.
	IP  string `json:"ip,omitempty"`
	AOF bool   `json:"aof,omitempty"`
	// Barred is set for priority 0.
	Barred bool `json:"barred,omitempty"`
	// Writable is set under replica-read-only no, which a node shows only while it is a replica.
	Writable bool `json:"writable,omitempty"`
	// Indirect is set for a node that has only been seen following another replica.
	Indirect bool `json:"indirect,omitempty"`
	// Led is set for a node that was the master or was chosen to be, and has not followed since.
	// If it acts as a master, that is Picket's doing and not a person's.
	Led bool `json:"led,omitempty"`
	// WasMaster stays set once it has been replaced: its config may never be rewritten.
	WasMaster bool `json:"was_master,omitempty"`
	// Synced is the run id of the process that was last seen level with the master.
	Synced string `json:"synced,omitempty"`
	// Missed is a point in history that the node is known to lack.
	Missed Point `json:"missed,omitzero"`
	// Admitted is the run id of a stranger that an operator let in.
	Admitted string `json:"admitted,omitempty"`
}

// Kinds of operation.
const (
	KindFailover   = "failover"   // the master is presumed lost
	KindSwitchover = "switchover" // the master is well, and nothing may be lost
)

// Outcomes of an operation.
const (
	OutcomePromoted   = "promoted"
	OutcomeKept       = "kept"
	OutcomeUndone     = "undone"
	OutcomeRefused    = "refused"
	OutcomeAdopted    = "adopted"
	OutcomeSuperseded = "superseded"
)

// causeRequested stands where a verdict would, when an operator asked.
const causeRequested = "requested"

// Op is the operation in flight.
type Op struct {
	status.Operation
	// Target is the node that an operator asked for.
	Target Addr `json:"target,omitzero"`
	Force  bool `json:"force,omitempty"`
	// Unsettled means that an earlier driver may already have promoted a node.
	Unsettled bool `json:"unsettled,omitempty"`
}

// Exists tells a record from the epoch that a removed group leaves behind.
func (r *Record) Exists() bool { return r != nil && !r.Master.IsZero() }

// deciding reports whether an operation has begun and not yet announced a master.
func (r *Record) deciding() bool { return r.Op != nil && r.Op.Promoted.IsZero() }

// repointing reports whether an operation has announced its master and not yet ended.
func (r *Record) repointing() bool { return r.Op != nil && !r.Op.Promoted.IsZero() }

func (r *Record) newerThan(other *Record) bool {
	if r.MasterEpoch != other.MasterEpoch {
		return r.MasterEpoch > other.MasterEpoch
	}
	return r.Epoch > other.Epoch
}

// lastOperation is the latest that has ended; zero if none has.
func (r *Record) lastOperation() status.Operation {
	if len(r.History) == 0 {
		return status.Operation{}
	}
	return r.History[len(r.History)-1]
}

// refused reports whether a failover has been refused in this epoch.
func (r *Record) refused() bool {
	last := r.lastOperation()
	return last.Outcome == OutcomeRefused && last.Epoch == r.Epoch
}

func (r *Record) member(addr Addr) *Member {
	for i := range r.Members {
		if r.Members[i].Addr == addr {
			return &r.Members[i]
		}
	}
	return nil
}

func (r *Record) clone() *Record {
	c := *r
	c.Members = slices.Clone(r.Members)
	if r.Op != nil {
		op := *r.Op
		c.Op = &op
	}
	return &c
}

// The methods below change a clone.

func (r *Record) enrol(addr Addr) *Member {
	if r.member(addr) == nil {
		r.Members = append(r.Members, Member{Addr: addr})
	}
	return r.member(addr)
}

func (r *Record) setMaster(addr Addr, runID string) {
	if addr != r.Master {
		old := r.enrol(r.Master)
		old.Led, old.WasMaster = true, true
		r.Master, r.MasterEpoch = addr, r.Epoch
	}
	r.MasterRunID, r.Chain = runID, r.Chain.announced()
	master := r.enrol(addr)
	master.Synced, master.Missed, master.Indirect = runID, Point{}, false
}

// leaveBehind notes that these nodes lack the newest era.
func (r *Record) leaveBehind(nodes []Addr) {
	for _, addr := range nodes {
		if m := r.member(addr); m != nil && addr != r.Master && m.Missed.ID == "" {
			m.Missed = Point{ID: r.Chain.newest()}
		}
	}
}

func (r *Record) remember(operation status.Operation) {
	r.History = append(slices.Clone(r.History[max(0, len(r.History)-maxHistory+1):]), operation)
}

func (r *Record) supersede() {
	if r.Op == nil {
		return
	}
	if r.Op.Outcome == "" {
		r.Op.Outcome = OutcomeSuperseded
	}
	r.remember(r.Op.Operation)
	r.Op = nil
}
