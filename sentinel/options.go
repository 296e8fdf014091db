package sentinel

import (
	"crypto/tls"
	"net"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/sentinel/config"
)

// Options is what the process hands to a monitor.
type Options struct {
	// Config holds the configuration at start, and saves changes to it.
	Config *config.Store
	// StateDir is private and locked. It is missing only if the disk was too full to create it.
	StateDir string
	// Listeners are open, with TLS and keepalive already applied.
	Listeners []net.Listener
	// HTTP is for metrics, health checks and the dashboard; nil if they are off.
	HTTP net.Listener
	// ClientTLS is for every outgoing connection; nil unless tls-replication is on.
	ClientTLS *tls.Config

	Log *zap.Logger
	// SetLogLevel takes a value of the loglevel directive.
	SetLogLevel func(level string)
	Version     string
	// Ready is called once, when the monitor answers clients.
	Ready func()
}
