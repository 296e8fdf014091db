package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

// cli runs picket's commands as an operator would.
type cli struct {
	t *testing.T
	// flags follow each command's own arguments.
	flags []string
	env   []string
}

type cliResult struct {
	code           int
	stdout, stderr string
}

// newCLI names only the first monitor, and leaves time for a busy machine.
func newCLI(t *testing.T, c *harness.Cluster) cli {
	return cli{
		t: t, flags: []string{"--timeout", "20s"},
		env: []string{"PICKET_MONITOR=" + c.MonitorAddrs()[0], "PICKET_PASSWORD=" + c.Options.MonitorPassword},
	}
}

func (c cli) command(line string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), harness.Binary(c.t), append(strings.Fields(line), c.flags...)...)
	// The race detector would sleep for a second at each exit.
	cmd.Env = append(append(cmd.Environ(), "GORACE=atexit_sleep_ms=0"), c.env...)
	return cmd
}

func (c cli) run(line string) cliResult {
	c.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := c.command(line)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		c.t.Fatal(err)
	}
	return cliResult{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// check returns nil if the command exits with the code and prints each text, however columns are padded.
func (c cli) check(line string, code int, texts ...string) error {
	result := c.run(line)
	squeezed := strings.Join(strings.Fields(result.stdout+result.stderr), " ")
	matched := result.code == code && !strings.Contains(squeezed, "\x1b")
	for _, text := range texts {
		matched = matched && strings.Contains(squeezed, text)
	}
	if !matched {
		return fmt.Errorf("picket %s: want status %d and %q, got %d and:\n%s%s", line, code, texts, result.code, result.stdout, result.stderr)
	}
	return nil
}

func (c cli) expect(line string, code int, texts ...string) {
	c.t.Helper()
	harness.Check(c.t, c.check(line, code, texts...))
}

func (c cli) await(line string, code int, texts ...string) {
	c.t.Helper()
	harness.Eventually(c.t, "picket "+line, func() error { return c.check(line, code, texts...) })
}

func (c cli) decode(line string, into any) {
	c.t.Helper()
	result := c.run(line + " --json")
	if err := json.Unmarshal([]byte(result.stdout), into); err != nil || result.code != 0 {
		c.t.Fatalf("picket %s --json: %v: %+v", line, err, result)
	}
}
