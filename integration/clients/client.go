package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/sandbox"
)

const (
	programs  = "integration/clients/programs/"
	installed = ".tools/clients/"
	goProgram = installed + "write-go"

	// writeInterval is each program's rest between writes, and so the shortest outage that can be measured.
	writeInterval = 20 * time.Millisecond
)

// client is a program that adds 0, 1, 2 and so on to the set that bears its name, until it is killed.
// It takes its settings from the environment, and prints what parseOutput reads.
type client struct {
	name, program string
	// behindHAProxy marks a program that knows nothing of monitors.
	behindHAProxy bool
}

var clients = []client{
	{name: "go-redis", program: goProgram},
	{name: "rueidis", program: goProgram},
	{name: "ioredis", program: programs + "node/write.js"},
	{name: "node-redis", program: programs + "node/write.js"},
	{name: "redis-py", program: programs + "write.py"},
	{name: "redis-rb", program: programs + "write.rb"},
	{name: "Predis", program: programs + "write.php"},
	{name: "HAProxy", program: goProgram, behindHAProxy: true},
}

//go:embed haproxy.cfg.tmpl
var haproxyConfig string

// writer is a client that runs against one cluster.
type writer struct {
	client
	process *sandbox.Process
	haproxy *sandbox.Process // nil unless behindHAProxy
}

func (cl client) start(t harness.T, c *harness.Cluster) *writer {
	_, nodePassword := c.Options.Auth.Admin()
	w := &writer{client: cl, process: addProcess(t, c, cl.name, cl.program)}
	w.process.Env = []string{
		"CLIENT=" + cl.name,
		"GROUP=" + c.Name,
		"MONITORS=" + strings.Join(c.MonitorAddrs(), ","),
		"MONITOR_PASSWORD=" + c.Options.MonitorPassword,
		"NODE_PASSWORD=" + nodePassword,
		"INTERVAL_MS=" + strconv.FormatInt(writeInterval.Milliseconds(), 10),
		"NODE_PATH=" + absolute(t, installed+"node_modules"),
		fmt.Sprintf("PATH=%s:%s", absolute(t, installed+"python/bin"), os.Getenv("PATH")),
	}
	if cl.behindHAProxy {
		w.haproxy = startHAProxy(t, c, nodePassword)
		w.process.Env = append(w.process.Env, "HAPROXY="+w.haproxy.Addr().String())
	}
	harness.Check(t, w.process.Launch())
	return w
}

func startHAProxy(t harness.T, c *harness.Cluster, nodePassword string) *sandbox.Process {
	p := addProcess(t, c, "haproxy-server", programs+"haproxy.sh")
	var config bytes.Buffer
	harness.Check(t, template.Must(template.New("haproxy").Parse(haproxyConfig)).Execute(&config, struct {
		Listen, Group, MonitorPassword, NodePassword string
		Monitors                                     []string
		Nodes                                        []*harness.Node
	}{p.Addr().String(), c.Name, c.Options.MonitorPassword, nodePassword, c.MonitorAddrs(), c.Nodes}))
	harness.Check(t, os.WriteFile(p.ConfigPath, config.Bytes(), 0o600))
	harness.Check(t, p.Launch())
	return p
}

// addProcess puts a program in the cluster's sandbox, so that it never outlives the run.
func addProcess(t harness.T, c *harness.Cluster, name, program string) *sandbox.Process {
	p, err := c.Sandbox.Add(sandbox.Spec{Name: name, Program: absolute(t, program)})
	harness.Check(t, err)
	return p
}

func absolute(t harness.T, path string) string {
	path, err := filepath.Abs(path)
	harness.Check(t, err)
	return path
}

func (w *writer) output() output {
	if w.haproxy != nil {
		return parseOutput(w.haproxy.Log() + w.process.Log())
	}
	return parseOutput(w.process.Log())
}
