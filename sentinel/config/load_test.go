package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/picket-ha/picket/internal/status"
)

const (
	watchM = "sentinel monitor m 127.0.0.1 6379 2\n"
	idA    = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	idB    = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
	conf   = "sentinel.conf"
)

func local(port int) status.Addr { return status.Addr{Host: "127.0.0.1", Port: port} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func write(t testing.TB, path, text string, mode os.FileMode) {
	t.Helper()
	_ = os.Remove(path)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	must(t, os.Chmod(path, mode))
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// given starts a test in an empty directory with this config file.
func given(t *testing.T, text string, mode os.FileMode) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, conf, text, mode)
}

func load(t testing.TB, args ...string) *Store {
	t.Helper()
	s, err := Load(append([]string{conf}, args...), nil)
	must(t, err)
	return s
}

func TestFilesAsPeopleSaveThemLoadLikeCleanOnes(t *testing.T) {
	lines := []string{
		"port 26380", "sentinel myid " + idA, "sentinel monitor m 127.0.0.1 6379 2",
		"sentinel down-after-milliseconds m 1000", `sentinel auth-pass m "pä ss"`, "picket-fencing m no",
	}
	clean := strings.Join(lines, "\n") + "\n"
	given(t, clean, 0o600)
	want := load(t).Config
	expect(t, "group", want.Groups, []Group{{
		Name: "m", Quorum: 2, DownAfter: time.Second, FailoverTimeout: 3 * time.Minute, ParallelSyncs: 1,
		AuthPass: "pä ss", CrashFailover: true, Learned: Learned{Master: local(6379)},
	}})

	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	slices.Reverse(lines)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           string(wide),
		"tabs and indents": strings.ReplaceAll(clean, "sentinel ", " \tsentinel\t "),
		"upper case":       strings.NewReplacer("sentinel monitor", "SENTINEL MONITOR", "port", "Port", " no", " NO").Replace(clean),
		"no final newline": strings.TrimSpace(clean),
		"any order":        strings.Join(lines, "\n"),
		"comments":         "# it's \"odd\n\n  # indented\n" + clean,
		"redis.conf lines": clean + "save 900 1\nmasterauth x\nlatency-tracking-info-percentiles 50 99\nprimaryauth y\n",
	} {
		write(t, conf, text, 0o600)
		expect(t, name, load(t).Config, want)
	}
}

func TestAMistakeNamesItsFileLineAndCause(t *testing.T) {
	for line, want := range map[string]string{
		"prot 1":                                   `unknown directive "prot"; the nearest valid one is "port"`,
		"sentinel down-after-miliseconds m 1":      `nearest valid one is "sentinel down-after-milliseconds"`,
		"sentinal monitor n 127.0.0.1 1 1":         `nearest valid one is "sentinel monitor"`,
		"parallel-syncs m 1":                       `nearest valid one is "sentinel parallel-syncs"`,
		"sentinel picket-fencing m no":             `nearest valid one is "picket-fencing"`,
		"sentinel quorum m 2":                      "the quorum is the last word",
		`""`:                                       "unknown directive",
		"port 70000":                               `"70000" is not a whole number from 0 to 65535`,
		"port 1 # why":                             "a comment needs a line of its own",
		"picket-http 8080":                         `"8080" is not HOST:PORT`,
		"port 0":                                   "nothing to listen on",
		"bind 127.0.0.1 # why":                     `"#" is not an IP address or a host name`,
		`requirepass "hunter2`:                     "unbalanced quotes",
		"requirepass hunter2 hunter2":              "wrong number of arguments",
		"sentinel down-after-milliseconds m 5s":    `"5s" is not a whole number`,
		"sentinel down-after-milliseconds M 5":     "no such master",
		"sentinel auth-pass hunter2":               "expected NAME VALUE",
		"sentinel auth-pass hunter2 m":             "no such master",
		"sentinel monitor m 127.0.0.1 6380 2":      "Duplicate master name",
		"sentinel monitor n 127.0.0.1:6379 2":      "expected NAME HOST PORT QUORUM",
		"sentinel monitor n 127.0.0.1 6379 0":      "Quorum must be 1 or greater",
		"sentinel monitor n 127.0.0.256 6379 1":    "Invalid IP address",
		"sentinel monitor n localhost 6379 1":      "resolve-hostnames yes",
		"sentinel myid abc":                        "exactly 40",
		"sentinel notification-script m ./nothing": "non existing or non executable",
		"picket-fencing m maybe":                   "not one of: yes, no",
		"dir nowhere":                              "no such file",
		"include nothing.conf":                     "no such file",
		"tls-port 26380":                           "needs tls-cert-file",
		"tls-auth-clients-user CN":                 "would not be safe",
	} {
		given(t, watchM+"\n"+line+"\n", 0o600)
		_, err := Load([]string{conf}, nil)
		mistake, ok := errors.AsType[*Error](err)
		if !ok || mistake.Place != (Place{conf, 3}) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want line 3 and %q", line, err, want)
		} else if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error shows a password: %v", err)
		}
	}
}

func TestABadUserRuleNamesItsLine(t *testing.T) {
	given(t, watchM+"user bob on >hunter2 frobnicate\n", 0o600)
	_, err := load(t).Config.NewUsers(nil)
	if err == nil || !strings.HasPrefix(err.Error(), "sentinel.conf, line 2: ") || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v", err)
	}
}

func TestInputPastTheLimitsIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"include " + conf:                  "nested more than 16 deep",
		strings.Repeat("#\n", maxSize/2+1): "larger than 8 MiB",
		"include /dev/zero":                "larger than 8 MiB",
	} {
		given(t, text, 0o600)
		if _, err := Load([]string{conf}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCommandLineForms(t *testing.T) {
	given(t, "port 1\nsentinel myid "+idA+"\n", 0o600)
	write(t, "same.conf", "port 2\nsentinel myid "+idA+"\nsentinel announce-ip ::1\nrequirepass --x\n"+watchM, 0o600)
	same, err := Load([]string{"same.conf"}, nil)
	must(t, err)
	for _, line := range []string{
		"sentinel.conf|--port|2|--sentinel|announce-ip|::1|--requirepass|--x|--sentinel|monitor|m|127.0.0.1|6379|2",
		"sentinel.conf|--sentinel|--port=2|--sentinel announce-ip|::1|--requirepass=--x|-",
		"--sentinel|sentinel.conf|--port|2|--requirepass|--x|--sentinel announce-ip ::1|--sentinel|-",
		"-|--port|2|--requirepass|--x|--sentinel|myid|" + idA + "|--sentinel|announce-ip|::1",
	} {
		s, err := Load(strings.Split(line, "|"), strings.NewReader("port 3\n"+watchM))
		must(t, err)
		s.Config.Path = same.Config.Path
		expect(t, line, s.Config, same.Config)
	}
	_, err = Load([]string{conf, "--port", "1", "--prot", "2"}, nil)
	if err == nil || !strings.HasPrefix(err.Error(), "command line, option 2: unknown directive") {
		t.Errorf("got %v", err)
	}
}

func TestRelativePathsFollowDir(t *testing.T) {
	given(t, "logfile log.txt\ndir sub\ninclude *.conf\ninclude none*.conf\nsentinel notification-script m notify\n", 0o600)
	must(t, os.Mkdir("sub", 0o700))
	write(t, "sub/a.conf", watchM, 0o600)
	write(t, "sub/notify", "#!/bin/sh\n", 0o700)
	sub, err := filepath.Abs("sub")
	must(t, err)
	c := load(t).Config
	expect(t, "log file", c.Log.File, filepath.Join(sub, "log.txt"))
	expect(t, "state directory", c.StateDir(), filepath.Join(sub, "picket-26379"))
	expect(t, "script", c.Groups[0].NotificationScript, "notify")
}

func TestWhatSentinelsHaveWrittenLoads(t *testing.T) {
	given(t, watchM+`
# Generated by CONFIG REWRITE
user default on nopass sanitize-payload ~* &* alldbs +@all
sentinel current-epoch 3
sentinel config-epoch m 7
sentinel leader-epoch m 6
sentinel primary-reboot-down-after-period m 5
sentinel known-slave m ::1 6380
sentinel known-replica m ::1 6380
sentinel known-sentinel m 127.0.0.1 26380
sentinel known-sentinel m 127.0.0.1 0 `+idA+`
sentinel known-sentinel m 127.0.0.1 26381 `+idB, 0o600)
	c := load(t).Config
	expect(t, "current epoch", c.CurrentEpoch, 7)
	expect(t, "reboot period", c.Groups[0].RebootDownAfter, 5*time.Millisecond)
	expect(t, "learned", c.Groups[0].Learned,
		Learned{local(6379), 7, 6, []status.Addr{{Host: "::1", Port: 6380}}, []Peer{{idB, local(26381)}}})
	_, err := c.NewUsers(nil)
	must(t, err)
}

func TestIgnoredDirectivesAreSortedAndHideNoRealOne(t *testing.T) {
	expect(t, "sorted", slices.IsSorted(ignored), true)
	for _, name := range slices.Concat(globalNames, groupNames) {
		expect(t, name+" is ignored", isIgnored(name), false)
	}
}

// FuzzLoad checks that a text is either refused with its place, or survives being saved and loaded again.
func FuzzLoad(f *testing.F) {
	f.Add(watchM + "SENTINEL auth-pass m \"a\\x00\\n\"\r\nsentinel rename-command m config 'c c'\nuser a on >b")
	f.Add("\ufeffsentinel known-sentinel \"m 2\" ::1 1 " + idA + "\nsentinel monitor \"m 2\" fe80::1%eth0 1 1\nloglevel DEBUG")
	f.Add("bind * -::*\npicket-confirmed-replicas m 1\nsentinel known-replica m 127.0.0.1 1\n" + watchM + "sentinel")
	f.Fuzz(func(t *testing.T, text string) {
		decoded, _ := readText(strings.NewReader(text), maxSize)
		for line := range strings.Lines(decoded) {
			if d, _ := parseLine(line); d.name == "dir" || d.name == "include" {
				return // these lead out of the test's directory
			}
		}
		given(t, text, 0o600)
		first, err := Load([]string{conf}, nil)
		if err != nil {
			if mistake, ok := errors.AsType[*Error](err); !ok || mistake.Place.File != conf {
				t.Fatalf("an error with no place: %v", err)
			}
			return
		}
		must(t, first.Save(first.Config, nil))
		must(t, os.RemoveAll(first.Config.StateDir()))
		again := load(t).Config
		if !first.Rewrites() {
			again.MyID = first.Config.MyID
		}
		expect(t, "after a rewrite", byKey(again.entries()), byKey(first.Config.entries()))
	})
}
