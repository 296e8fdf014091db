// Package seat runs one Raft identity: a hashicorp/raft instance on a store,
// talking to the other seats over the links.
package seat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/quorum/link"
	"github.com/picket-ha/picket/quorum/store"
)

// ErrStopped means that the seat was given up or shut down.
var ErrStopped = errors.New("this monitor left its seat")

const (
	// Raft's own timeouts are only a fallback, as the owner calls Campaign when the links show
	// that the leader is lost. So they can be long, which rides out busy hosts, and Pace
	// lengthens them on a slow disk. Nothing rests on the leader's lease.
	raftTimeout = 5 * time.Second
	// reminderEvery is how often an idle leader repeats the commit index. A new link is told at once.
	reminderEvery = 2 * time.Second
	// inboxTimeout bounds the wait for Raft to take a request that its sender will repeat.
	inboxTimeout = time.Second
	// cachedEntries spares a burst of commits the decoding of what has just been written.
	cachedEntries = 256
)

// Machine is the replicated state.
type Machine interface {
	// Apply runs a committed command. The state that results must depend on nothing but the state
	// before and the command. Apply and Restore may tell the rest of the process of the new state,
	// if they wait for no I/O and no commit. They must do nothing that cannot be repeated: a
	// command may come twice, and the whole log comes again at each start.
	Apply(command []byte) (result []byte)
	Snapshot() []byte
	// Restore replaces the state. Restore(nil) empties it.
	Restore(snapshot []byte) error
}

// Network reaches the other seats' Answer and Receive.
type Network interface {
	Call(ctx context.Context, seat string, body []byte) ([]byte, error)
	Send(seat string, body []byte) error
}

// Options configures a Seat.
type Options struct {
	Store   *store.Store
	Machine Machine
	Network Network
	Log     hclog.Logger
	// Founders, if set, are the first voters of a new cluster.
	Founders []string
	// SnapshotAfter is the number of entries between snapshots, checked every SnapshotCheck.
	SnapshotAfter uint64
	SnapshotCheck time.Duration
	// OnChange reports that State may have changed. It must not block.
	OnChange func()
}

// Seat is a running Raft identity.
type Seat struct {
	opts     Options
	identity store.Identity
	raft     *raft.Raft
	started  chan struct{} // closed once raft is set
	ctx      context.Context
	cancel   context.CancelFunc
	wg       sync.WaitGroup
	inbox    chan raft.RPC
	// poked fires when a peer may have become reachable or the leader may have changed.
	poked link.Signal
	// links counts new links, each of which may have lost a forwarded proposal.
	links atomic.Uint64
	// nextSync holds the callers of Sync for whom no entry has left yet.
	nextSync   link.Signal
	syncWanted link.Bell

	mu        sync.Mutex
	waiting   map[ticket]chan []byte
	followers map[raft.ServerID]*follower
}

// Start runs the seat whose log is in opts.Store. The caller closes the store after Stop.
func Start(opts Options) (*Seat, error) {
	s := &Seat{
		opts: opts, identity: opts.Store.Identity(), started: make(chan struct{}), inbox: make(chan raft.RPC),
		waiting: map[ticket]chan []byte{}, followers: map[raft.ServerID]*follower{}, syncWanted: link.NewBell(),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	err := opts.Store.Run(s.startRaft)
	close(s.started)
	if err != nil {
		s.Stop()
		return nil, err
	}
	s.raft.RegisterObserver(raft.NewObserver(nil, false, func(*raft.Observation) bool {
		opts.OnChange()
		return false
	}))
	s.spawn(s.keepSyncing)
	return s, nil
}

func (s *Seat) startRaft() error {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(s.identity.Seat)
	config.Logger = s.opts.Log
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = raftTimeout, raftTimeout, raftTimeout
	config.CommitTimeout = reminderEvery // followers hear of commits from announceCommit
	config.MaxAppendEntries = 512
	config.ShutdownOnRemove = false
	config.NoLegacyTelemetry = true
	config.SnapshotThreshold, config.TrailingLogs = s.opts.SnapshotAfter, s.opts.SnapshotAfter/2
	config.SnapshotInterval = s.opts.SnapshotCheck

	disk := s.opts.Store
	if len(s.opts.Founders) > 0 {
		var first raft.Configuration
		for _, seat := range s.opts.Founders {
			first.Servers = append(first.Servers, raft.Server{ID: raft.ServerID(seat), Address: raft.ServerAddress(seat)})
		}
		if err := raft.BootstrapCluster(config, disk, disk, disk.Snapshots, transport{s}, first); err != nil {
			return err
		}
	}
	if err := s.checkNoGap(); err != nil {
		return err
	}
	log, err := raft.NewLogCache(cachedEntries, disk)
	if err != nil {
		return err
	}
	s.raft, err = raft.NewRaft(config, machine{s}, log, disk, disk.Snapshots, transport{s})
	return err
}

// checkNoGap finds a lost snapshot, on which Raft would panic.
func (s *Seat) checkNoGap() error {
	snapshots, err := s.opts.Store.Snapshots.List()
	if err != nil {
		return err
	}
	var covered uint64
	if len(snapshots) > 0 {
		covered = snapshots[0].Index
	}
	first, err := s.opts.Store.FirstIndex()
	if err == nil && first > covered+1 {
		err = fmt.Errorf("entries %d to %d are in neither the log nor a snapshot", covered+1, first-1)
	}
	return err
}

// Stop shuts Raft down. The Machine is not called afterwards.
func (s *Seat) Stop() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	if s.raft != nil {
		_ = s.raft.Shutdown().Error() // always nil
	}
	s.wg.Wait()
}

// spawn runs job in a goroutine that Stop waits for.
func (s *Seat) spawn(job func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		s.wg.Go(job)
	}
}

// State is a snapshot of Raft's state. Leader, Voters and Learners are seats.
type State struct {
	Role      raft.RaftState
	Term      uint64
	LastIndex uint64
	Leader    string
	Voters    []string
	Learners  []string
}

// State never waits for the disk.
func (s *Seat) State() State {
	// The term is read before the role, so a follower's role is never paired
	// with a term that it has since won.
	state := State{Term: s.raft.CurrentTerm(), LastIndex: s.raft.LastIndex()}
	state.Role = s.raft.State()
	_, leader := s.raft.LeaderWithID()
	state.Leader = string(leader)
	for _, server := range s.raft.GetConfiguration().Configuration().Servers {
		if server.Suffrage == raft.Voter {
			state.Voters = append(state.Voters, string(server.ID))
		} else {
			state.Learners = append(state.Learners, string(server.ID))
		}
	}
	slices.Sort(state.Voters)
	return state
}

// Pace keeps Raft from giving up on an election, or on a leader, that only waits for the disk.
func (s *Seat) Pace(election time.Duration) {
	config := s.raft.ReloadableConfig()
	if timeout := raftTimeout + election.Truncate(time.Second); timeout != config.ElectionTimeout {
		config.HeartbeatTimeout, config.ElectionTimeout = timeout, timeout
		_ = s.raft.ReloadConfig(config) // it refuses only a timeout below the lease
	}
}

// Poke retries whatever waits for a peer or a leader.
func (s *Seat) Poke() { s.poked.Fire() }

// Relinked reports a new link, so that what the old one may have lost is sent again.
func (s *Seat) Relinked() {
	s.links.Add(1)
	s.mu.Lock()
	for _, f := range s.followers {
		f.told = 0
	}
	s.mu.Unlock()
	s.Poke()
	s.announceCommit()
}

// Campaign starts an election now, unless the term has moved on from the given
// one. Raft's term, vote and log rules all still apply, so a needless call costs
// an election and never safety.
func (s *Seat) Campaign(term uint64) {
	s.spawn(func() {
		if s.raft.CurrentTerm() != term || s.raft.State() == raft.Leader {
			return
		}
		ctx, cancel := context.WithTimeout(s.ctx, inboxTimeout)
		defer cancel()
		self := []byte(s.identity.Seat)
		header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: self, Addr: self}
		if s.raft.State() == raft.Candidate {
			// A candidate ignores TimeoutNow. A request from a later term makes it a
			// follower, and wins no vote, as it shows an empty log.
			request := &raft.RequestVoteRequest{RPCHeader: header, Term: term + 1, LeadershipTransfer: true}
			if _, err := s.submit(ctx, request, nil); err != nil {
				return
			}
		}
		_, _ = s.submit(ctx, &raft.TimeoutNowRequest{RPCHeader: header}, nil) // the caller tries again
	})
}

// Change is a change to the set of seats.
type Change int

// The changes that a leader can make.
const (
	Admit   Change = iota // as a learner, with no vote
	Promote               // to a voter
	Remove
)

func (c Change) String() string { return [...]string{"admit", "promote", "remove"}[c] }

// Reseat asks Raft for a change, and returns once it has committed or been dropped: State tells which.
func (s *Seat) Reseat(ctx context.Context, change Change, seat string) error {
	id, addr := raft.ServerID(seat), raft.ServerAddress(seat)
	switch change {
	case Admit:
		s.raft.AddNonvoter(id, addr, 0, inboxTimeout)
	case Promote:
		s.raft.AddVoter(id, addr, 0, inboxTimeout)
	case Remove:
		s.raft.RemoveServer(id, 0, inboxTimeout)
	}
	return s.Sync(ctx)
}
