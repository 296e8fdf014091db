package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

var (
	// incidental matches the events that either program publishes only in some runs, or on a busy machine,
	// and +reboot: Sentinel forgets the run id of a master that it has replaced.
	incidental = regexp.MustCompile(`^(.reboot|.tilt|-odown|.role-change|.sdown sentinel|.sdown slave \S+node[12])`)
	// counted matches what depends on which monitor is the first to act.
	counted = regexp.MustCompile(`monitor\d|#quorum \d| \d+$`)
)

// publishedInAFailover crashes the master, and brings it back. Its result lists what any monitor has published so far.
func publishedInAFailover(t *testing.T, r rival) func() []string {
	t.Helper()
	var subscribers []*harness.Events
	for _, m := range r.Monitors {
		subscribers = append(subscribers, m.Subscribe())
	}
	old := r.Nodes[0]
	old.Kill()
	for _, events := range subscribers {
		events.Wait("+switch-master", "+sdown slave "+old.Addr().String())
	}
	old.Start()
	r.WaitConverged()
	for _, events := range subscribers {
		events.Wait("-sdown slave " + old.Addr().String())
	}
	return func() []string {
		var all []string
		for _, events := range subscribers {
			for _, event := range events.Matching("") {
				all = append(all, counted.ReplaceAllString(r.anonymize(event.String()), "#"))
			}
		}
		slices.Sort(all)
		return slices.DeleteFunc(slices.Compact(all), incidental.MatchString)
	}
}

func TestEventsOfAFailoverAreSentinels(t *testing.T) {
	t.Parallel()
	options := harness.Options{DownAfter: 2 * time.Second, NodeConfig: harness.Lines{1: {"replica-priority 1"}}}
	sentinel := newRival(t, harness.Sentinel, options)
	for i, m := range sentinel.Monitors {
		// This shortens Sentinel's wait before it demotes the old master, from 7.0 on.
		m.Do("SENTINEL", "DEBUG", "publish-period", 200)
		if i > 0 {
			// With one candidate, the vote cannot split.
			m.Must("SENTINEL", "SET", "mymaster", "quorum", len(sentinel.Monitors)+1)
		}
	}
	want := publishedInAFailover(t, sentinel)()
	got := publishedInAFailover(t, newRival(t, harness.Picket, options))

	harness.Eventually(t, "the same events", func() error {
		got := got()
		if extra, missing := without(got, want), without(want, got); len(extra)+len(missing) > 0 {
			return fmt.Errorf("\nonly Picket:\n%s\nonly Sentinel:\n%s", strings.Join(extra, "\n"), strings.Join(missing, "\n"))
		}
		return nil
	})
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}
