package quorum

import (
	"slices"
	"time"
)

// Stake is this monitor's interest in one watched group.
type Stake struct {
	Quorum int
	// Supervisors are the group's other known supervisors, dead ones and real Sentinels included.
	Supervisors []string
	// Subject says, opaquely, which master process this monitor sees running; "" if none.
	Subject string
	// Renewed means that the group was removed and monitored again while there was no leader.
	// It counts from the call that first sets it until there is a leader again.
	Renewed bool
}

// A stake's gossip is one of these marks and its subject.
const (
	markPlain   = "-"
	markRenewed = "r"
)

// SetStake adds or replaces the stake of that name.
func (c *Cluster) SetStake(name string, s Stake) {
	s.Supervisors = slices.Compact(slices.Sorted(slices.Values(s.Supervisors)))
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.stakes) == 0 {
		c.firstStake = time.Now()
	}
	if !s.Renewed {
		delete(c.renewed, name)
	} else if !c.stakes[name].Renewed {
		c.renewed[name] = true
	}
	c.stakes[name] = s
	c.shareStake(name)
	c.wake.Ring()
}

// DropStake removes the stake of that name.
func (c *Cluster) DropStake(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.stakes, name)
	delete(c.renewed, name)
	c.gossip.Publish(stakePrefix+name, nil)
}

func (c *Cluster) shareStake(name string) {
	mark := markPlain
	if c.renewed[name] {
		mark = markRenewed
	}
	c.gossip.Publish(stakePrefix+name, []byte(mark+c.stakes[name].Subject))
}

// expireRenewals keeps a renewal from outliving the outage that it answered.
func (c *Cluster) expireRenewals() {
	for name := range c.renewed {
		delete(c.renewed, name)
		c.shareStake(name)
	}
}

// peerStake returns the Subject and Renewed of a peer's stake.
func (c *Cluster) peerStake(id, name string) (s Stake, held bool) {
	value := c.gossip.Get(id, stakePrefix+name)
	if value == "" {
		return s, false
	}
	return Stake{Renewed: value[:1] == markRenewed, Subject: value[1:]}, true
}
