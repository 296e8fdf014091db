package sandbox

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/words"
)

// Configure writes the config file anew: bind, port and dir, then lines.
// Whatever the process wrote into the file is lost.
func (p *Process) Configure(lines ...string) error {
	addr := p.Addr()
	head := fmt.Sprintf("bind %s\nport %d\ndir %s\n", addr.Host, addr.Port, words.Quote(p.DataDir))
	return os.WriteFile(p.ConfigPath, []byte(head+strings.Join(lines, "\n")+"\n"), 0o600)
}

// AppendConfig adds lines to the config file, and keeps what the process wrote into it.
func (p *Process) AppendConfig(lines ...string) error {
	text, err := os.ReadFile(p.ConfigPath)
	if err != nil {
		return err
	}
	return os.WriteFile(p.ConfigPath, append(text, strings.Join(lines, "\n")+"\n"...), 0o600)
}

// Move gives the process a new port for its next start.
func (p *Process) Move() error {
	port, err := p.sandbox.FreePort()
	if err != nil {
		return err
	}
	p.mu.Lock()
	p.port = port
	p.mu.Unlock()
	return p.AppendConfig("port " + strconv.Itoa(port))
}

// Wipe empties the data directory. The config file stays.
func (p *Process) Wipe() error {
	if err := os.RemoveAll(p.DataDir); err != nil {
		return err
	}
	return os.Mkdir(p.DataDir, 0o700)
}

// Log returns the output of every run so far.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.LogPath) // there is none before the first run
	return string(text)
}
