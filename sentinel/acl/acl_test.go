package acl

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var testCommands = []Command{
	{Name: "ping", Categories: []string{"fast"}},
	{Name: "info", Categories: []string{"slow"}},
	{Name: "subscribe", Categories: []string{"pubsub"}, Channels: AllAreChannels},
	{Name: "psubscribe", Categories: []string{"pubsub"}, Channels: AllArePatterns},
	{Name: "publish", Categories: []string{"pubsub"}, Channels: FirstIsChannel},
	{Name: "sentinel", Categories: []string{"admin"}},
	{Name: "sentinel|masters", CoveredBy: []string{"sentinel"}, Categories: []string{"admin"}},
	{Name: "sentinel|set", CoveredBy: []string{"sentinel"}, Categories: []string{"admin"}},
}

func newUsers(t *testing.T, options Options, lines ...string) *Users {
	t.Helper()
	options.Commands = testCommands
	users, err := New(options)
	must(t, err)
	for _, line := range lines {
		must(t, users.Declare(strings.Fields(line)))
	}
	return users
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func check(user *User, request string) Reason {
	words := strings.Fields(request)
	i := slices.IndexFunc(testCommands, func(c Command) bool { return c.Name == words[0] })
	return user.Check(&testCommands[i], words[1:]).Reason
}

func logsIn(users *Users, name, password string) bool {
	_, ok := users.Authenticate(name, password)
	return ok
}

func TestRulesDecideWhatRuns(t *testing.T) {
	for _, c := range []struct {
		rules, request string
		want           Reason
	}{
		{"", "ping", ReasonCommand},
		{"+PING", "ping", ""},
		{"+@all -@admin", "sentinel|set", ReasonCommand},
		{"+@all -@admin +sentinel|masters", "sentinel|masters", ""},
		{"+sentinel|masters -sentinel", "sentinel|masters", ReasonCommand},
		{"+sentinel -sentinel|set", "sentinel|masters", ""},
		{"+sentinel -sentinel|set", "sentinel|set", ReasonCommand},
		{"+@all reset", "ping", ReasonCommand},
		{"+info|server", "info SERVER", ""},
		{"+info|server", "info", ReasonCommand},
		{"+@pubsub", "subscribe a", ReasonChannel},
		{"+@pubsub &a*", "subscribe ab ac", ""},
		{"+@pubsub &a*", "subscribe ab b", ReasonChannel},
		{"+@pubsub &a*", "publish ab b", ""},
		{"+@pubsub &a*", "psubscribe a*", ""},
		{"+@pubsub &a?", "psubscribe a*", ReasonChannel},
		{"+@pubsub allchannels", "psubscribe a*", ""},
		{"&b (+subscribe &a)", "subscribe a", ""},
		{"&b (+subscribe &a)", "subscribe b", ReasonChannel},
		{"(+ping) clearselectors", "ping", ReasonCommand},
	} {
		user, _ := newUsers(t, Options{}, "u "+c.rules).Lookup("u")
		if got := check(user, c.request); got != c.want {
			t.Errorf("under %q, %q was refused for %q, want %q", c.rules, c.request, got, c.want)
		}
	}
}

func TestPubSubDefaultGrantsNewUsersEveryChannel(t *testing.T) {
	user, _ := newUsers(t, Options{AllChannels: true}, "u +subscribe").Lookup("u")
	if check(user, "subscribe a") != "" || !user.MayListen("*", true) {
		t.Errorf("channels refused to %v", user)
	}
}

func TestOnlyAnEnabledUsersPasswordsLogIn(t *testing.T) {
	users := newUsers(t, Options{RequirePass: "secret"},
		"two on >a >b >c <c", "hashed on #"+hashOf("h"), "disabled off >a", "any on nopass", "none on")
	for login, want := range map[string]bool{
		"default secret": true, "default ": false, "two a": true, "two b": true, "two c": false,
		"hashed h": true, "hashed " + hashOf("h"): false, "disabled a": false, "any x": true, "none ": false, "nobody a": false,
	} {
		if name, password, _ := strings.Cut(login, " "); logsIn(users, name, password) != want {
			t.Errorf("login %q: want %v", login, want)
		}
	}
}

func TestRequirePassIsNotCancelledByAnOpenDefaultUser(t *testing.T) {
	users := newUsers(t, Options{RequirePass: "secret"}, "default on nopass sanitize-payload ~* &* +@all")
	if users.Default().Open() || !logsIn(users, "default", "secret") {
		t.Errorf("got %v", users.Default())
	}
	if lines := users.ConfigLines(); lines != nil {
		t.Errorf("%q would outrank the next requirepass", lines)
	}
}

func TestBadRuleIsNamedAndChangesNothing(t *testing.T) {
	users := newUsers(t, Options{}, "u on >a +ping")
	user, _ := users.Lookup("u")
	before := user.String()
	for rules, want := range map[string]string{
		"+get":             "'+get': Unknown command",
		"+sentinel|nosuch": "'+sentinel|nosuch': Unknown command",
		"-@nosuch":         "'-@nosuch': Unknown command",
		"+":                "'+': Unknown command",
		"%X~a":             "'%X~a': Syntax error",
		"onn":              "'onn': Syntax error",
		"&* &a":            "'&a': Adding a pattern",
		"allkeys ~a":       "'~a': Adding a pattern",
		"(+ping":           "Unmatched parenthesis",
		"(&a))":            "Syntax error",
		"<hunter2":         "'<******': The password",
		"#hunter2":         "'#******': The password hash",
		"(+ping >hunter2)": "'(+ping >******': Syntax error",
	} {
		err := users.Set("u", strings.Fields("off <a -ping "+rules))
		if err == nil || !strings.Contains(err.Error(), want) || user.String() != before {
			t.Errorf("%q gave %v and left %v", rules, err, user)
		}
	}
}

func TestTextThatWouldBreakAFileIsRefused(t *testing.T) {
	users := newUsers(t, Options{})
	for _, line := range [][]string{{""}, {"a\nuser b"}, {"u", "&a\nuser b"}, {"u", "~a b"}, {"u", "+ping|a\nb"}} {
		if users.Set(line[0], line[1:]) == nil {
			t.Errorf("accepted %q", line)
		}
	}
}

func TestAUserIsDeclaredOnce(t *testing.T) {
	if newUsers(t, Options{}, "u on").Declare([]string{"u"}) == nil {
		t.Error("accepted a second line")
	}
}

func TestDeletedUserLosesItsRights(t *testing.T) {
	users := newUsers(t, Options{}, "u on nopass +@all")
	user, _ := users.Lookup("u")
	if _, err := users.Delete([]string{"u", "default"}); err == nil || user.Deleted() {
		t.Fatal("went ahead with deleting the default user")
	}
	deleted, err := users.Delete([]string{"u", "u", "nobody"})
	if err != nil || deleted != 1 || !user.Deleted() || check(user, "ping") == "" {
		t.Errorf("deleted %d, %v, leaving %v", deleted, err, user)
	}
}

func TestFileLoadsAsPeopleSaveItAndSavesPrivately(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.acl")
	must(t, os.WriteFile(path, []byte("\ufeff# ours\r\nUSER\ta on >it's\" alldbs +ping (+info ~k)\r\n\r\nuser b on"), 0o644))
	users := newUsers(t, Options{File: path, RequirePass: "secret"})
	if !logsIn(users, "a", `it's"`) || users.Default().Open() || users.ConfigLines() != nil || users.Declare([]string{"c"}) == nil {
		t.Fatalf("loaded %v", users.All())
	}
	a, _ := users.Lookup("a")
	saved := a.String()
	must(t, users.Save())
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("saved %v, %v", info, err)
	}
	must(t, users.Set("a", []string{"reset"}))
	must(t, users.Set("unsaved", nil))
	must(t, users.Load())
	if _, kept := users.Lookup("unsaved"); kept || a.String() != saved {
		t.Errorf("reloaded %v", users.All())
	}

	must(t, os.WriteFile(path, []byte("user a off\nuser b +nosuch\n"), 0o600))
	if err := users.Load(); err == nil || !strings.Contains(err.Error(), "users.acl:2: ACL rule '+nosuch'") || a.String() != saved {
		t.Errorf("a bad file gave %v and left %v", err, a)
	}
}

func TestSavingKeepsASymlink(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("target", []byte("user gone on nopass\n"), 0o600))
	must(t, os.Symlink("target", "link"))
	users := newUsers(t, Options{File: "link"})
	_, err := users.Delete([]string{"gone"})
	must(t, err)
	must(t, users.Save())
	if text, err := os.ReadFile("target"); err != nil || string(text) != users.Default().String()+"\n" {
		t.Errorf("the link's target holds %q, %v", text, err)
	}
}

func TestAPasswordAfterAnySpaceIsMasked(t *testing.T) {
	err := newUsers(t, Options{}).Set("u", []string{"(+ping\t>hunter2)"})
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestLogMergesRecentRefusalsAndStaysBounded(t *testing.T) {
	log, now := newUsers(t, Options{LogLength: 2}).Log(), time.Now()
	for _, name := range []string{"old", "a", "b", "a"} {
		log.Add(Denial{ReasonAuth, "auth"}, name, "", now)
	}
	if got := log.Latest(10); len(got) != 2 || got[0].Username != "a" || got[0].Count != 2 || got[1].ID != 2 {
		t.Errorf("logged %+v", got)
	}
	log.Add(Denial{ReasonAuth, "auth"}, "a", "", now.Add(2*mergeWindow))
	if got := log.Latest(1); got[0].Count != 1 {
		t.Errorf("merged into an old entry: %+v", got)
	}
}

func FuzzWrittenRulesRebuildTheSameUser(f *testing.F) {
	f.Add("on >a %R~k ~j &c -@all +sentinel -sentinel|set +info|cpu (+ping &*)")
	f.Add("nopass skip-sanitize-payload allkeys +@all -@admin ( +subscribe &a )")
	f.Fuzz(func(t *testing.T, rules string) {
		users := newUsers(t, Options{})
		if users.Set("u", strings.Split(rules, " ")) != nil {
			return
		}
		user, _ := users.Lookup("u")
		for _, line := range [][]string{user.Line(), strings.FieldsFunc(user.String(), isSpace)[1:]} {
			rebuilt := newUsers(t, Options{AllChannels: true})
			must(t, rebuilt.Declare(line))
			if got := rebuilt.ConfigLines(); !reflect.DeepEqual(got, users.ConfigLines()) {
				t.Fatalf("%q came back as %q", line, got)
			}
		}
	})
}
