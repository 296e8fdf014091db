// Package glob matches Redis's patterns: * ? [abc] [^a-c] and \ to escape.
package glob

import "strings"

var quoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Quote returns the pattern that matches text and nothing else.
func Quote(text string) string { return quoter.Replace(text) }

// Match reports whether pattern matches all of text, byte by byte. No pattern is invalid.
// The time it takes is at most proportional to the product of the two lengths.
func Match(pattern, text string) bool {
	// Only the latest star is ever retried: whatever an earlier one could take, it can take too.
	var retryPattern, retryText string
	for text != "" {
		if pattern != "" && pattern[0] == '*' {
			pattern = pattern[1:]
			if pattern == "" {
				return true
			}
			retryPattern, retryText = pattern, text
			continue
		}
		if rest, ok := matchByte(pattern, text[0]); ok {
			pattern, text = rest, text[1:]
			continue
		}
		if retryText == "" {
			return false
		}
		retryText = retryText[1:]
		pattern, text = retryPattern, retryText
	}
	for pattern != "" && pattern[0] == '*' {
		pattern = pattern[1:]
	}
	return pattern == ""
}

// matchByte matches b against the first element of pattern, and returns what follows that element.
func matchByte(pattern string, b byte) (rest string, ok bool) {
	switch {
	case pattern == "":
		return "", false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchClass(pattern[1:], b)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == b
	}
	return pattern[1:], pattern[0] == b
}

// matchClass matches b against the class after a [. One that is not closed ends with the pattern.
func matchClass(class string, b byte) (rest string, ok bool) {
	negated := class != "" && class[0] == '^'
	if negated {
		class = class[1:]
	}
	found := false
	for class != "" {
		low, high, width := class[0], class[0], 1
		switch {
		case class[0] == ']':
			return class[1:], found != negated
		case class[0] == '\\' && len(class) > 1:
			low, high, width = class[1], class[1], 2
		case len(class) > 2 && class[1] == '-':
			low, high, width = min(class[0], class[2]), max(class[0], class[2]), 3
		}
		found = found || (low <= b && b <= high)
		class = class[width:]
	}
	return "", found != negated
}
