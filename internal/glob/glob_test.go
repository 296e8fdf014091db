package glob

import (
	"strings"
	"testing"
)

func TestMatchFollowsRedis(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"*", "", true},
		{"", "", true},
		{"", "a", false},
		{"?", "", false},
		{"a**", "a", true},
		{"*-master", "+switch-master", true},
		{"switch-master", "+switch-master", false},
		{"[-+]sdown", "+sdown", true},
		{"[-+]sdown", "-sdown", true},
		{"[-+]sdown", "+odown", false},
		{"[^a-c]x", "dx", true},
		{"[^a-c]x", "bx", false},
		{"[c-a]", "b", true},
		{`[\]]`, "]", true},
		{"[ab", "b", true},
		{`\*`, "*", true},
		{`\*`, "a", false},
		{`a\`, `a\`, true},
		{"a*b*c", "abxbxc", true},
		{"a*b*c", "abxbxcx", false},
		// Exponential backtracking would never finish this one.
		{strings.Repeat("a*", 100) + "b", strings.Repeat("a", 1000), false},
	} {
		if got := Match(c.pattern, c.text); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.text, got)
		}
	}
}

func TestAQuotedTextMatchesOnlyItself(t *testing.T) {
	texts := []string{"", "a", "*", "?", "[a]", "[^b]", `\a`, `a\`, "\xff"}
	for _, quoted := range texts {
		for _, text := range texts {
			if got := Match(Quote(quoted), text); got != (text == quoted) {
				t.Errorf("Match(%q, %q) = %v", Quote(quoted), text, got)
			}
		}
	}
}
