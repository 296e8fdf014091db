package api

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// Backend is the monitor behind the API. Its methods are called from many goroutines.
//
// An error's text goes to the client after "ERR ", unless it is one of the errors below or wraps one.
type Backend interface {
	Maintainer
	ValueStore

	MyID() string
	// Group and Groups return snapshots. Groups is sorted by name.
	Group(name string) (*status.Group, bool)
	Groups() []*status.Group
	// MasterAddrNow is the lookup that clients wait for, and never waits itself. It fails with
	// ErrNoSuchGroup, or with ErrStale if the monitor may be behind on the group.
	// It takes what Stalled has returned since the request arrived.
	MasterAddrNow(name string, stalled time.Duration) (status.Addr, error)
	// Stalled is the time that the process has lost. An answer from before a loss may be out of date.
	Stalled() time.Duration
	// MasterAddr and Current wait briefly for a monitor that may be behind, before they fail likewise.
	MasterAddr(name string) (status.Addr, error)
	Current(name string) error
	Status() status.Monitor
	Cluster() status.Cluster

	// CheckQuorum counts the usable monitors, this one included.
	CheckQuorum(name string) (QuorumCheck, error)
	// Failover returns once the operation has been committed, and it goes on in the background.
	Failover(ctx context.Context, name string, request FailoverRequest) error
	// AskVote serves IS-MASTER-DOWN-BY-ADDR. A candidate of "*" only asks for the verdict.
	AskVote(master status.Addr, epoch uint64, candidate string) VoteReply

	// Watch, Remove, Set, Reset, ConfigGet, ConfigSet and Debug take the words of
	// SENTINEL MONITOR, REMOVE, SET, RESET, CONFIG GET, CONFIG SET and DEBUG.
	Watch(name, host, port, quorum string) error
	Remove(name string) error
	Set(name string, words []string) error
	Reset(name string) error
	ConfigGet() []Setting
	ConfigSet(words []string) error
	Timers() []Setting
	SetTimers(words []string) error
	FlushConfig() error
	SimulateFailure(afterElection, afterPromotion bool)
	PendingScripts() []status.Script
	// Shutdown is called on a goroutine of its own, so it may close the Server.
	Shutdown()

	// ServePeer takes over a connection that sent PICKET PEER and got +OK. It may return at once,
	// and must once the connection is closed. Closing it is the backend's job.
	ServePeer(conn net.Conn)
	// Adopt serves PICKET ADOPT: it lets a stranger into the group as a replica.
	Adopt(ctx context.Context, name string, node status.Addr) error
	// Forget serves PICKET FORGET: it drops a dead node, or a dead monitor by id or address.
	Forget(ctx context.Context, what string) error
	// Recover serves PICKET RECOVER [CONFIRM]. It describes the recovery, and runs it if confirmed.
	Recover(ctx context.Context, confirmed bool) (string, error)
}

// Errors that have their own reply. Text wrapped around one follows Sentinel's text in the reply.
var (
	ErrNoSuchGroup   = errors.New("no such group")
	ErrStale         = errors.New("this monitor may be behind") // the connection is closed with no reply
	ErrInProgress    = errors.New("failover in progress")
	ErrNoGoodReplica = errors.New("no suitable replica")
	ErrNoQuorum      = errors.New("no majority")
)

// FailoverRequest holds the options of SENTINEL FAILOVER name [COORDINATED] [TO host port] [FORCE].
// Every switchover is coordinated, so that word changes nothing.
type FailoverRequest struct {
	To    status.Addr
	Force bool
}

// QuorumCheck is the answer to SENTINEL CKQUORUM.
type QuorumCheck struct {
	Usable   int
	Quorum   bool // enough monitors to agree that the master is down
	Majority bool // enough to authorise a failover
}

// VoteReply is the answer to SENTINEL IS-MASTER-DOWN-BY-ADDR.
type VoteReply struct {
	Down   bool
	Leader string // empty for no vote
	Epoch  uint64
}

// Setting is a name and its value.
type Setting struct{ Name, Value string }
