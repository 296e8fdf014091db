package resp

import "strings"

// InfoFields returns the fields of a reply to INFO.
func InfoFields(reply []byte) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(string(Text(reply))) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}
