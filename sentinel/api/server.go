// Package api serves Sentinel's commands and events over RESP.
package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/internal/direct"
	"github.com/picket-ha/picket/sentinel/acl"
)

// RedisVersion is the Sentinel release whose behaviour the API follows. INFO and HELLO report it.
const RedisVersion = "8.8.0"

const defaultMaxClients = 10000

// Options configure a Server. Backend and Users are required.
type Options struct {
	Backend Backend
	// Users must have been made with the Commands of this package.
	Users *acl.Users
	// UsersChanged, if set, is called after ACL SETUSER and DELUSER. The client is told of its error.
	UsersChanged func() error
	Logger       *zap.Logger

	// MaxClients is `maxclients`; zero means 10000. Peers are not counted.
	MaxClients int
	// IdleTimeout is `timeout`; zero means never. Subscribers and peers are exempt.
	IdleTimeout time.Duration
	// ProtectedMode turns away other hosts while the default user needs no password.
	ProtectedMode bool
	// Renamed maps top-level commands to new names. An empty name disables one.
	Renamed map[string]string

	// PicketVersion, Port and ConfigFile are only shown in INFO.
	PicketVersion string
	Port          int
	ConfigFile    string
}

// Server serves any number of listeners.
type Server struct {
	options  Options
	backend  Backend
	users    *acl.Users
	log      *zap.Logger
	commands *commandSet
	runID    string
	started  time.Time

	// ctx ends when the server is closed.
	ctx        context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup

	clients  roster
	hub      hub
	pause    pause
	counters counters
	// simulated holds INFO's sentinel_simulate_failure_flags.
	simulated atomic.Int64
	// warnedOfHTTP is in Unix seconds.
	warnedOfHTTP atomic.Int64
}

type counters struct {
	connections, rejected, commands, bytesIn, bytesOut, slowSubscribers atomic.Int64
}

// New returns a server that listens nowhere yet. It fails if a command cannot be renamed as asked.
func New(options Options) (*Server, error) {
	commands := newCommandSet()
	if err := commands.rename(options.Renamed); err != nil {
		return nil, err
	}
	options.MaxClients = cmp.Or(options.MaxClients, defaultMaxClients)
	s := &Server{
		options:  options,
		backend:  options.Backend,
		users:    options.Users,
		log:      cmp.Or(options.Logger, zap.NewNop()),
		commands: commands,
		runID:    randomHex(40),
		started:  time.Now(),
		clients:  roster{limit: options.MaxClients, byID: map[int64]*client{}},
		hub:      newHub(),
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s, nil
}

// Serve takes over a listener, and accepts clients until the server is closed. Then it returns nil.
func (s *Server) Serve(listener net.Listener) error {
	if !s.clients.enlist(&s.goroutines) {
		_ = listener.Close()
		return nil
	}
	defer s.goroutines.Done()
	return direct.Service{
		Admit: s.admit, Go: s.goroutines.Go,
		AcceptFailed: func(err error) { s.log.Warn("Cannot accept connections", zap.Error(err)) },
	}.Serve(s.ctx, listener)
}

func (s *Server) admit(conn net.Conn) (serve func()) {
	c := newClient(s, conn)
	if evicted := s.clients.add(c); evicted != nil {
		s.counters.rejected.Add(1)
		evicted.kill()
	}
	return c.serve
}

// Close ends every Serve, cuts every connection, peers' too, and waits for running commands.
func (s *Server) Close() {
	s.stop()
	s.clients.close()
	for _, c := range s.clients.all() {
		c.kill()
	}
	s.goroutines.Wait()
}

func randomHex(digits int) string {
	random := make([]byte, (digits+1)/2)
	rand.Read(random)
	return hex.EncodeToString(random)[:digits]
}
