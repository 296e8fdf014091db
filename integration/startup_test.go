package integration

import (
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

func TestWrongConfigNamesFileLineAndCause(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Nodes: 1, Monitors: harness.None})
	for line, cause := range map[string]string{
		"sentinel monitor other 127.0.0.1 1 0":    "quorum",
		"sentinel parallel-syncs mymaster plenty": "plenty",
		"sentinel parallel-syncs unwatched 1":     "no such master",
		"sentinel no-such-setting mymaster 1":     "no-such-setting",
		`requirepass "unfinished`:                 "quote",
	} {
		m := c.PrepareMonitor(harness.MonitorOptions{Config: []string{line}})
		text, err := os.ReadFile(m.ConfigPath)
		harness.Check(t, err)
		lastLine := strconv.Itoa(strings.Count(string(text), "\n"))

		harness.Check(t, m.Launch())
		harness.Eventually(t, "an exit on "+line, func() error {
			if m.Running() {
				return errors.New("it runs")
			}
			return nil
		})
		place := regexp.MustCompile(regexp.QuoteMeta(m.ConfigPath) + `\D{1,10}` + lastLine + `\b`)
		if log := m.Log(); m.ExitCode() != 1 || !place.MatchString(log) || !strings.Contains(strings.ToLower(log), cause) {
			t.Errorf("%s: want status 1, the file, line %s and %q; got status %d and:\n%s", line, lastLine, cause, m.ExitCode(), log)
		}
	}
}
