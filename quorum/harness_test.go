package quorum

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
)

func TestMain(m *testing.M) {
	// memberlist lets a probe of a dead peer run out its second after Shutdown.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

const patience = 15 * time.Second

// A world is a network of monitors on loopback. Its addresses are names, so a
// test can reuse one without racing for a port.
type world struct {
	t      testing.TB
	tuning tuning
	log    *zap.Logger

	mu        sync.Mutex
	listeners map[string]string // address to loopback port
	answers   map[string]error  // addresses where a dial fails like this
	cuts      map[[2]string]bool
	wires     []*wire
	dialled   map[string]bool
	monitors  []*monitor
}

func newWorld(t testing.TB) *world {
	w := &world{
		t: t, tuning: defaults, listeners: map[string]string{}, answers: map[string]error{},
		cuts: map[[2]string]bool{}, dialled: map[string]bool{},
	}
	w.log = zaptest.NewLogger(t, zaptest.Level(zap.InfoLevel))
	if _, benchmark := t.(*testing.B); benchmark {
		w.log = zap.NewNop()
	}
	t.Cleanup(func() {
		for _, c := range w.wires {
			_ = c.Conn.Close()
		}
	})
	w.tuning.listenFor = 300 * time.Millisecond
	return w
}

// A wire is a connection that a cut silences for good, as if TCP had backed off.
type wire struct {
	net.Conn
	ends [2]string
	dead atomic.Bool
	done chan struct{}
	once sync.Once
}

func (c *wire) Read(buf []byte) (int, error) {
	n, err := c.Conn.Read(buf)
	if c.dead.Load() {
		<-c.done
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *wire) Write(buf []byte) (int, error) {
	if c.dead.Load() {
		return len(buf), nil
	}
	return c.Conn.Write(buf)
}

func (c *wire) Close() error {
	c.once.Do(func() { close(c.done) })
	if c.dead.Load() {
		return c.SetReadDeadline(time.Now()) // no FIN crosses a cut
	}
	return c.Conn.Close()
}

func pair(a, b string) [2]string { return [2]string{min(a, b), max(a, b)} }

func (w *world) dial(ctx context.Context, from, to string) (net.Conn, error) {
	w.mu.Lock()
	w.dialled[to] = true
	port, answer, cut := w.listeners[to], w.answers[to], w.cuts[pair(from, to)]
	w.mu.Unlock()
	switch {
	case cut:
		<-ctx.Done()
		return nil, ctx.Err()
	case answer != nil:
		return nil, fmt.Errorf("dial %s: %w", to, answer)
	case port == "":
		return nil, fmt.Errorf("dial %s: %w", to, syscall.ECONNREFUSED)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", port)
	if err != nil {
		return nil, err
	}
	c := &wire{Conn: conn, ends: pair(from, to), done: make(chan struct{})}
	w.mu.Lock()
	defer w.mu.Unlock()
	c.dead.Store(w.cuts[c.ends])
	w.wires = append(w.wires, c)
	return c, nil
}

// cut separates every monitor of one side from every monitor of the other.
func (w *world) cut(side []*monitor, other ...*monitor) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range side {
		for _, b := range other {
			w.cuts[pair(a.addr, b.addr)] = true
		}
	}
	for _, c := range w.wires {
		if w.cuts[c.ends] {
			c.dead.Store(true)
		}
	}
}

func (w *world) heal() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.cuts)
}

func (w *world) answerAt(addr string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answers[addr] = err
}

// A journal is a Machine that keeps each distinct command once, in order.
type journal struct {
	mu       sync.Mutex
	commands []string
}

func (j *journal) Apply(command []byte) []byte {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Contains(j.commands, string(command)) {
		j.commands = append(j.commands, string(command))
	}
	return append([]byte("did "), command...)
}

func (j *journal) Snapshot() []byte {
	raw, _ := json.Marshal(j.all())
	return raw
}

func (j *journal) Restore(snapshot []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.commands = nil
	if snapshot == nil {
		return nil
	}
	return json.Unmarshal(snapshot, &j.commands)
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.commands)
}

func (j *journal) has(command string) bool { return slices.Contains(j.all(), command) }

type monitor struct {
	*Cluster
	world         *world
	id, addr, dir string
	journal       journal
	kill          func()
	disk          atomic.Pointer[func() error]
	writes        atomic.Int64

	mu    sync.Mutex
	heard map[string][]string // "from/key" to every value, "" for a withdrawal
	shown []View
}

func (w *world) start(id string) *monitor { return w.startAt(id, id+":26379", w.t.TempDir()) }

func (w *world) startAt(id, addr, dir string) *monitor {
	w.t.Helper()
	m := &monitor{world: w, id: id, addr: addr, dir: dir, heard: map[string][]string{}}
	tuning := w.tuning
	tuning.beforeWrite = func() error {
		m.writes.Add(1)
		if fault := m.disk.Load(); fault != nil {
			return (*fault)()
		}
		return nil
	}
	var err error
	m.Cluster, err = open(m.options(), tuning)
	must(w.t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(w.t, err)
	var served sync.WaitGroup
	served.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			served.Go(func() { m.Accept(conn) })
		}
	})
	m.kill = sync.OnceFunc(func() {
		w.mu.Lock()
		delete(w.listeners, addr)
		w.mu.Unlock()
		if err := errors.Join(listener.Close(), m.Close()); err != nil {
			w.t.Error(err)
		}
		served.Wait()
	})
	w.t.Cleanup(m.kill)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners[addr] = listener.Addr().String()
	w.monitors = append(w.monitors, m)
	return m
}

func (m *monitor) options() Options {
	return Options{
		ID: m.id, Dir: m.dir, Machine: &m.journal,
		Log:  m.world.log.Named(m.id),
		Dial: func(ctx context.Context, addr string) (net.Conn, error) { return m.world.dial(ctx, m.addr, addr) },
		OnChange: func(view View) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.shown = append(m.shown, view)
		},
		OnGossip: func(from, key string, value []byte) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.heard[from+"/"+key] = append(m.heard[from+"/"+key], string(value))
		},
	}
}

func (m *monitor) restart() *monitor {
	m.kill()
	return m.world.startAt(m.id, m.addr, m.dir)
}

func (m *monitor) gossipOf(key string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.heard[key])
}

func (m *monitor) hears(key, value string) bool {
	values := m.gossipOf(key)
	return len(values) > 0 && values[len(values)-1] == value
}

func (m *monitor) viewsShown() []View {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.shown)
}

func (m *monitor) troubled(phrase string) bool {
	return strings.Contains(strings.Join(m.View().Trouble, "\n"), phrase)
}

func (m *monitor) sees(peer *monitor, state PeerState) bool {
	p, known := m.View().Peers[peer.id]
	return known && p.State == state
}

// commit proposes a command and checks that this monitor has applied it on return.
func (m *monitor) commit(command string) {
	t := m.world.t
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	result, err := m.Propose(ctx, []byte(command))
	if err != nil || string(result) != "did "+command || !m.journal.has(command) {
		t.Errorf("%s proposed %q and got %q, %v", m.id, command, result, err)
	}
}

// watch makes monitors supervise one group together, as their hellos would.
func watch(group string, stake Stake, monitors ...*monitor) {
	for _, m := range monitors {
		own := stake
		own.Supervisors = slices.Clone(stake.Supervisors)
		for _, other := range without(monitors, m) {
			m.Introduce(other.id, other.addr)
			own.Supervisors = append(own.Supervisors, other.id)
		}
		m.SetStake(group, own)
	}
}

var usual = Stake{Quorum: 2, Subject: "master-1"}

func (w *world) startAll(ids string) (monitors []*monitor) {
	for id := range strings.FieldsSeq(ids) {
		monitors = append(monitors, w.start(id))
	}
	return monitors
}

func (w *world) cluster(ids string) []*monitor {
	w.t.Helper()
	monitors := w.startAll(ids)
	watch("cache", usual, monitors...)
	w.settle(monitors...)
	return monitors
}

func without(monitors []*monitor, gone ...*monitor) []*monitor {
	return slices.DeleteFunc(slices.Clone(monitors), func(m *monitor) bool { return slices.Contains(gone, m) })
}

// agree returns the leader, if the monitors are all current under one of them.
func agree(monitors []*monitor) (leader *monitor) {
	first := monitors[0].View()
	for _, m := range monitors {
		view := m.View()
		if !view.Current || !view.Majority || view.Cluster != first.Cluster || view.Leader != first.Leader {
			return nil
		}
		if m.id == first.Leader {
			leader = m
		}
	}
	return leader
}

func (w *world) elect(monitors ...*monitor) (leader *monitor) {
	w.t.Helper()
	w.await("one leader", func() bool { leader = agree(monitors); return leader != nil })
	return leader
}

// settle waits until exactly these monitors hold the seats, and returns their leader.
func (w *world) settle(monitors ...*monitor) (leader *monitor) {
	w.t.Helper()
	var ids []string
	for _, m := range monitors {
		ids = append(ids, m.id)
	}
	slices.Sort(ids)
	w.await(fmt.Sprint("one cluster of ", ids), func() bool {
		leader = agree(monitors)
		return leader != nil && !slices.ContainsFunc(monitors, func(m *monitor) bool {
			running := m.running.Load()
			return !slices.Equal(m.View().Seats, ids) || running == nil || len(running.State().Voters) != len(ids)
		})
	})
	return leader
}

func (w *world) await(what string, condition func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			for _, m := range w.monitors {
				if m.ctx.Err() == nil {
					w.t.Logf("%s: %+v", m.id, m.View())
				}
			}
			w.t.Fatal("timed out waiting for " + what)
		}
	}
}

// holds checks that a condition stays true for longer than it would take to go wrong.
func (w *world) holds(what string, period time.Duration, condition func() bool) {
	w.t.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(2 * time.Millisecond) {
		if !condition() {
			w.t.Fatal("no longer true: " + what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
