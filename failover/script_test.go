package failover_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket-ha/picket/failover/sim"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// TestScripts plays each file in testdata. Blank lines separate its blocks: commands (see
// [sim.Script]), a line of four dashes, and what they are expected to cause.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) { play(t, path) })
	}
}

func play(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	script := sim.NewScript()
	var played []string
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		commands, want, _ := strings.Cut(block+"\n", "----\n")
		got, err := script.Do(commands)
		if err != nil {
			t.Fatalf("%s----\n%v", commands, err)
		}
		if got != want && !*update {
			t.Fatalf("%s---- got\n%s---- want\n%sIf the change is meant, run go test ./failover -update", commands, got, want)
		}
		if got != "" {
			commands += "----\n" + got
		}
		played = append(played, commands)
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(played, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
