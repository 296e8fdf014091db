// Package config reads sentinel.conf, validates run-time changes by the same rules,
// and saves both those and what the monitor has learned.
package config

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// Config is everything that a monitor is told or has learned.
//
// Assignment is a safe copy: no method writes to a slice or map that another copy can see.
// Callers keep to the same rule, and replace a slice instead of editing it.
type Config struct {
	// Path is the absolute path of the config file; empty if there is none.
	Path string
	// Dir is the absolute working directory. Only script paths are still relative to it.
	Dir string
	// Rewrite is off when the config file must never be written.
	Rewrite bool

	Network Network
	HTTP    HTTP
	TLS     TLS
	Process Process
	Log     Log
	Access  Access

	ResolveHostnames  bool
	AnnounceHostnames bool
	AnnounceIP        string // empty: the local address of the link to a node
	AnnouncePort      int    // zero: see AnnouncedPort
	// SentinelUser and SentinelPass are the credentials for peers. Without them, Access.RequirePass is.
	SentinelUser        string
	SentinelPass        string
	DenyScriptsReconfig bool
	Timers              Timers

	MyID         string
	CurrentEpoch uint64
	// Groups is in the order of their monitor lines.
	Groups []Group
}

// Network says where the monitor listens and how it treats connections.
type Network struct {
	Port    int // zero: no plaintext port
	TLSPort int // zero: no TLS port
	// Bind holds addresses as written: "*" and "::*" are wildcards, and a leading "-" makes one optional.
	Bind []string
	// BindSourceAddr is the source IP of outgoing connections; empty leaves it to the system.
	BindSourceAddr  string
	ProtectedMode   bool
	UnixSocket      string
	UnixSocketPerm  fs.FileMode // zero: as the umask has it
	UnixSocketGroup string
	KeepAlive       time.Duration // zero: off
	IdleTimeout     time.Duration // zero: never
	MaxClients      int
}

// HTTP says where metrics, health checks and the dashboard are served.
type HTTP struct {
	Addr string // empty: nowhere
	// Hosts holds patterns, between spaces, for the other names that requests may call this monitor by.
	Hosts string
}

// TLS holds the tls-* directives.
type TLS struct {
	CertFile, KeyFile, KeyPass                   string
	ClientCertFile, ClientKeyFile, ClientKeyPass string // empty: the server's pair is used
	CAFile, CADir                                string
	AuthClients                                  string // "yes", "no" or "optional"
	Protocols, Ciphers, CipherSuites             string // in OpenSSL's notation
	// Replication turns on TLS for every outgoing connection.
	Replication bool
}

// Process says how the monitor is supervised.
type Process struct {
	Daemonize  bool
	Supervised string // "no", "systemd", "upstart" or "auto"
	PIDFile    string
}

// Log says where the log goes.
type Log struct {
	File           string // empty: standard output
	Level          string // "debug", "verbose", "notice", "warning" or "nothing"
	Syslog         bool
	SyslogIdent    string
	SyslogFacility string
}

// Access says who may use the monitor's own port.
type Access struct {
	RequirePass string
	Users       []User
	ACLFile     string
	LogMaxLen   int
	// AllChannels gives new users every channel: acl-pubsub-default allchannels.
	AllChannels bool
	// Renamed maps the monitor's own commands, in lower case, to new names. An empty name disables one.
	Renamed map[string]string
}

// User is a user line, not yet interpreted.
type User struct {
	Name  string
	Rules []string
	Place Place
}

// Group is one master to watch: its settings, and what has been learned about it.
type Group struct {
	Name                 string
	Quorum               int
	DownAfter            time.Duration
	FailoverTimeout      time.Duration
	RebootDownAfter      time.Duration // zero: off
	ParallelSyncs        int
	AuthUser, AuthPass   string
	NotificationScript   string
	ClientReconfigScript string
	// Renamed maps commands, in upper case, to the names that the nodes know them by.
	Renamed map[string]string

	CrashFailover     bool
	Fencing           bool
	ConfirmedReplicas int

	Learned
}

// Learned is what a monitor finds out about a group. Its JSON names are part of the state file's format.
type Learned struct {
	Master      status.Addr   `json:"master"`
	ConfigEpoch uint64        `json:"config_epoch"`
	LeaderEpoch uint64        `json:"leader_epoch"`
	Replicas    []status.Addr `json:"replicas,omitempty"`
	Peers       []Peer        `json:"peers,omitempty"`
}

// Peer is another supervisor of a group: a known-sentinel line.
type Peer struct {
	ID   string      `json:"id"`
	Addr status.Addr `json:"addr"`
}

// Setting is a name and its value, as a client is shown them.
type Setting struct{ Name, Value string }

// Default returns the configuration that an empty file gives, less the directory and the id.
func Default() Config {
	return Config{
		Rewrite: true,
		Network: Network{
			Port:       26379,
			Bind:       []string{"*", "-::*"},
			KeepAlive:  300 * time.Second,
			MaxClients: 10000,
		},
		TLS:                 TLS{AuthClients: "yes"},
		Process:             Process{Supervised: "no"},
		Log:                 Log{Level: "notice", SyslogIdent: "redis", SyslogFacility: "local0"},
		Access:              Access{LogMaxLen: 128},
		DenyScriptsReconfig: true,
		Timers:              defaultTimers,
	}
}

// StateDir is where the monitor keeps its state.
func (c *Config) StateDir() string {
	port := c.Network.Port
	if port == 0 {
		port = c.Network.TLSPort
	}
	return filepath.Join(c.Dir, "picket-"+strconv.Itoa(port))
}

// AnnouncedPort is the port that peers are told to dial.
func (c *Config) AnnouncedPort() int {
	switch {
	case c.AnnouncePort != 0:
		return c.AnnouncePort
	case c.TLS.Replication && c.Network.TLSPort != 0:
		return c.Network.TLSPort
	default:
		return c.Network.Port
	}
}

// Group finds a group by name.
func (c *Config) Group(name string) (Group, bool) {
	if i := c.groupIndex(name); i >= 0 {
		return c.Groups[i], true
	}
	return Group{}, false
}

// PutGroup replaces the group of that name, or adds it.
func (c *Config) PutGroup(g Group) {
	c.Groups = slices.Clone(c.Groups)
	if i := c.groupIndex(g.Name); i >= 0 {
		c.Groups[i] = g
	} else {
		c.Groups = append(c.Groups, g)
	}
}

// RemoveGroup drops a group, if it is there.
func (c *Config) RemoveGroup(name string) {
	c.Groups = slices.DeleteFunc(slices.Clone(c.Groups), func(g Group) bool { return g.Name == name })
}

func (c *Config) groupIndex(name string) int {
	return slices.IndexFunc(c.Groups, func(g Group) bool { return g.Name == name })
}

// resolve makes a path absolute, as the process would find it once it has changed to Dir.
func (c *Config) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}
