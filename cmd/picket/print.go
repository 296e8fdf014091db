package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// printable keeps text that came from a file or over the network from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func printableLines(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

// table prints aligned columns.
type table struct {
	out    *tabwriter.Writer
	indent string
}

func newTable(w io.Writer, indent string) table {
	return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), indent}
}

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.out, t.indent+strings.Join(texts, "\t"))
}

func (t table) flush() { _ = t.out.Flush() }
