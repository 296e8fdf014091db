package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// release is a set of Sentinel's releases.
type release int

const (
	redis6 release = 1 << iota
	redis7
	redis8
	valkey

	since7      = redis7 | redis8 | valkey
	since8      = redis8 | valkey
	allReleases = redis6 | since7
)

func releaseOf(t *testing.T, sentinel *harness.Monitor) release {
	t.Helper()
	info, err := sentinel.Info()
	harness.Check(t, err)
	switch version := info["redis_version"]; {
	case info["valkey_version"] != "":
		return valkey
	case strings.HasPrefix(version, "6."):
		return redis6
	case strings.HasPrefix(version, "7."):
		return redis7
	}
	return redis8
}

var (
	// varying matches the fields whose numbers differ from one moment or process to the next.
	varying = regexp.MustCompile(`^(id|link-pending-commands|last-.*|.*-time|info-refresh|slave-repl-offset|` +
		`age-seconds|entry-id|timestamp-.*)$`)
	digits = regexp.MustCompile(`^-?[\d.]+$`)
	// reworded matches the errors of Redis's core that have other words in releases other than Redis 8.
	reworded = regexp.MustCompile(`^(ERR unknown command|NOPERM|NOAUTH HELLO|ERR Can't execute)`)
)

// blur hides what may differ, and keeps its type and place.
func blur(r wireReply, against release) wireReply {
	if r.kind == '-' && against != redis8 {
		if start := reworded.FindString(r.text); start != "" {
			r.text = start
		}
	}
	for i := range r.items {
		r.items[i] = blur(r.items[i], against)
		if i%2 == 0 {
			continue
		}
		switch field, value := r.items[i-1].text, &r.items[i]; {
		case varying.MatchString(field):
			value.text = digits.ReplaceAllString(value.text, "N")
		case field == "client-info", against != redis8 && (field == "server" || field == "version" || field == "modules"):
			*value = wireReply{kind: value.kind}
		}
	}
	return r
}

// rival is one of the two clusters that get the same commands.
type rival struct {
	*harness.Cluster
	anonymize func(string) string
}

func newRival(t *testing.T, kind harness.Kind, options harness.Options) rival {
	t.Helper()
	options.Kind = kind
	c := harness.New(t, options)
	return rival{c, anonymizer(t, c)}
}

// transcript returns the first monitor's replies to commands that are separated by semicolons,
// or pipelined with ampersands.
// In them, PORT is the master's port, and CLOSED one that nothing listens on.
func (r rival) transcript(t *testing.T, commands string, closedPort int, against release) string {
	t.Helper()
	commands = strings.NewReplacer(" & ", "\r\n",
		"PORT", strconv.Itoa(r.Nodes[0].Addr().Port), "CLOSED", strconv.Itoa(closedPort)).Replace(commands)
	var lines []string
	for _, reply := range converse(t, "tcp", r.Monitors[0].Addr().String(), strings.Split(commands, "; ")...) {
		lines = append(lines, r.anonymize(blur(reply, against).String()))
	}
	return strings.Join(lines, "\n")
}

func TestRepliesAreSentinels(t *testing.T) {
	t.Parallel()
	options := harness.Options{Nodes: 2, Monitors: 2, DownAfter: time.Minute}
	picket, sentinel := newRival(t, harness.Picket, options), newRival(t, harness.Sentinel, options)
	against := releaseOf(t, sentinel.Monitors[0])
	closedPort, err := picket.Sandbox.FreePort()
	harness.Check(t, err)

	for _, protocol := range []int{2, 3} {
		for _, group := range conversations {
			if group.releases&against == 0 {
				continue
			}
			for _, commands := range group.commands {
				commands = fmt.Sprintf("HELLO %d; %s", protocol, commands)
				got, want := picket.transcript(t, commands, closedPort, against), sentinel.transcript(t, commands, closedPort, against)
				if got != want {
					t.Errorf("%s\n%s", commands, differingLines(got, want))
				}
			}
		}
		expectSameInfo(t, protocol, picket, sentinel)
	}
}

func differingLines(got, want string) string {
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	if len(gotLines) != len(wantLines) {
		return fmt.Sprintf("Picket:\n%s\nSentinel:\n%s", got, want)
	}
	var report strings.Builder
	for i := range gotLines {
		if gotLines[i] != wantLines[i] {
			fmt.Fprintf(&report, "  Picket: %s\nSentinel: %s\n", gotLines[i], wantLines[i])
		}
	}
	return report.String()
}

// expectSameInfo compares the lines that this release of Sentinel has. A busy machine may have put it into TILT.
func expectSameInfo(t *testing.T, protocol int, picket, sentinel rival) {
	t.Helper()
	tilt := regexp.MustCompile(`(tilt\w*):-?\d+`)
	section := func(r rival) []string {
		text := r.anonymize(ask(t, r.Monitors[0], fmt.Sprint("HELLO ", protocol), "INFO sentinel"))
		return strings.Split(tilt.ReplaceAllString(text, "$1:N"), "\r\n")
	}
	want := section(sentinel)
	got := slices.DeleteFunc(section(picket), func(line string) bool {
		return tilt.MatchString(strings.Replace(line, ":N", ":0", 1)) && !slices.Contains(want, line)
	})
	if !slices.Equal(got, want) {
		t.Errorf("INFO sentinel in RESP%d:\n  Picket: %q\nSentinel: %q", protocol, got, want)
	}
}
