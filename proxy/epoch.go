package proxy

import (
	"maps"
	"slices"
	"time"

	monitor "github.com/picket-ha/picket/internal/client"
)

const (
	// firstLookupTime is how long the first choice of a master waits for a majority of the monitors.
	firstLookupTime = time.Second
	// judgingTime is what the monitors get to notice that a master has restarted with less than its replicas hold.
	judgingTime     = 500 * time.Millisecond
	warningInterval = 10 * time.Second
)

// following is what the monitors have said of a backend's group.
type following struct {
	epoch uint64
	// views holds each monitor's latest answer, by its place in the config.
	views map[int]view
	// restartedAt is when the master was first seen with a new run id; zero if it has been accepted.
	restartedAt time.Duration
	warnedAt    time.Duration
}

type view struct {
	monitor.Lookup
	err     error
	askedAt time.Duration
}

// hear never follows an older epoch. Within one, only a majority moves the master, as after REMOVE and MONITOR.
func (b *backend) hear(index int, v view) {
	p := b.pool
	if b.views == nil {
		b.views = map[int]view{}
	}
	before := b.views[index]
	b.views[index] = v
	switch {
	case v.err != nil:
		if before.err == nil {
			p.log.Warnf("Cannot look up %s: %v", b.name, v.err)
		}
		if b.master == nil {
			b.cause = "no monitor has named its master: " + v.err.Error()
			b.chooseFirstMaster()
		}
	case b.master == nil:
		b.chooseFirstMaster()
	case v.Epoch > b.epoch, v.Epoch == b.epoch && (v.Master == b.master.addr || b.isMajority(v.agrees)):
		b.adopt(v)
		b.discoverMonitors(v.Peers)
	case v.Master != b.master.addr && v.agrees(before) && v.askedAt-b.warnedAt > warningInterval:
		b.warnedAt = v.askedAt
		p.log.Warnf("Ignoring %s, which names %s for %s in epoch %d; the proxy is in epoch %d",
			p.cfg.Sentinels[index], v.Master, b.name, v.Epoch, b.epoch)
	}
}

func (v view) agrees(other view) bool { return other.Epoch == v.Epoch && other.Master == v.Master }

func (b *backend) isMajority(counts func(view) bool) bool {
	count := 0
	for _, v := range b.views {
		if v.err == nil && counts(v) {
			count++
		}
	}
	return 2*count > len(b.pool.file.Sentinels)
}

func (b *backend) chooseFirstMaster() {
	p := b.pool
	everyone := len(b.views) == len(p.cfg.Sentinels)
	if !everyone && !b.isMajority(func(view) bool { return true }) && p.loop.Now-b.suspendedAt < firstLookupTime {
		return
	}
	var newest view
	for _, v := range b.views {
		if v.err == nil && (newest.Master == "" || v.Epoch > newest.Epoch) {
			newest = v
		}
	}
	if newest.Master != "" {
		b.adopt(newest)
	}
}

func (b *backend) adopt(v view) {
	newer := v.Epoch > b.epoch
	if b.epoch = v.Epoch; b.master == nil || b.master.addr != v.Master {
		b.pool.log.Infof("The master of %s is %s, in epoch %d", b.name, v.Master, v.Epoch)
		if b.master != nil {
			b.pool.switches++
		}
		b.setMaster(v.Master)
	} else if newer {
		b.probeMaster()
	}
	b.listReplicas(v.Replicas)
}

// probeMaster finds out that the master has been parked, without a client's write having to.
func (b *backend) probeMaster() {
	if n := b.master; n != nil {
		n.doubtedAt = b.pool.now()
		n.probe()
	}
}

// vouchedFor reports whether a master that has restarted may be used. It may have come back empty,
// and be about to be replaced. If no monitor answers, its replicas vouch for it by following it.
func (b *backend) vouchedFor(master survey) bool {
	p := b.pool
	if b.restartedAt == 0 {
		b.restartedAt = p.loop.Now
		p.loop.After(judgingTime, func() {
			if !b.closed {
				p.follower.add(b.name)
			}
		})
	}
	vouched, answering := false, false
	for _, v := range b.views {
		if v.err != nil {
			continue
		}
		if answering = true; v.Troubled {
			return false
		}
		vouched = vouched || v.RunID == master.runID && v.Epoch == b.epoch && v.askedAt >= b.restartedAt+judgingTime
	}
	alone := !slices.ContainsFunc(slices.Collect(maps.Values(b.nodes)), func(n *node) bool { return n.listed })
	return vouched || !answering && (master.followed || alone)
}
