// Package words splits and quotes lines as Redis does in config files and inline commands.
package words

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ErrUnbalancedQuotes is returned for a quote that is not closed, or is closed in the middle of a word.
var ErrUnbalancedQuotes = errors.New("unbalanced quotes")

const (
	spaces = " \t\r\n\v\f"
	// Inside double quotes, a backslash and a letter of escapeLetters stand for the matching byte of escapedBytes.
	escapeLetters = `nrtab"\`
	escapedBytes  = "\n\r\t\a\b\"\\"
)

// Split returns the words of a line. A word may be "double quoted", with \n, \r, \t, \a, \b and \xHH
// escapes, or 'single quoted', where only \' is special.
func Split(line string) ([]string, error) {
	var words []string
	for {
		line = strings.TrimLeft(line, spaces)
		if line == "" {
			return words, nil
		}
		end := strings.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			return append(words, line), nil
		}
		word, rest := line[:end], line[end:]
		if rest[0] == '"' || rest[0] == '\'' {
			quoted, after, err := unquote(rest)
			if err != nil {
				return nil, err
			}
			word, rest = word+quoted, after
		}
		words, line = append(words, word), rest
	}
}

// unquote reads the quoted text that line starts with.
func unquote(line string) (text, rest string, err error) {
	quote := line[0]
	var out []byte
	for rest = line[1:]; rest != ""; {
		if rest[0] == quote {
			if len(rest) > 1 && strings.IndexByte(spaces, rest[1]) < 0 {
				break
			}
			return string(out), rest[1:], nil
		}
		b, width := unescape(rest, quote)
		out, rest = append(out, b), rest[width:]
	}
	return "", "", ErrUnbalancedQuotes
}

// unescape returns the first byte that text stands for, and how much of text spells it.
func unescape(text string, quote byte) (b byte, width int) {
	if text[0] != '\\' || len(text) < 2 || (quote == '\'' && text[1] != '\'') {
		return text[0], 1
	}
	if text[1] == 'x' && len(text) >= 4 {
		if value, err := strconv.ParseUint(text[2:4], 16, 8); err == nil {
			return byte(value), 4
		}
	}
	if i := strings.IndexByte(escapeLetters, text[1]); i >= 0 {
		return escapedBytes[i], 2
	}
	return text[1], 2
}

// Quote returns text that Split reads as exactly this word. A plain word is returned as it is.
func Quote(word string) string {
	special := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' || r == '\\' }
	if word != "" && !strings.ContainsFunc(word, special) {
		return word
	}
	out := []byte{'"'}
	for _, b := range []byte(word) {
		switch i := strings.IndexByte(escapedBytes, b); {
		case i >= 0:
			out = append(out, '\\', escapeLetters[i])
		case b < ' ' || b > '~':
			out = fmt.Appendf(out, `\x%02x`, b)
		default:
			out = append(out, b)
		}
	}
	return string(append(out, '"'))
}

// Join returns the line that Split reads as these words.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
