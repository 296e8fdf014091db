package quorum

// Position returns Raft's term and the last index of its log; zeros while Raft is not running.
func (c *Cluster) Position() (term, lastIndex uint64) {
	running := c.running.Load()
	if running == nil {
		return 0, 0
	}
	state := running.State()
	return state.Term, state.LastIndex
}
