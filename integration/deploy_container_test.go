//go:build netns

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/sandbox"
)

// containerUser is the Dockerfile's.
const containerUser = 65532

// enterContainer runs in a mount namespace of its own. The root that it makes has this machine's programs,
// and none of its settings or data. Its arguments are sources and targets to mount, "--" and the command.
const enterContainer = `set -e
mount -t tmpfs -o mode=755 none "$ROOT"
for path in /*; do
	case $path in /etc | /var | /run | /data | /tmp | /sys) continue ;; esac
	if [ -d "$path" ]; then mkdir "$ROOT$path"; mount --rbind "$path" "$ROOT$path"; fi
done
while [ "$1" != -- ]; do
	if [ -d "$1" ]; then mkdir -p "$ROOT$2"; else install -D /dev/null "$ROOT$2"; fi
	mount --bind "$1" "$ROOT$2"
	[ -d "$1" ] || mount -o remount,bind,ro "$ROOT$2"
	shift 2
done
shift
exec chroot --userspec="$OWNER" "$ROOT" env PATH=/image:/usr/bin:/bin "$@"
`

// engine stands in for a container engine: each container has its own network, files and name.
type engine struct {
	t       *testing.T
	cluster *harness.Cluster
	dir     string
	hosts   string
}

// container is an address, and the files that its commands see.
type container struct {
	*harness.Process
	engine *engine
	name   string
	user   int
	env    []string
	mounts []string
}

func newEngine(t *testing.T) *engine {
	c := harness.Prepare(t, harness.Options{Hosts: true, Nodes: 1, Monitors: harness.None})
	c.Nodes[0].Kill()
	e := &engine{t: t, cluster: c, dir: c.Sandbox.Dir, hosts: "127.0.0.1 localhost\n"}
	e.write("enter", enterContainer)
	return e
}

func (e *engine) write(name, text string) string {
	path := filepath.Join(e.dir, name)
	harness.Check(e.t, os.WriteFile(path, []byte(text), 0o755))
	return path
}

func (e *engine) add(name, domain string, user int) *container {
	server, err := sandbox.FindServer()
	harness.Check(e.t, err)
	// The harness lends a monitor's place: an address and a log.
	c := &container{Process: e.cluster.PrepareMonitor(harness.MonitorOptions{}).Process, engine: e, name: name, user: user}
	e.hosts += fmt.Sprintln(c.Addr().Host, name+domain)
	installation := filepath.Dir(filepath.Dir(server))
	c.mounts = []string{
		installation, installation,
		e.write("hosts", e.hosts), "/etc/hosts",
		e.write("nsswitch.conf", "hosts: files\n"), "/etc/nsswitch.conf",
		harness.Binary(e.t), "/image/picket",
		e.write("server", "#!/bin/sh\nexec "+server+" \"$@\"\n"), "/image/redis-server",
		e.write("cli", "#!/bin/sh\nexec "+strings.TrimSuffix(server, "server")+"cli \"$@\"\n"), "/image/redis-cli",
		e.write("entrypoint", "#!/bin/sh\nexec \"$@\"\n"), "/image/docker-entrypoint.sh",
	}
	return c
}

// addVolume mounts a directory that lasts across restarts.
func (c *container) addVolume(target string) {
	dir, err := os.MkdirTemp(c.DataDir, "")
	harness.Check(c.engine.t, err)
	harness.Check(c.engine.t, os.Chown(dir, c.user, c.user))
	c.mounts = append(c.mounts, dir, target)
}

func (c *container) commandLine(command []string) []string {
	line := append([]string{
		"env", "ROOT=" + c.DataDir + ".root", fmt.Sprintf("OWNER=%d:%[1]d", c.user), "HOSTNAME=" + c.name, "GORACE=atexit_sleep_ms=0",
	}, c.env...)
	harness.Check(c.engine.t, os.MkdirAll(c.DataDir+".root", 0o755))
	line = append(append(line, "unshare", "--mount", "sh", filepath.Join(c.engine.dir, "enter")), c.mounts...)
	return append(append(line, "--"), command...)
}

// launch starts the container's main command.
func (c *container) launch(command ...string) {
	// The sandbox passes a config file first.
	c.Program, c.Args = c.engine.write(c.name+".start", "#!/bin/sh\nshift\nexec \"$@\"\n"), c.commandLine(command)
	harness.Check(c.engine.t, c.Launch())
}

// await runs a command inside the container until it succeeds and prints the text.
func (c *container) await(text string, command ...string) {
	c.engine.t.Helper()
	harness.Eventually(c.engine.t, fmt.Sprint(command, " in ", c.name), func() error {
		line := c.commandLine(command)
		return c.Network.Enter(func() error {
			output, err := exec.CommandContext(c.engine.t.Context(), line[0], line[1:]...).CombinedOutput()
			if err != nil || !strings.Contains(strings.Join(strings.Fields(string(output)), " "), text) {
				return fmt.Errorf("want %q, got %w and:\n%s", text, err, output)
			}
			return nil
		})
	})
}
