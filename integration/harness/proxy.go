package harness

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/picket-ha/picket/internal/sandbox"
	"github.com/picket-ha/picket/internal/status"
)

// Proxy is a picket proxy with one pool, named "pool". Do, Must and Client log in as the nodes' admin.
type Proxy struct {
	*Process
	// URL is where its metrics are.
	URL string
}

// ProxyOptions describe a proxy. The zero value follows every group of the cluster.
type ProxyOptions struct {
	// Servers are the lines of servers. The default names each group, with its first node.
	Servers []string
	// Fixed leaves out the sentinels, as does a cluster with no monitors.
	Fixed bool
	// Config holds more lines of the pool, such as "confirm: 1". One that sets sentinels replaces the cluster's.
	Config []string
	// Host defaults to a new one, if the cluster has hosts.
	Host *Host
}

// StartProxy starts a proxy, and waits until it answers.
func (c *Cluster) StartProxy(options ProxyOptions) *Proxy {
	c.t.Helper()
	p := c.PrepareProxy(options)
	p.Start()
	Eventually(c.t, p.String()+" to serve", func() error { return p.Do("PING").Err() })
	return p
}

// PrepareProxy writes a proxy's file, and does not start it.
func (c *Cluster) PrepareProxy(options ProxyOptions) *Proxy {
	c.t.Helper()
	if options.Host == nil && c.network != nil {
		options.Host = c.AddHost()
	}
	p := &Proxy{Process: c.newProcess(sandbox.Spec{
		Name: "proxy" + strconv.Itoa(len(c.Sandbox.Processes())), Program: Binary(c.t), Command: []string{"proxy"},
		Env: []string{"GORACE=atexit_sleep_ms=0"},
	}, options.Host)}
	port, err := c.Sandbox.FreePort()
	Check(c.t, err)
	web := status.Addr{Host: p.Addr().Host, Port: port}.String()
	p.Args, p.URL = []string{"--http", web}, "http://"+web
	p.User, p.Password = c.Options.Auth.Admin()
	p.Configure(options)
	return p
}

// Configure rewrites the file.
func (p *Proxy) Configure(options ProxyOptions) {
	c := p.cluster
	c.t.Helper()
	if options.Servers == nil {
		for _, g := range c.Groups {
			options.Servers = append(options.Servers, fmt.Sprintf("%s:1 %s", g.Nodes[0].Addr(), g.Name))
		}
	}
	lines := []string{"listen: " + strconv.Quote(p.Addr().String()), "redis: true", "servers: " + yamlList(options.Servers)}
	ownSentinels := slices.ContainsFunc(options.Config, func(line string) bool { return strings.HasPrefix(line, "sentinels:") })
	if !options.Fixed && !ownSentinels && len(c.Monitors) > 0 {
		lines = append(lines, "sentinels: "+yamlList(c.MonitorAddrs()))
	}
	user, password := c.Options.Auth.Admin()
	for key, value := range map[string]string{"redis_user": user, "redis_auth": password, "sentinel_auth": c.Options.MonitorPassword} {
		if value != "" {
			lines = append(lines, key+": "+value)
		}
	}
	if c.Options.TLS != nil {
		for _, key := range []string{"tls", "server_tls", "sentinel_tls"} {
			lines = append(lines, fmt.Sprintf("%s: {cert: %q, key: %q, ca: %q}", key,
				p.TLSFile("tls-cert-file"), p.TLSFile("tls-key-file"), p.TLSFile("tls-ca-cert-file")))
		}
	}
	text := "pool:\n  " + strings.Join(append(lines, options.Config...), "\n  ") + "\n"
	Check(c.t, os.WriteFile(p.ConfigPath, []byte(text), 0o600))
}

// Reload rewrites the file, and waits until the proxy has taken it up.
func (p *Proxy) Reload(options ProxyOptions) {
	const done = "The config has been reloaded"
	p.cluster.t.Helper()
	before := strings.Count(p.Log(), done)
	p.Configure(options)
	p.Signal(syscall.SIGHUP)
	Eventually(p.cluster.t, p.String()+" to reload", func() error {
		if strings.Count(p.Log(), done) == before {
			return fmt.Errorf("no new line has %q", done)
		}
		return nil
	})
}

func yamlList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
