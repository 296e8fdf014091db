// Mutate tests the simulator. It builds it once for each safety check of failover/, with that check
// taken out, and fails unless a schedule then breaks a promise. Run it from the module's root:
//
//	go run ./failover/sim/mutate
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	count = flag.Int("count", 50000, "how many schedules a mutant may survive")
	only  = flag.String("only", "", "try only the mutants whose name contains this")

	failure = regexp.MustCompile(`(?m)^FAIL (.*): \d+ schedules, seeds \[(\d+)`)
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	original, err := build(dir, "original", nil)
	if err != nil {
		return err
	}
	var failures []error
	tried := 0
	for _, m := range mutants {
		if !strings.Contains(m.name, *only) {
			continue
		}
		tried++
		if err := m.try(dir, original); err != nil {
			failures = append(failures, fmt.Errorf("FAIL %s: %w", m.name, err))
		}
	}
	if tried == 0 {
		return fmt.Errorf("no mutant's name contains %q", *only)
	}
	return errors.Join(failures...)
}

func (m mutant) try(dir, original string) error {
	path := filepath.Join("failover", m.file)
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if n := strings.Count(string(source), m.old); n != 1 {
		return fmt.Errorf("its patch no longer applies: %s holds %q %d times", path, m.old, n)
	}
	patched := filepath.Join(dir, m.file)
	if err := os.WriteFile(patched, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600); err != nil {
		return err
	}
	simulate, err := build(dir, "mutant", map[string]string{path: patched})
	if err != nil {
		return err
	}
	out, err := exec.Command(simulate, "-first", "-count", fmt.Sprint(*count)).CombinedOutput()
	if err == nil {
		return fmt.Errorf("its removal went unnoticed in %d schedules", *count)
	}
	found := failure.FindStringSubmatch(string(out))
	if found == nil {
		return fmt.Errorf("the simulator failed without a violation: %w\n%s", err, out)
	}
	if exec.Command(original, "-seed", found[2]).Run() != nil {
		return fmt.Errorf("seed %s fails without the patch too", found[2])
	}
	fmt.Printf("caught  %-44s seed %-6s %s\n", m.name, found[2], found[1])
	return nil
}

// build compiles the simulator with some files replaced, and returns its path.
func build(dir, name string, replace map[string]string) (string, error) {
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, name)
	if err := os.WriteFile(binary+".json", overlay, 0o600); err != nil {
		return "", err
	}
	out, err := exec.Command("go", "build", "-overlay", binary+".json", "-o", binary, "./failover/sim/simulate").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return binary, nil
}
