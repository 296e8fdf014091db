// Package web serves a monitor over HTTP: metrics, health checks, its status as JSON, and the dashboard.
// Each route needs the rights of the RESP command that tells or does the same.
package web

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/netutil"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/acl"
	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/doctor"
)

const (
	// maxConnections leaves the monitor its descriptors, whatever HTTP clients do.
	maxConnections = 256
	maxHeaderBytes = 16 << 10
	maxBodyBytes   = 16 << 10
	readTimeout    = 5 * time.Second
	writeTimeout   = 30 * time.Second
	idleTimeout    = 30 * time.Second
)

//go:embed static
var embedded embed.FS

// Backend is the part of api.Backend that HTTP uses.
type Backend interface {
	Status() status.Monitor
	Group(name string) (*status.Group, bool)
	Groups() []*status.Group
	IsCurrent(name string) bool
	Plan(name string, to status.Addr) (status.Operation, error)
	Failover(ctx context.Context, name string, request api.FailoverRequest) error
	Pause(ctx context.Context, pattern string, length time.Duration) ([]string, error)
	Resume(ctx context.Context, pattern string) ([]string, error)
}

// API is the RESP server, as a source of rights and of figures.
type API interface {
	Command(words ...string) (*acl.Command, bool)
	Figures() api.Figures
}

// Options configure a Server. Only ProtectedMode and Hosts may be left out.
type Options struct {
	Backend Backend
	API     API
	Users   *acl.Users
	// Raft returns the term and the last index of the log.
	Raft func() (term, lastIndex uint64)
	Log  *zap.Logger

	// ProtectedMode turns away other hosts while the default user needs no password.
	ProtectedMode bool
	// Hosts are patterns for the names that requests may use, besides localhost and IP addresses.
	Hosts []string
}

// Server is an http.Handler for one monitor.
type Server struct {
	http.Handler
	options    Options
	backend    Backend
	operations *operationCounts
	lag        lagHistory
	// examining keeps any number of viewers and scrapers to one core.
	examining sync.Mutex
}

// New returns a server that listens nowhere yet.
func New(options Options) *Server {
	s := &Server{options: options, backend: options.Backend, operations: newOperationCounts(time.Now())}
	mux := http.NewServeMux()
	static, _ := fs.Sub(embedded, "static") // fails only on a malformed name
	mux.Handle("GET /", http.FileServerFS(static))
	mux.Handle("GET /metrics", s.route(mayRead, s.metrics()))
	mux.Handle("GET /check/master", s.route(mayFindMaster, s.checkMaster))
	mux.Handle("GET /check/replica", s.route(mayFindReplicas, s.checkReplica))
	mux.Handle("GET /api/status", s.route(mayRead, s.status))
	mux.Handle("GET /api/doctor", s.route(mayRead, s.doctor))
	mux.Handle("GET /api/dashboard", s.route(mayRead, s.dashboard))
	mux.Handle("GET /api/plan", s.route(mayPlan, s.plan))
	mux.Handle("POST /api/switchover", s.route(maySwitch, s.switchOver))
	mux.Handle("POST /api/pause", s.route(mayPause, s.pause))
	mux.Handle("POST /api/resume", s.route(mayResume, s.resume))

	// Probes carry no password, and learn nothing but yes or no.
	outer := http.NewServeMux()
	outer.HandleFunc("GET /healthz", s.healthy)
	outer.HandleFunc("GET /readyz", s.ready)
	outer.Handle("/", s.guard(http.NewCrossOriginProtection().Handler(mux)))
	s.Handler = withSafeHeaders(http.MaxBytesHandler(outer, maxBodyBytes))
	return s
}

// Serve answers on the listener until ctx ends, and closes it.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	var sampler sync.WaitGroup
	defer sampler.Wait()
	defer stop()
	sampler.Go(func() { s.lag.follow(ctx, s.backend.Groups) })

	// Failed handshakes are routine on an open port.
	errorLog, _ := zap.NewStdLogAt(s.options.Log, zap.DebugLevel) // fails only on an unknown level
	server := &http.Server{
		Handler: s, ErrorLog: errorLog, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState:   new(connections).track,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(netutil.LimitListener(listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) examine() (status.Monitor, doctor.Report) {
	s.examining.Lock()
	defer s.examining.Unlock()
	monitor := s.backend.Status()
	return monitor, doctor.Examine(monitor)
}
