package harness

import (
	"os"
	"strconv"

	"github.com/picket-ha/picket/internal/sandbox"
)

// Twemproxy starts nutcracker on a YAML file, and returns once all its pools listen.
func (c *Cluster) Twemproxy(yaml string) *Process {
	c.t.Helper()
	p := c.newProcess(sandbox.Spec{Name: "twemproxy" + strconv.Itoa(len(c.Sandbox.Processes())), Program: "/bin/sh"}, nil)
	// The process's own port is that of its statistics, which opens after the pools'.
	script := `PATH=$PATH:/usr/sbin; exec nutcracker -c "$0.yml" -a ` + sandbox.Loopback + " -s " + strconv.Itoa(p.Addr().Port)
	Check(c.t, os.WriteFile(p.ConfigPath, []byte(script), 0o600))
	Check(c.t, os.WriteFile(p.ConfigPath+".yml", []byte(yaml), 0o600))
	p.Start()
	return p
}
