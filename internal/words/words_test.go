package words

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestSplitFollowsRedisQuoting(t *testing.T) {
	for line, want := range map[string][]string{
		"":                     nil,
		" \t\r\n":              nil,
		"a  b\tc\r":            {"a", "b", "c"},
		`"a b" ''`:             {"a b", ""},
		`"\x41\n\"\\\q\xZZ"`:   {"A\n\"\\qxZZ"},
		`'it\'s \n'`:           {`it's \n`},
		`>"pass word" back\sl`: {">pass word", `back\sl`},
	} {
		if got, err := Split(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, %v; want %q", line, got, err, want)
		}
	}
}

func TestSplitRefusesUnbalancedQuotes(t *testing.T) {
	for _, line := range []string{`"a`, `'a`, `"a"b`, `'a'b`, `"a\"`, `"a\`} {
		if _, err := Split(line); !errors.Is(err, ErrUnbalancedQuotes) {
			t.Errorf("Split(%q) failed with %v", line, err)
		}
	}
}

func FuzzJoinedWordsSplitBack(f *testing.F) {
	f.Add("plain", "")
	f.Add("a b\r\nport 1", "\"'\\\x00\xff")
	f.Fuzz(func(t *testing.T, a, b string) {
		_, _ = Split(a) // must not panic
		line := Join(a, b)
		got, err := Split(line)
		if err != nil || !slices.Equal(got, []string{a, b}) || strings.ContainsAny(line, "\r\n") {
			t.Fatalf("%q split into %q, %v", line, got, err)
		}
	})
}
