package api

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// fakeBackend serves fixed groups, and records the calls that would change something.
// Tests set its fields before the server starts.
type fakeBackend struct {
	noValues
	groups  []*status.Group
	byName  map[string]*status.Group
	stale   map[string]bool
	quorum  QuorumCheck
	scripts []status.Script
	// failure is what every call that would change something returns.
	failure  error
	shutdown func()

	mu    sync.Mutex
	calls []string
}

func newFakeBackend(names ...string) *fakeBackend {
	b := &fakeBackend{byName: map[string]*status.Group{}}
	for _, name := range names {
		link := func(host string, port int) status.Link {
			return status.Link{Addr: status.Addr{Host: host, Port: port}, Connected: true}
		}
		b.byName[name] = &status.Group{
			Name: name, Epoch: 7, Quorum: 2, DownAfter: time.Second, FailoverTimeout: time.Minute, ParallelSyncs: 1,
			Master:   status.Node{Link: link("127.0.0.1", 6379), RunID: "r1", Role: "master"},
			Replicas: []status.Node{{Link: link("::1", 6380), Role: "slave", Priority: 100}},
			Peers:    []status.Peer{{Link: link("127.0.0.1", 26380), ID: "p1"}},
		}
		b.groups = append(b.groups, b.byName[name])
	}
	return b
}

func (b *fakeBackend) record(format string, args ...any) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls = append(b.calls, fmt.Sprintf(format, args...))
	return b.failure
}

func (b *fakeBackend) recorded() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.calls)
}

func (b *fakeBackend) Group(name string) (*status.Group, bool) {
	group, ok := b.byName[name]
	return group, ok
}

func (b *fakeBackend) Current(name string) error {
	switch {
	case name == "panic":
		panic("a bug")
	case b.byName[name] == nil:
		return ErrNoSuchGroup
	case b.stale[name]:
		_ = b.record("wait %s", name)
		return ErrStale
	}
	return nil
}

func (b *fakeBackend) MasterAddr(name string) (status.Addr, error) {
	if err := b.Current(name); err != nil {
		return status.Addr{}, err
	}
	return b.byName[name].Master.Addr, nil
}

func (b *fakeBackend) MasterAddrNow(name string, _ time.Duration) (status.Addr, error) {
	if b.stale[name] {
		return status.Addr{}, ErrStale
	}
	return b.MasterAddr(name)
}

func (b *fakeBackend) AskVote(master status.Addr, epoch uint64, candidate string) VoteReply {
	if candidate == "*" {
		return VoteReply{Down: master.Port == 6379}
	}
	return VoteReply{Leader: candidate, Epoch: epoch}
}

// ServePeer echoes.
func (b *fakeBackend) ServePeer(conn net.Conn) {
	_, _ = io.Copy(conn, conn)
	_ = conn.Close()
}

func (b *fakeBackend) Stalled() time.Duration          { return 0 }
func (b *fakeBackend) MyID() string                    { return "me" }
func (b *fakeBackend) Groups() []*status.Group         { return b.groups }
func (b *fakeBackend) Status() status.Monitor          { return status.Monitor{ID: "me"} }
func (b *fakeBackend) Cluster() status.Cluster         { return status.Cluster{ID: "c1", Majority: true} }
func (b *fakeBackend) Timers() []Setting               { return []Setting{{"info-period", "10000"}} }
func (b *fakeBackend) PendingScripts() []status.Script { return b.scripts }
func (b *fakeBackend) Shutdown()                       { b.shutdown() }
func (b *fakeBackend) Remove(name string) error        { return b.record("remove %s", name) }
func (b *fakeBackend) Reset(name string) error         { return b.record("reset %s", name) }
func (b *fakeBackend) ConfigSet(words []string) error  { return b.record("config %s", words) }
func (b *fakeBackend) SetTimers(words []string) error  { return b.record("timers %s", words) }
func (b *fakeBackend) FlushConfig() error              { return b.record("flush") }

func (b *fakeBackend) CheckQuorum(name string) (QuorumCheck, error) { return b.quorum, b.Current(name) }

func (b *fakeBackend) ConfigGet() []Setting {
	return []Setting{{"announce-ip", ""}, {"announce-port", "0"}, {"loglevel", "notice"}}
}

func (b *fakeBackend) Failover(_ context.Context, name string, request FailoverRequest) error {
	return b.record("failover %s %v", name, request)
}

func (b *fakeBackend) Watch(name, host, port, quorum string) error {
	return b.record("watch %s %s %s %s", name, host, port, quorum)
}

func (b *fakeBackend) Set(name string, words []string) error {
	return b.record("set %s %s", name, words)
}

func (b *fakeBackend) SimulateFailure(afterElection, afterPromotion bool) {
	_ = b.record("simulate %v %v", afterElection, afterPromotion)
}

func (b *fakeBackend) Adopt(_ context.Context, name string, node status.Addr) error {
	return b.record("adopt %s %v", name, node)
}

func (b *fakeBackend) Forget(_ context.Context, what string) error {
	return b.record("forget %s", what)
}

func (b *fakeBackend) Recover(_ context.Context, confirmed bool) (string, error) {
	return "plan", b.record("recover %v", confirmed)
}

func (b *fakeBackend) Plan(name string, to status.Addr) (status.Operation, error) {
	return status.Operation{To: to}, b.record("plan %s %s", name, to)
}

func (b *fakeBackend) Pause(_ context.Context, pattern string, length time.Duration) ([]string, error) {
	return []string{pattern}, b.record("pause %s %s", pattern, length)
}

func (b *fakeBackend) Resume(_ context.Context, pattern string) ([]string, error) {
	return []string{pattern}, b.record("resume %s", pattern)
}

func (b *fakeBackend) Drain(_ context.Context, host string) ([]string, error) {
	return nil, b.record("drain %s", host)
}

func (b *fakeBackend) Undrain(_ context.Context, host string) ([]string, error) {
	return nil, b.record("undrain %s", host)
}
