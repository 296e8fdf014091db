package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/picket-ha/picket/proxy/balance"
	"github.com/picket-ha/picket/proxy/shard"
)

const (
	defaultHold    = 10 * time.Second
	defaultClients = 10000
	unset          = -1
	// leastLag is about the finest lag that probes ten times a second can tell.
	leastLag = 300 * time.Millisecond
)

func parsePool(name string, settings *yaml.Node, dir string) (*Pool, error) {
	p := &Pool{
		Name: name, ServerConnections: 1, ServerFailureLimit: 2, ServerRetryTimeout: 30 * time.Second,
		Hold: unset, HoldMemory: 64 << 20, ConfirmTimeout: 2 * time.Second, Reads: balance.Master, MaxLag: time.Second,
		ClientBuffer: 64 << 20, ReplyMemory: 1 << 30, MaxRequest: 512 << 20,
	}
	var redis bool
	var backlog int
	k := p.keys(dir)
	k["redis"], k["backlog"] = flag(&redis), number(&backlog, 1)
	if err := k.read(settings); err != nil {
		return nil, err
	}
	if !redis {
		return nil, errors.New("without redis: true this is a memcached pool, and Picket does not speak memcached")
	}
	p.Listen.Backlog, p.PlacementName = backlog, cmp.Or(p.PlacementName, name)
	p.ClientConnections = cmp.Or(p.ClientConnections, defaultClients)
	if p.Hold == unset && p.Supervised() {
		p.Hold = defaultHold
	}
	p.Hold = max(p.Hold, 0)
	for _, server := range p.Servers {
		p.Placement.Servers = append(p.Placement.Servers, shard.Server{Name: server.ShardName(), Weight: server.Weight})
	}
	return p, p.check()
}

func (p *Pool) keys(dir string) keys {
	return keys{
		"listen":             scalar(&p.Listen, parseListen),
		"tls":                listenerTLS(&p.TLS, dir),
		"client_connections": number(&p.ClientConnections, 0),
		"client_buffer":      size(&p.ClientBuffer),
		"reply_memory":       size(&p.ReplyMemory),
		"max_request":        size(&p.MaxRequest),
		"tcpkeepalive":       flag(new(bool)), // it is always on

		"servers":       list(&p.Servers, func(s *Server) func(*yaml.Node) error { return scalar(s, parseServer) }),
		"distribution":  text(&p.Placement.Distribution),
		"hash":          text(&p.Placement.Hash),
		"hash_tag":      text(&p.Placement.HashTag),
		"hash_unsigned": flag(&p.Placement.UnsignedChars),
		"placement":     text(&p.PlacementName),
		"bounds":        list(&p.Placement.Bounds, text),

		"redis_user":           text(&p.RedisUser),
		"redis_auth":           text(&p.RedisAuth),
		"redis_db":             number(&p.RedisDB, 0),
		"server_tls":           dialerTLS(&p.ServerTLS, dir),
		"server_connections":   number(&p.ServerConnections, 1),
		"preconnect":           flag(&p.Preconnect),
		"timeout":              duration(&p.Timeout, 0),
		"auto_eject_hosts":     flag(&p.AutoEjectHosts),
		"server_failure_limit": number(&p.ServerFailureLimit, 0),
		"server_retry_timeout": duration(&p.ServerRetryTimeout, time.Millisecond),

		"sentinels":       list(&p.Sentinels, address),
		"sentinel_user":   text(&p.SentinelAccess.User),
		"sentinel_auth":   text(&p.SentinelAccess.Password),
		"sentinel_tls":    dialerTLS(&p.SentinelAccess.TLS, dir),
		"hold":            duration(&p.Hold, 0),
		"hold_memory":     size(&p.HoldMemory),
		"confirm":         number(&p.Confirm, 0),
		"confirm_timeout": duration(&p.ConfirmTimeout, time.Millisecond),

		"reads":   policy(&p.Reads),
		"max_lag": duration(&p.MaxLag, leastLag),
		"weights": p.readWeights,
		"classes": list(&p.Classes, func(c *Class) func(*yaml.Node) error { return c.read }),
	}
}

func (p *Pool) readWeights(mapping *yaml.Node) error {
	p.Weights = map[string]int{}
	return eachKey(mapping, func(key string, value *yaml.Node) error {
		node, err := parseNode(key, Master)
		if err == nil {
			p.Weights[node], err = parseNumber(value.Value, 0, math.MaxUint16)
		}
		return err
	})
}

func (c *Class) read(mapping *yaml.Node) error {
	c.Reads = balance.LeastLoad
	err := keys{
		"name":     text(&c.Name),
		"commands": list(&c.Commands, text),
		"prefixes": list(&c.Prefixes, text),
		"reads":    policy(&c.Reads),
		"nodes": list(&c.Nodes, func(node *string) func(*yaml.Node) error {
			return scalar(node, func(text string) (string, error) { return parseNode(text, Master, Replicas) })
		}),
	}.read(mapping)
	for i, command := range c.Commands {
		c.Commands[i] = strings.ToLower(command)
	}
	switch {
	case err != nil:
		return err
	case c.Name == "" || len(c.Commands)+len(c.Prefixes) == 0:
		return errors.New("a class needs a name, and commands or prefixes")
	case (len(c.Nodes) == 0) != (c.Reads == balance.Master):
		return fmt.Errorf("class %q needs either nodes or reads: master", c.Name)
	}
	return nil
}

func (p *Pool) check() error {
	switch {
	case p.Listen.Address == "":
		return errors.New("listen is missing")
	case len(p.Servers) == 0:
		return errors.New("servers is missing")
	case p.RedisUser != "" && p.RedisAuth == "":
		return errors.New("redis_user needs redis_auth")
	case p.Supervised() && p.AutoEjectHosts:
		return errors.New("auto_eject_hosts does not go with sentinels: it would move keys to other groups during a failover")
	case !p.Supervised() && p.Balanced():
		return errors.New("reads and classes need sentinels, which tell the proxy of the replicas")
	case len(p.Weights) > 0 && !p.Balanced():
		return errors.New("weights have no effect with reads: master")
	}
	for i, monitor := range p.Sentinels {
		if slices.Contains(p.Sentinels[:i], monitor) {
			return fmt.Errorf("sentinel %s is listed twice", monitor)
		}
	}
	for _, server := range p.Servers {
		if p.Supervised() && server.Name == "" {
			return fmt.Errorf("server %s needs its group's name after the weight, as the pool has sentinels", server.Addr())
		}
		if !p.Supervised() && server.Host == "" {
			return fmt.Errorf("server %q needs host:port:weight, as the pool has no sentinels", server.Name)
		}
	}
	_, err := shard.New(p.Placement)
	return err
}
