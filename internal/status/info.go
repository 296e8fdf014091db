package status

import (
	"cmp"
	"strings"
	"unique"
)

// InfoText is a node's reply to INFO. Its sections are not all read equally often.
type InfoText struct {
	// Latest has the sections that decisions rest on. Earlier has the others, which are up to a minute older.
	Earlier InfoSections
	Latest  string
}

// String returns all the sections, those read earlier first.
func (t InfoText) String() string { return t.Earlier.String() + t.Latest }

// InfoSections is text from INFO. Most of that is the names of fields, which all servers of one version share.
type InfoSections struct {
	// Each has one line for every line of the text.
	names  unique.Handle[string]
	values string
}

// PackInfo keeps no reference to text.
func PackInfo(text string) InfoSections {
	var names, values strings.Builder
	for line := range strings.Lines(text) {
		split := strings.IndexByte(line, ':') + 1
		names.WriteString(line[:split] + "\n")
		values.WriteString(line[split:])
	}
	return InfoSections{unique.Make(names.String()), strings.Clone(values.String())}
}

func (s InfoSections) String() string {
	if s == (InfoSections{}) {
		return ""
	}
	var text strings.Builder
	values := s.values
	for name := range strings.Lines(s.names.Value()) {
		end := cmp.Or(strings.IndexByte(values, '\n')+1, len(values))
		text.WriteString(strings.TrimSuffix(name, "\n") + values[:end])
		values = values[end:]
	}
	return text.String()
}
