package status

// Value is a piece of data that the monitors keep for their clients, and do not look into.
// Its JSON names are part of the store's format.
type Value struct {
	// Version rises with every write. It is 0 for a value that was never written.
	Version uint64 `json:"version"`
	// Rank is the writer's measure of progress. When clusters are founded again or merge,
	// the copy with the higher rank is kept, and then the one with the higher version.
	Rank uint64 `json:"rank"`
	Data []byte `json:"data,omitempty"`
}

// Outranks reports whether v is the copy to keep.
func (v Value) Outranks(other Value) bool {
	if v.Rank != other.Rank {
		return v.Rank > other.Rank
	}
	return v.Version > other.Version
}
