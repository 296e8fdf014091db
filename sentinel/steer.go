package sentinel

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/drive"
)

// The calls in this file act on a group or on the cluster.

// commandTimeout bounds a command's wait for the cluster or for DNS.
const commandTimeout = 5 * time.Second

func (b backend) Shutdown() { b.stop() }

func (b backend) Failover(ctx context.Context, name string, request api.FailoverRequest) error {
	g, watched := b.group(name)
	if !watched {
		return api.ErrNoSuchGroup
	}
	return asReply(g.Request(ctx, request.To, request.Force))
}

// asReply gives the refusal of a failover the form of Sentinel's.
func asReply(err error) error {
	switch {
	case errors.Is(err, failover.ErrInProgress):
		return api.ErrInProgress
	case errors.Is(err, failover.ErrNoMajority):
		return api.ErrNoQuorum
	case errors.Is(err, failover.ErrNoCandidate):
		return fmt.Errorf("%w%s", api.ErrNoGoodReplica, strings.TrimPrefix(err.Error(), failover.ErrNoCandidate.Error()))
	}
	return err
}

func (b backend) AskVote(master status.Addr, epoch uint64, candidate string) api.VoteReply {
	for _, g := range b.groups.Load().sorted {
		var ballot failover.Ballot
		found := false
		g.Update(func(s *failover.Supervisor) { ballot, found = s.Vote(master, epoch, candidate) })
		if !found {
			continue
		}
		// A vote that a restart could forget might be given twice.
		if ballot.Leader != "" && b.save() != nil {
			ballot.Leader, ballot.Epoch = "", 0
		}
		return api.VoteReply(ballot)
	}
	return api.VoteReply{}
}

func (b backend) SimulateFailure(afterElection, afterPromotion bool) {
	var channels []string
	if afterElection {
		channels = append(channels, "+elected-leader")
	}
	if afterPromotion {
		channels = append(channels, "+promoted-slave")
	}
	b.crashOn.Store(&channels)
}

// change commits what decide returns.
func (m *monitor) change(ctx context.Context, g *drive.Group, decide func(*failover.Supervisor) ([]failover.Change, error)) (err error) {
	var changes []failover.Change
	g.Update(func(s *failover.Supervisor) { changes, err = decide(s) })
	if len(changes) > 0 && !m.view.Load().Majority {
		return api.ErrNoQuorum
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	for _, change := range changes {
		err = errors.Join(err, m.propose(ctx, change))
	}
	return err
}

func (b backend) Reset(name string) error {
	g, watched := b.group(name)
	if !watched {
		return api.ErrNoSuchGroup
	}
	// A reset succeeds in a minority too. The dead nodes then stay on the record.
	_ = b.change(context.Background(), g, func(s *failover.Supervisor) ([]failover.Change, error) { return s.Reset(), nil })
	return nil
}

func (b backend) Adopt(ctx context.Context, name string, node status.Addr) error {
	g, watched := b.group(name)
	if !watched {
		return api.ErrNoSuchGroup
	}
	return b.change(ctx, g, func(s *failover.Supervisor) ([]failover.Change, error) { return s.Admit(node) })
}

func (b backend) Forget(ctx context.Context, what string) error {
	addr, notAddr := status.ParseAddr(what)
	for id, peer := range b.quorum.View().Peers {
		if id == what || notAddr == nil && peer.Addr == addr.String() {
			bounded, cancel := context.WithTimeout(ctx, commandTimeout)
			err := b.quorum.Forget(bounded, id)
			if cancel(); err != nil {
				return err
			}
		}
	}
	if what == b.id || notAddr == nil && addr == b.ownAddr() {
		return fmt.Errorf("monitor %s is alive", what)
	}
	var failures []error
	for _, g := range b.groups.Load().sorted {
		failures = append(failures, b.change(ctx, g, func(s *failover.Supervisor) ([]failover.Change, error) {
			s.ForgetPeers(func(id string, at status.Addr) bool { return id == what || at == addr })
			return s.Forget(addr)
		}))
	}
	return errors.Join(failures...)
}

func (b backend) Recover(ctx context.Context, confirmed bool) (string, error) {
	return b.quorum.Recover(ctx, confirmed)
}
