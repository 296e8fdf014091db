package quorum

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"go.uber.org/zap"
	"go.uber.org/zap/zapio"

	"github.com/picket-ha/picket/quorum/seat"
	"github.com/picket-ha/picket/quorum/store"
)

const (
	retryStoreAfter = time.Second
	reportDamageFor = 10 * time.Minute
)

// take carries out a step. The caller holds c.stepping, as for all of this file.
func (c *Cluster) take(s step) {
	switch s.action {
	case suspend:
		failure := c.disk.Failure()
		_ = c.stopRaft() // the failure says more
		c.storeFailed(failure)
	case resume:
		_ = c.resume() // reported as trouble
	case gather:
		c.update(func() { c.cluster, c.seat, c.founding = newClusterID(), c.newSeatID(), time.Now() })
	case found:
		c.opts.Log.Info("founding a cluster", zap.String("cluster", c.cluster), zap.Int("seats", len(s.seats)))
		_ = c.sit(store.Identity{Format: c.tuning.formats.Min, Cluster: c.cluster, Seat: c.seat}, s.seats)
	case apply:
		c.opts.Log.Info("applying for a seat", zap.String("cluster", s.cluster))
		// Said first, so that a founder waits for a store that is slow to make.
		c.update(func() { c.cluster, c.seat = s.cluster, c.newSeatID() })
		_ = c.sit(store.Identity{Format: s.format, Cluster: c.cluster, Seat: c.seat}, nil)
	case leave:
		c.leave(s.reason)
	case reseat, advance:
		if err := c.lead(c.ctx, s); err != nil {
			c.opts.Log.Info("a change to the cluster did not commit in time", zap.Error(err))
		}
	}
}

// newClusterID sorts by age.
func newClusterID() string { return fmt.Sprintf("%012x-%s", time.Now().UnixMilli(), rand.Text()[:8]) }

func (c *Cluster) newSeatID() string { return c.opts.ID + "/" + rand.Text()[:12] }

// update changes what the loop remembers, and shows the result at once.
func (c *Cluster) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.observe()
}

// lead gives up in time, as no other step can be taken while it waits for a majority.
func (c *Cluster) lead(ctx context.Context, s step) error {
	ctx, cancel := context.WithTimeout(ctx, c.Patience())
	defer cancel()
	running := c.running.Load()
	if s.action == advance {
		c.opts.Log.Info("every seat supports a later format", zap.Int("format", s.format))
		return running.Advance(ctx, s.format)
	}
	for _, ch := range s.changes {
		c.opts.Log.Info("changing the seats", zap.Stringer("change", ch.Change), zap.String("seat", ch.seat), zap.String("reason", s.reason))
		if err := running.Reseat(ctx, ch.Change, ch.seat); err != nil {
			return err
		}
		if state := running.State(); state.Role != raft.Leader || slices.Contains(state.Voters, ch.seat) != (ch.Change == seat.Promote) {
			return errors.New("the leader changed")
		}
	}
	return nil
}

func (c *Cluster) raftLog() hclog.Logger {
	if !c.opts.Log.Core().Enabled(zap.DebugLevel) {
		return hclog.NewNullLogger()
	}
	output := &zapio.Writer{Log: c.opts.Log.Named("raft"), Level: zap.DebugLevel}
	return hclog.New(&hclog.LoggerOptions{Output: output, Level: hclog.Info, DisableTime: true})
}

func (c *Cluster) storeOptions() store.Options {
	return store.Options{
		Dir: c.opts.Dir, Formats: c.tuning.formats, Log: c.raftLog(),
		BeforeWrite: c.tuning.beforeWrite, OnFailure: c.wake.Ring,
	}
}

// resume takes up the stored seat, if there is one.
func (c *Cluster) resume() error {
	disk, err := store.Open(c.storeOptions())
	if errors.Is(err, fs.ErrNotExist) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cluster, c.seat, c.stuck = "", "", false
		return nil
	}
	if err == nil {
		err = c.startRaft(disk, nil)
	}
	// At the start, another version's store fails Open and is left as it is.
	if err != nil && (c.stuck || !errors.Is(err, store.ErrFormat)) {
		c.storeFailed(err)
	}
	return err
}

// sit starts a new log, as a founder or as an applicant.
func (c *Cluster) sit(identity store.Identity, founders []string) error {
	disk, err := store.Create(c.storeOptions(), identity)
	if err == nil {
		err = c.startRaft(disk, founders)
	}
	if err != nil {
		c.storeFailed(err)
	}
	return err
}

func (c *Cluster) startRaft(disk *store.Store, founders []string) error {
	running, err := seat.Start(seat.Options{
		Store: disk, Machine: c.opts.Machine, Network: network{c}, Log: c.raftLog(), Founders: founders,
		SnapshotAfter: c.tuning.snapshotAfter, SnapshotCheck: c.tuning.snapshotCheck, OnChange: c.wake.Ring,
	})
	if err != nil {
		return errors.Join(err, disk.Close())
	}
	identity := disk.Identity()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running.Store(running)
	c.disk, c.cluster, c.seat, c.election = disk, identity.Cluster, identity.Seat, election{}
	c.founding, c.majorityAt, c.stuck, c.storeTrouble = time.Time{}, time.Now(), false, ""
	return nil
}

// stopRaft shows the loss of the seat before it stops anything.
func (c *Cluster) stopRaft() error {
	c.mu.Lock()
	running, disk := c.running.Swap(nil), c.disk
	c.disk = nil
	if c.ctx.Err() == nil {
		c.observe()
	}
	c.mu.Unlock()
	if running == nil {
		return nil
	}
	running.Stop()
	return disk.Close()
}

func (c *Cluster) emptyMachine() {
	if err := c.opts.Machine.Restore(nil); err != nil {
		c.opts.Log.Error("cannot empty the replicated state", zap.Error(err))
	}
}

// leave gives up the seat for good, and makes this monitor a newcomer.
func (c *Cluster) leave(reason string) {
	if c.running.Load() != nil {
		c.opts.Log.Warn("leaving the cluster", zap.String("cluster", c.cluster), zap.String("reason", reason))
		_ = c.stopRaft() // the store is about to go
		c.emptyMachine()
	}
	if err := store.Remove(c.opts.Dir); err != nil {
		c.storeFailed(err)
	}
	c.update(func() { c.cluster, c.seat, c.founding = "", "", time.Time{} })
}

// storeFailed sets a damaged store aside. Any other keeps its seat and is tried again.
func (c *Cluster) storeFailed(cause error) {
	c.emptyMachine()
	if errors.Is(cause, store.ErrDamaged) {
		aside, err := store.SetAside(c.opts.Dir)
		if err == nil {
			c.opts.Log.Error("set a damaged store aside", zap.String("path", aside), zap.Error(cause))
			c.update(func() {
				if time.Since(c.damagedAt) < reportDamageFor {
					c.retryAt = time.Now().Add(retryStoreAfter)
				}
				c.cluster, c.seat, c.founding, c.stuck, c.damagedAt = "", "", time.Time{}, false, time.Now()
				c.damage = fmt.Sprintf("This monitor started afresh because %v. The old store is in %s.", cause, aside)
			})
			return
		}
		cause = fmt.Errorf("%w, and it cannot be moved: %w", cause, err)
	}
	trouble := fmt.Sprintf("The store in %s cannot be used: %v. This monitor has no vote until it can.", c.opts.Dir, cause)
	c.update(func() {
		if trouble != c.storeTrouble {
			c.opts.Log.Error("cannot use the store", zap.String("dir", c.opts.Dir), zap.Error(cause))
		}
		c.founding, c.stuck, c.storeTrouble, c.retryAt = time.Time{}, true, trouble, time.Now().Add(retryStoreAfter)
	})
}
