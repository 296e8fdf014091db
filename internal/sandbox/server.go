package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/picket-ha/picket/internal/status"
)

// ServerDirVariable names a directory to take the server from instead of PATH.
const ServerDirVariable = "PICKET_SERVER_DIR"

// ErrNoServer means that neither Redis nor Valkey is installed.
var ErrNoServer = errors.New("found neither redis-server nor valkey-server")

// FindServer returns the path of redis-server or valkey-server.
func FindServer() (string, error) {
	return FindServerIn(os.Getenv(ServerDirVariable))
}

// FindServerIn returns the path of the server in dir, or on PATH if dir is empty.
func FindServerIn(dir string) (string, error) {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return filepath.Abs(path)
		}
	}
	if dir == "" {
		return "", fmt.Errorf("%w on PATH", ErrNoServer)
	}
	return "", fmt.Errorf("%w in %s", ErrNoServer, dir)
}

// NodeConfig is the config of a server that saves nothing and syncs its replicas without delay.
// It follows master, unless that is zero.
func NodeConfig(master status.Addr) []string {
	lines := []string{`save ""`, "repl-diskless-sync-delay 0"}
	if !master.IsZero() {
		lines = append(lines, fmt.Sprintf("replicaof %s %d", master.Host, master.Port))
	}
	return lines
}
