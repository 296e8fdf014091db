package seat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/quorum/link"
)

// maxBatch keeps one AppendEntries within a frame.
const maxBatch = link.MaxBody / 4

func (s *Seat) callTimeout() time.Duration {
	<-s.started
	return 2 * s.raft.ReloadableConfig().ElectionTimeout
}

// An envelope holds one request for one seat of one cluster. A monitor that has
// since taken another seat must not answer in the old one's name.
type envelope struct {
	Cluster string
	Seat    raft.ServerID

	Append   *raft.AppendEntriesRequest   `codec:",omitempty"`
	Vote     *raft.RequestVoteRequest     `codec:",omitempty"`
	PreVote  *raft.RequestPreVoteRequest  `codec:",omitempty"`
	Install  *raft.InstallSnapshotRequest `codec:",omitempty"`
	Snapshot []byte                       `codec:",omitempty"`
	Entry    []byte                       `codec:",omitempty"` // a forwarded proposal
}

func (s *Seat) seal(to raft.ServerID, e envelope) []byte {
	e.Cluster, e.Seat = s.identity.Cluster, to
	return link.Encode(e)
}

func (s *Seat) unseal(body []byte) (envelope, error) {
	e, err := link.Decode[envelope](body)
	if err == nil && (e.Cluster != s.identity.Cluster || string(e.Seat) != s.identity.Seat) {
		err = errors.New("this monitor does not hold that seat")
	}
	return e, err
}

// Receive takes another seat's message without blocking.
func (s *Seat) Receive(body []byte) {
	e, err := s.unseal(body)
	switch {
	case err != nil:
	case e.Append != nil:
		s.spawn(func() {
			ctx, cancel := context.WithTimeout(s.ctx, inboxTimeout)
			defer cancel()
			_, _ = s.submit(ctx, e.Append, nil) // Raft repeats the commit index by itself
		})
	case len(e.Entry) >= entryHeader:
		s.append(e.Entry)
	}
}

// Answer serves another seat's call.
func (s *Seat) Answer(ctx context.Context, body []byte) ([]byte, error) {
	e, err := s.unseal(body)
	if err != nil {
		return nil, err
	}
	var request raft.WithRPCHeader
	switch {
	case e.Append != nil:
		request = e.Append
	case e.Vote != nil:
		request = e.Vote
	case e.PreVote != nil:
		request = e.PreVote
	case e.Install != nil:
		request = e.Install
	default:
		return nil, errors.New("unknown Raft request")
	}
	ctx, cancel := context.WithTimeout(ctx, s.callTimeout())
	defer cancel()
	response, err := s.submit(ctx, request, bytes.NewReader(e.Snapshot))
	if e.Append == nil || slices.ContainsFunc(e.Append.Entries, func(l *raft.Log) bool { return l.Type == raft.LogConfiguration }) {
		s.opts.OnChange()
	}
	return link.Encode(response.Response), err
}

// submit hands a request to Raft's main goroutine.
func (s *Seat) submit(ctx context.Context, request raft.WithRPCHeader, data io.Reader) (raft.RPCResponse, error) {
	answer := make(chan raft.RPCResponse, 1)
	for inbox := s.inbox; ; inbox = nil {
		select {
		case inbox <- raft.RPC{Command: request, Reader: data, RespChan: answer}:
		case response := <-answer:
			if err := s.opts.Store.Failure(); err != nil {
				return raft.RPCResponse{}, err
			}
			return response, response.Error
		case <-s.ctx.Done():
			return raft.RPCResponse{}, ErrStopped
		case <-ctx.Done():
			return raft.RPCResponse{}, ctx.Err()
		}
	}
}

func call[Response any](s *Seat, to raft.ServerID, e envelope, response *Response) error {
	ctx, cancel := context.WithTimeout(s.ctx, s.callTimeout())
	defer cancel()
	body, err := s.opts.Network.Call(ctx, string(to), s.seal(to, e))
	if err == nil {
		*response, err = link.Decode[Response](body)
	}
	return err
}

// insist repeats a leader's call until it is answered or pointless. Reporting the
// failure would make Raft back off for up to 10 s after the follower is back.
func insist[Response any](s *Seat, to raft.ServerID, term uint64, e envelope, response *Response) error {
	<-s.started
	for {
		poked := s.poked.Next()
		err := call(s, to, e, response)
		if err == nil {
			return nil
		}
		state := s.State()
		if state.Role != raft.Leader || state.Term != term || !slices.Contains(append(state.Voters, state.Learners...), string(to)) {
			s.mu.Lock()
			delete(s.followers, to)
			s.mu.Unlock()
			return err
		}
		select {
		case <-poked:
		case <-s.ctx.Done():
			return ErrStopped
		}
	}
}

// A follower is known to hold the leader's log up to match.PrevLogEntry.
type follower struct {
	match raft.AppendEntriesRequest
	told  uint64 // the commit index that it has been sent
}

func (s *Seat) matched(id raft.ServerID, request *raft.AppendEntriesRequest) {
	f := &follower{match: *request, told: request.LeaderCommitIndex}
	if n := len(request.Entries); n > 0 {
		f.match.Entries, f.match.PrevLogEntry, f.match.PrevLogTerm = nil, request.Entries[n-1].Index, request.Entries[n-1].Term
	}
	if f.match.PrevLogEntry == 0 {
		return // a heartbeat proves nothing about the log
	}
	f.told = min(f.told, f.match.PrevLogEntry)
	s.mu.Lock()
	s.followers[id] = f
	s.mu.Unlock()
	s.announceCommit()
}

// announceCommit tells followers the commit index now, where Raft would wait for
// its next entry. The message is the empty AppendEntries that Raft itself would
// send later, and it costs no disk write.
func (s *Seat) announceCommit() {
	<-s.started
	// Read in this order, the index was committed no later than in that term.
	commit := s.raft.CommitIndex()
	term := s.raft.CurrentTerm()
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, f := range s.followers {
		request := f.match
		request.LeaderCommitIndex = min(commit, request.PrevLogEntry)
		if request.Term != term {
			delete(s.followers, id)
		} else if request.LeaderCommitIndex > f.told && s.opts.Network.Send(string(id), s.seal(id, envelope{Append: &request})) == nil {
			f.told = request.LeaderCommitIndex
		}
	}
}

// transport is the raft.Transport. A seat's address is its id, which the Network resolves.
type transport struct{ *Seat }

func (t transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	size := 0
	for i, entry := range request.Entries {
		if size += len(entry.Data); size > maxBatch {
			// Raft reads from the request how far the follower got, and sends the rest next.
			request.Entries = request.Entries[:i]
			break
		}
	}
	err := insist(t.Seat, id, request.Term, envelope{Append: request}, response)
	if err == nil && response.Success {
		t.matched(id, request)
	}
	return err
}

func (t transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	if limit := int64(link.MaxBody - 1<<20); request.Size > limit {
		return fmt.Errorf("a snapshot of %d bytes is over the limit of %d", request.Size, limit)
	}
	snapshot, err := io.ReadAll(data)
	if err != nil {
		return err
	}
	return insist(t.Seat, id, request.Term, envelope{Install: request, Snapshot: snapshot}, response)
}

func (t transport) RequestVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return call(t.Seat, id, envelope{Vote: request}, response)
}

func (t transport) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return call(t.Seat, id, envelope{PreVote: request}, response)
}

// TimeoutNow is only for Raft's leadership transfer, which Campaign replaces.
func (transport) TimeoutNow(raft.ServerID, raft.ServerAddress, *raft.TimeoutNowRequest, *raft.TimeoutNowResponse) error {
	return errors.ErrUnsupported
}

func (transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// SetHeartbeatHandler declines the fast path, which changes the term off Raft's
// main goroutine and can make logs diverge.
func (transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t transport) Consumer() <-chan raft.RPC     { return t.inbox }
func (t transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.identity.Seat) }

func (transport) EncodePeer(_ raft.ServerID, addr raft.ServerAddress) []byte { return []byte(addr) }
func (transport) DecodePeer(addr []byte) raft.ServerAddress                  { return raft.ServerAddress(addr) }
