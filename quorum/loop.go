package quorum

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"

	"github.com/picket-ha/picket/internal/beat"
	"github.com/picket-ha/picket/quorum/seat"
)

const (
	// idlePass is the longest time between passes. Events and deadlines bring one sooner.
	idlePass = 250 * time.Millisecond
	// A gap this long between passes means that the process stalled and may have missed commits.
	stallGap   = 2 * time.Second
	maxYielded = 8
	// commitTime outlasts an election on fast disks.
	commitTime = 2 * time.Second
)

func (c *Cluster) loop() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.wake:
		case <-timer.C:
		}
		timer.Reset(time.Until(c.pass()))
	}
}

// pass looks at everything once, starts what is due, and returns when to look again.
func (c *Cluster) pass() time.Time {
	// Taken before the facts are, so that no step rests on what another has since changed.
	idle := c.stepping.TryLock()
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.observe()
	c.tendPeers(f)
	if running := c.running.Load(); running != nil {
		running.Pace(c.diskTime())
		if c.election.due(f, c.diskTime()) {
			c.opts.Log.Info("calling an election", zap.Uint64("term", f.raft.Term+1))
			running.Campaign(f.raft.Term)
		}
		c.catchUp(f, running)
		running.Poke()
	}
	if !idle {
		return f.next
	}
	next := f.decide()
	if next.action == stay {
		c.stepping.Unlock()
		return f.next
	}
	c.wg.Go(func() {
		defer c.wake.Ring()
		defer c.stepping.Unlock()
		c.take(next)
	})
	return f.next
}

// diskTime is how long an election, or a commit that queues behind others, may wait for disks like this one.
func (c *Cluster) diskTime() time.Duration {
	if c.disk == nil {
		return 0
	}
	took, _ := c.disk.Pace()
	return writesInElection * took
}

// Patience is how long a commit may take in a cluster that works, with an election on the way.
func (c *Cluster) Patience() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return commitTime + 2*c.diskTime()
}

// refresh brings the view and the shared status up to date.
func (c *Cluster) refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.observe()
}

// observe gathers the facts, and publishes the status and view that follow from them.
func (c *Cluster) observe() *facts {
	f := c.gather()
	if f.losesMerge() {
		c.yield(c.cluster)
	}
	f.self.Yielded = c.yielded
	f.self.Majority = f.self.Running && !f.yielding() && count(f.raft.Voters, f.present) >= f.needed()
	if f.self.Majority || c.View().Majority {
		c.majorityAt = f.now
	}
	if !f.self.Majority || f.now.Sub(c.refreshedAt) > stallGap {
		c.fallBehind()
	}
	c.refreshedAt = f.now
	f.self.Current = c.current
	if f.self.Running && f.orphaned() {
		f.self.Orphan, f.self.LastIndex = true, f.raft.LastIndex
	}
	unsettled := f.anyUnknown() || f.self.Cluster != ""
	if unsettled || c.unsettled {
		c.unsettledAt = f.now
	}
	c.unsettled = unsettled

	routes := make(map[string]string, len(f.holders))
	for seat, h := range f.holders {
		routes[seat] = h.ID
	}
	for id, s := range f.live {
		if f.fellow(s) {
			routes[s.Seat] = id
		}
	}
	c.routes.Store(&routes)
	c.mesh.SetStatus(f.self)
	c.remember(f)
	c.show(f.view())
	return f
}

// yield tells every member of a cluster that this monitor meets to leave it.
func (c *Cluster) yield(cluster string) {
	c.yielded = append(slices.Clone(c.yielded[max(len(c.yielded)-maxYielded+1, 0):]), cluster)
}

func (c *Cluster) gather() *facts {
	f := &facts{
		memory: &c.memory, id: c.opts.ID, now: time.Now(), tuning: &c.tuning,
		peers: c.mesh.Peers(), live: map[string]status{}, peerStake: c.peerStake, member: c.gossip.Member,
	}
	f.next = beat.Next(f.now, idlePass)
	f.self = status{
		Formats: c.tuning.formats, Format: c.tuning.formats.Min, Cluster: c.cluster, Seat: c.seat,
		Founding: !c.founding.IsZero(), Stuck: c.stuck, Peers: map[string]string{},
	}
	for id, p := range f.peers {
		if p.State == Alive {
			f.live[id], f.self.Peers[id] = p.Status, p.Addr
		}
	}
	if running := c.running.Load(); running != nil {
		f.raft, f.failure = running.State(), c.disk.Failure()
		f.self.Running, f.self.Role, f.self.Term = f.failure == nil, f.raft.Role, f.raft.Term
		f.self.Seated = slices.Contains(f.raft.Voters, c.seat)
		f.self.Format = c.disk.Identity().Format
		_, f.self.Slow = c.disk.Pace()
	}
	f.findHolders(c.book.Seats)
	f.self.Seats = f.holders
	return f
}

func (c *Cluster) show(view View) {
	if view.Leader != "" {
		c.expireRenewals()
	}
	old := c.View()
	if reflect.DeepEqual(view, old) {
		return
	}
	if view.Leader != old.Leader && view.Leader != "" {
		c.opts.Log.Info("the cluster has a leader", zap.String("cluster", view.Cluster), zap.String("leader", view.Leader))
	}
	c.view.Store(&view)
	c.views = append(c.views, view)
	c.unseen.Ring()
}

func (c *Cluster) fallBehind() {
	c.current = false
	if c.syncing != nil {
		c.syncing()
		c.syncing = nil
	}
}

// catchUp makes this monitor current, by committing an empty entry and applying it.
func (c *Cluster) catchUp(f *facts, running *seat.Seat) {
	if _, admitted := f.holders[c.seat]; c.current || c.syncing != nil || !f.self.Majority || !admitted {
		return
	}
	ctx, cancel := context.WithCancel(c.ctx)
	c.syncing = cancel
	c.wg.Go(func() {
		defer cancel()
		err := running.Sync(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		if ctx.Err() == nil {
			c.current, c.syncing = err == nil, nil
			c.wake.Ring()
		}
	})
}

// leads reports whether this monitor is the leader of a working cluster.
func (f *facts) leads() bool { return f.self.Majority && f.self.Role == raft.Leader }
