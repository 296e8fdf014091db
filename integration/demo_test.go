package integration

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/sandbox"
)

// runDemo runs picket demo, calls onLine with each line that it prints, and returns them all.
// It fails the test unless the demo succeeds and leaves no file and no process behind.
func runDemo(t *testing.T, onLine func(line string, demo *os.Process), args ...string) string {
	t.Helper()
	binary, dir := harness.Binary(t), t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	demo := exec.CommandContext(ctx, binary, append([]string{"demo"}, args...)...)
	demo.Env = append(os.Environ(), "TMPDIR="+dir)
	pipe, err := demo.StdoutPipe()
	harness.Check(t, err)
	demo.Stderr = demo.Stdout
	harness.Check(t, demo.Start())

	var output strings.Builder
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		output.WriteString(lines.Text() + "\n")
		onLine(lines.Text(), demo.Process)
	}
	if err := demo.Wait(); err != nil {
		t.Fatalf("the demo failed: %v\n%s", err, &output)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v behind (%v)", left, err)
	}
	for _, match := range regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(output.String(), -1) {
		if pid, _ := strconv.Atoi(match[1]); !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			t.Errorf("process %d outlived the demo", pid)
		}
	}
	return output.String()
}

func TestDemoShowsAFailoverAndCleansUp(t *testing.T) {
	t.Parallel()
	output := runDemo(t, func(string, *os.Process) {})
	for _, want := range []string{" pid ", "Dashboard: http://127.0.0.1:", "ms  killed", "ms  down", "ms  agreed", "ms  promoted", "ms  clients moved", "Writes lost: ", "Through the proxy"} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
}

func TestDemoCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	for _, cue := range []string{"Starting", "Writing", "Press Ctrl-C"} {
		t.Run(cue, func(t *testing.T) {
			t.Parallel()
			output := runDemo(t, func(line string, demo *os.Process) {
				if strings.HasPrefix(line, cue) {
					harness.Check(t, demo.Signal(os.Interrupt))
				}
			}, "--keep")
			if !strings.Contains(output, cue) {
				t.Errorf("the demo ended before it was interrupted:\n%s", output)
			}
		})
	}
}

func TestDemoWithoutAServerSaysWhatToDo(t *testing.T) {
	t.Parallel()
	demo := exec.CommandContext(t.Context(), harness.Binary(t), "demo")
	demo.Env = append(os.Environ(), sandbox.ServerDirVariable+"="+t.TempDir())
	if output, _ := demo.CombinedOutput(); demo.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), "install Redis or Valkey") {
		t.Errorf("%v:\n%s", demo.ProcessState, output)
	}
}
