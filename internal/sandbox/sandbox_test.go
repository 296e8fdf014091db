package sandbox_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/sandbox"
	"github.com/picket-ha/picket/internal/status"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSandbox(t *testing.T) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.New()
	check(t, err)
	t.Cleanup(func() { check(t, box.Close()) })
	return box
}

func addServer(t *testing.T, box *sandbox.Sandbox, config ...string) *sandbox.Process {
	t.Helper()
	server, err := sandbox.FindServer()
	check(t, err)
	p, err := box.Add(sandbox.Spec{Name: "node", Program: server, Config: append(sandbox.NodeConfig(status.Addr{}), config...)})
	check(t, err)
	return p
}

func TestSandboxesNeverShareAPort(t *testing.T) {
	seen := make(map[int]bool)
	for range 4 {
		box := newSandbox(t)
		for range 150 {
			port, err := box.FreePort()
			check(t, err)
			if seen[port] || port >= 32768 {
				t.Fatalf("port %d is taken or ephemeral", port)
			}
			seen[port] = true
		}
	}
}

func TestFailedStartShowsTheLog(t *testing.T) {
	err := addServer(t, newSandbox(t), "no-such-directive yes").Start(t.Context())
	if err == nil || !strings.Contains(err.Error(), "no-such-directive") {
		t.Errorf("got %v", err)
	}
}

func TestMissingServerNamesTheDirectory(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(sandbox.ServerDirVariable, dir)
	if _, err := sandbox.FindServer(); !errors.Is(err, sandbox.ErrNoServer) || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v", err)
	}
}

func TestFrozenProcessStopsAndStartsElsewhere(t *testing.T) {
	p := addServer(t, newSandbox(t))
	check(t, p.Start(t.Context()))
	first := p.Addr()
	p.Freeze()
	check(t, p.Stop(t.Context()))
	if code := p.ExitCode(); code != 0 {
		t.Errorf("exit status %d", code)
	}
	check(t, p.Move())
	check(t, p.Start(t.Context()))
	if !p.Up() || p.Addr() == first {
		t.Errorf("up: %v, at %s, was at %s", p.Up(), p.Addr(), first)
	}
}

func TestFrozenChildDoesNotOutliveAKilledParent(t *testing.T) {
	const parentVariable = "SANDBOX_TEST_PARENT"
	if os.Getenv(parentVariable) != "" {
		p := addServer(t, newSandbox(t))
		check(t, p.Start(t.Context()))
		p.Freeze()
		fmt.Println(p.Addr())
		_, err := io.Copy(io.Discard, os.Stdin)
		check(t, err)
		return
	}

	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), parentVariable+"=1", "TMPDIR="+t.TempDir())
	_, err := parent.StdinPipe()
	check(t, err)
	output, err := parent.StdoutPipe()
	check(t, err)
	check(t, parent.Start())
	addr, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	conn, err := net.Dial("tcp", strings.TrimSpace(addr))
	check(t, err)
	defer conn.Close()

	check(t, parent.Process.Kill())
	_ = parent.Wait() // it was killed
	check(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the child is still there")
	}
}

func TestATakenNameIsRefusedAndItsFilesStay(t *testing.T) {
	box := newSandbox(t)
	first, err := box.Add(sandbox.Spec{Name: "node"})
	check(t, err)
	dump := first.DataDir + "/dump.rdb"
	check(t, os.WriteFile(dump, nil, 0o600))
	if _, err := box.Add(sandbox.Spec{Name: "node"}); err == nil {
		t.Error("the name was given out twice")
	}
	_, err = os.Stat(dump)
	check(t, err)
}
