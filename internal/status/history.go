package status

import "time"

// Operation is a failover, a switchover or a refusal of one, with its evidence.
// These types are also stored in the Raft record: their JSON names are part of its format.
type Operation struct {
	Epoch  uint64 `json:"epoch"`
	Kind   string `json:"kind"` // "failover" or "switchover"
	Driver string `json:"driver"`
	Cause  string `json:"cause"`
	From   Addr   `json:"from"`
	To     Addr   `json:"to,omitzero"`
	// Outcome is "promoted", "kept", "undone", "refused", "adopted" or "superseded"; empty while it runs.
	Outcome    string      `json:"outcome,omitempty"`
	Reason     string      `json:"reason,omitempty"`
	Votes      []Vote      `json:"votes,omitempty"`
	Candidates []Candidate `json:"candidates,omitempty"`

	// The timeline, on the driver's clock. A step that was not reached is zero.
	Down     time.Time `json:"down,omitzero"`
	Agreed   time.Time `json:"agreed,omitzero"`
	Chosen   time.Time `json:"chosen,omitzero"`
	Promoted time.Time `json:"promoted,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
}

// Began is the first moment of the timeline. The others may have agreed before the driver saw anything.
func (op Operation) Began() time.Time {
	if op.Down.IsZero() || !op.Agreed.IsZero() && op.Agreed.Before(op.Down) {
		return op.Agreed
	}
	return op.Down
}

// Vote is one monitor's verdict on a master.
type Vote struct {
	Monitor string `json:"monitor"`
	Verdict string `json:"verdict"`
}

// Candidate is a node's position when a master was chosen, and why it won or lost.
type Candidate struct {
	Node     Addr   `json:"node"`
	ReplID   string `json:"repl_id,omitempty"`
	Offset   int64  `json:"offset"`
	Priority int    `json:"priority"`
	Reason   string `json:"reason"`
	// Source marks the node whose data the new master has: that master, or one that passed it on.
	Source bool `json:"source,omitempty"`
}
