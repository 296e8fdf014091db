// Package config reads a proxy's file, which is twemproxy's YAML with more keys.
package config

import (
	"cmp"
	"crypto/tls"
	"io/fs"
	"net"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/proxy/balance"
	"github.com/picket-ha/picket/proxy/shard"
)

// Pool is one address that clients connect to, and the servers behind it. It does not change once it is loaded.
type Pool struct {
	Name   string
	Listen Listen
	// TLS, ServerTLS and SentinelAccess.TLS are nil for plaintext.
	TLS, ServerTLS *tls.Config

	Servers []Server
	// Placement lists the servers in the same order.
	Placement shard.Spec
	// PlacementName is what the monitors keep the placement under. Pools that share their keys share it.
	PlacementName string
	// Sentinels is empty if the servers are fixed.
	Sentinels      []status.Addr
	SentinelAccess client.Access

	// RedisUser and RedisAuth are for the proxy's own commands. Clients bring their own.
	RedisUser, RedisAuth string
	RedisDB              int
	ServerConnections    int
	Preconnect           bool
	// Timeout bounds the wait for a reply; zero means no bound.
	Timeout time.Duration

	AutoEjectHosts     bool
	ServerFailureLimit int
	ServerRetryTimeout time.Duration

	// Hold and HoldMemory bound the requests that wait for a master.
	Hold       time.Duration
	HoldMemory int
	// Confirm is how many replicas must have a write before it is acknowledged.
	Confirm        int
	ConfirmTimeout time.Duration

	Reads  balance.Policy
	MaxLag time.Duration
	// Weights are by address, or under Master. A replica's is 1 and the master's 0 unless they are listed.
	Weights map[string]int
	Classes []Class

	ClientConnections int
	// ClientBuffer bounds a client's unread replies, ReplyMemory those of all, and MaxRequest one request or transaction.
	ClientBuffer, ReplyMemory, MaxRequest int
}

// The words that stand for nodes by their role.
const (
	Master   = "master"
	Replicas = "replicas"
)

// Class is a set of reads with nodes of its own.
type Class struct {
	Name string
	// Commands are in lower case. A read must match both lists, of which an empty one matches all.
	Commands, Prefixes []string
	// Nodes are addresses, Master or Replicas.
	Nodes []string
	Reads balance.Policy
}

// Listen is where a pool takes clients.
type Listen struct {
	Network, Address string
	// Mode is a unix socket's permissions, and Backlog the length of the accept queue; zero leaves the system's.
	Mode    fs.FileMode
	Backlog int
}

// Server is one line of servers.
type Server struct {
	// Host is a unix socket's path if Port is 0. With sentinels, both may be unset.
	Host         string
	Port, Weight int
	// Name is the group, with sentinels. Otherwise it may be empty.
	Name string
}

// Addr is host:port, or a path.
func (s Server) Addr() string {
	if s.Port == 0 {
		return s.Host
	}
	return net.JoinHostPort(s.Host, strconv.Itoa(s.Port))
}

// ShardName is the name that keys are placed by.
func (s Server) ShardName() string { return cmp.Or(s.Name, shard.DefaultName(s.Host, s.Port)) }

// Supervised reports whether the pool follows the masters that monitors name.
func (p *Pool) Supervised() bool { return len(p.Sentinels) > 0 }

// Balanced reports whether any read may go to a replica.
func (p *Pool) Balanced() bool { return p.Reads != balance.Master || len(p.Classes) > 0 }
