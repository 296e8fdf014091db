package harness

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/redis/go-redis/v9/logging"
)

// Kind is the program that a monitor runs.
type Kind string

// The kinds of monitor. Sentinel is the one inside the server that the nodes run.
const (
	Picket   Kind = "picket"
	Sentinel Kind = "sentinel"
)

// DefaultKind is the kind of the monitors for which none is named.
func DefaultKind() Kind { return cmp.Or(Kind(os.Getenv("PICKET_TEST_KIND")), Picket) }

// picketBinary builds Picket at its first call.
var picketBinary func() (string, error)

// Main is a whole TestMain: it runs the tests against a Picket built with the race detector.
func Main(m interface{ Run() int }) {
	cleanup := Setup("-race")
	code := m.Run()
	cleanup()
	os.Exit(code)
}

// Setup prepares the harness for a program that is not a test.
// Picket is built once, with the given flags, when it is first needed; cleanup removes it.
func Setup(buildFlags ...string) (cleanup func()) {
	logging.Disable() // go-redis would log every fault that is injected
	var dir string
	picketBinary = sync.OnceValues(func() (path string, err error) {
		if given := os.Getenv("PICKET_BINARY"); given != "" {
			return filepath.Abs(given)
		}
		if dir, err = os.MkdirTemp("", "picket-build-"); err != nil {
			return "", err
		}
		path = filepath.Join(dir, "picket")
		build := exec.Command("go", "build", "-buildvcs=false", "-o", path)
		build.Args = append(append(build.Args, buildFlags...), "github.com/picket-ha/picket/cmd/picket")
		if output, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build picket: %w\n%s", err, output)
		}
		return path, nil
	})
	return func() { os.RemoveAll(dir) }
}

// Binary returns the path of the picket binary.
func Binary(t T) string {
	t.Helper()
	if picketBinary == nil {
		t.Fatalf("harness.Main or harness.Setup must be called first")
	}
	path, err := picketBinary()
	Check(t, err)
	return path
}
