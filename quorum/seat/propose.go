package seat

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/quorum/link"
	"github.com/picket-ha/picket/quorum/store"
)

// MaxCommand is the size limit of one command.
const MaxCommand = 4 << 20

// resendAfter covers a proposal that the leader dropped with no change of term or link.
const resendAfter = 2 * time.Second

const syncPatience = 100 * time.Millisecond

// An entry in the log is a purpose, a ticket and a payload. The proposer waits for
// its own machine to meet the ticket. Raft's futures are never waited on, as some
// are left unanswered at shutdown.
type ticket [12]byte

const entryHeader = 1 + len(ticket{})

const (
	entryCommand byte = iota + 1
	entrySync
	entryFormat
)

// Propose commits command and returns what this monitor's Machine made of it.
// It sends the command again whenever it may have been lost.
func (s *Seat) Propose(ctx context.Context, command []byte) ([]byte, error) {
	if len(command) > MaxCommand {
		return nil, fmt.Errorf("a command of %d bytes is over the limit of %d", len(command), MaxCommand)
	}
	return s.commit(ctx, entryCommand, command)
}

// Sync returns once the Machine has applied all that was committed before the call.
// Callers share the next entry that this seat proposes for the purpose, never one already on its way.
func (s *Seat) Sync(ctx context.Context) error {
	synced := s.nextSync.Next()
	s.syncWanted.Ring()
	select {
	case <-synced:
		return nil
	case <-s.ctx.Done():
		return ErrStopped
	case <-ctx.Done():
		return fmt.Errorf("no commit by a majority of monitors: %w", ctx.Err())
	}
}

// keepSyncing proposes one entry at a time, unless that is slow. It may have been lost, so the
// next then leaves beside it, and serves its callers too.
func (s *Seat) keepSyncing() {
	releaseEarlier, abandonEarlier := func() {}, func() {}
	for s.ctx.Err() == nil {
		select {
		case <-s.ctx.Done():
		case <-s.syncWanted:
		}
		synced := s.nextSync.Take()
		if synced == nil {
			continue
		}
		// Only the latest is sent again without end.
		time.AfterFunc(s.callTimeout(), abandonEarlier)
		ctx, cancel := context.WithCancel(s.ctx)
		abandonEarlier = cancel
		earlier := releaseEarlier
		release := sync.OnceFunc(func() { close(synced); cancel(); earlier() })
		s.spawn(func() {
			if _, err := s.commit(ctx, entrySync, nil); err == nil {
				release()
			}
		})
		select {
		case <-ctx.Done():
			releaseEarlier = func() {}
		case <-time.After(syncPatience):
			releaseEarlier = release
		}
	}
}

// Advance moves the cluster, and every seat's store, to a later format.
func (s *Seat) Advance(ctx context.Context, format int) error {
	_, err := s.commit(ctx, entryFormat, binary.BigEndian.AppendUint32(nil, uint32(format)))
	return err
}

// A route is the way that a proposal took to a leader.
type route struct {
	leader      raft.ServerID
	term, links uint64
}

func (s *Seat) commit(ctx context.Context, purpose byte, payload []byte) ([]byte, error) {
	var t ticket
	_, _ = rand.Read(t[:]) // never fails
	entry := append(append([]byte{purpose}, t[:]...), payload...)
	applied := make(chan []byte, 1)
	s.mu.Lock()
	s.waiting[t] = applied
	s.mu.Unlock()
	defer s.redeem(t)

	resend := time.NewTicker(resendAfter)
	defer resend.Stop()
	var taken route
	for ctx.Err() == nil {
		poked := s.poked.Next()
		_, leader := s.raft.LeaderWithID()
		if now := (route{leader, s.raft.CurrentTerm(), s.links.Load()}); leader != "" && now != taken && s.forward(leader, entry) {
			taken = now
		}
		select {
		case result := <-applied:
			return result, nil
		case <-poked:
		case <-resend.C:
			taken = route{}
		case <-s.ctx.Done():
			return nil, ErrStopped
		case <-ctx.Done():
		}
	}
	return nil, fmt.Errorf("no commit by a majority of monitors: %w", ctx.Err())
}

func (s *Seat) forward(leader raft.ServerID, entry []byte) bool {
	if string(leader) == s.identity.Seat {
		s.append(entry)
		return true
	}
	return s.opts.Network.Send(string(leader), s.seal(leader, envelope{Entry: entry})) == nil
}

// append offers an entry to Raft, which writes all that wait at once in one batch.
func (s *Seat) append(entry []byte) {
	s.spawn(func() { s.raft.Apply(entry, resendAfter) })
}

func (s *Seat) redeem(t ticket) chan []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	applied := s.waiting[t]
	delete(s.waiting, t)
	return applied
}

// machine is the raft.BatchingFSM around the Machine.
type machine struct{ *Seat }

func (m machine) ApplyBatch(entries []*raft.Log) []any {
	m.announceCommit()
	for _, entry := range entries {
		m.Apply(entry)
	}
	return make([]any, len(entries))
}

func (m machine) Apply(entry *raft.Log) any {
	if entry.Type != raft.LogCommand || len(entry.Data) < entryHeader {
		m.opts.OnChange()
		return nil
	}
	var result []byte
	switch payload := entry.Data[entryHeader:]; {
	case entry.Data[0] == entryCommand:
		result = m.opts.Machine.Apply(payload)
	case entry.Data[0] == entryFormat && len(payload) == 4:
		m.opts.Store.SetFormat(int(binary.BigEndian.Uint32(payload)))
		m.opts.OnChange()
	}
	if applied := m.redeem(ticket(entry.Data[1:entryHeader])); applied != nil {
		applied <- result
	}
	return nil
}

type snapshot struct {
	Format int
	State  []byte
}

func (m machine) Snapshot() (raft.FSMSnapshot, error) {
	return snapshot{m.opts.Store.Identity().Format, m.opts.Machine.Snapshot()}, nil
}

func (m machine) Restore(source io.ReadCloser) error {
	body, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	snap, err := link.Decode[snapshot](body)
	if err == nil {
		m.opts.Store.SetFormat(snap.Format)
		err = m.opts.Machine.Restore(snap.State)
	}
	if err != nil {
		m.opts.Store.Fail(fmt.Errorf("%w: its snapshot is unreadable: %w", store.ErrDamaged, err))
	}
	return err
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(link.Encode(s)); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
