package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mattn/go-isatty"

	"github.com/picket-ha/picket/internal/status"
)

// printable keeps text that came from a file or over the network from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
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

// tinted is text that has a colour on a terminal.
type tinted struct{ code, text string }

func good(text string) tinted   { return tinted{"32", text} }
func uneasy(text string) tinted { return tinted{"33", text} }
func bad(text string) tinted    { return tinted{"31", text} }
func strong(text string) tinted { return tinted{"1", text} }

func (t tinted) String() string { return t.text }

// printer is the way to the terminal for all that monitors say. Its arguments are made printable.
type printer struct {
	out              io.Writer
	terminal, colour bool
}

func newPrinter(out io.Writer) printer {
	file, isFile := out.(*os.File)
	terminal := isFile && isatty.IsTerminal(file.Fd()) && os.Getenv("TERM") != "dumb"
	return printer{out, terminal, terminal && os.Getenv("NO_COLOR") == ""}
}

func (p printer) render(value any) string {
	text := printable(fmt.Sprint(value))
	if t, ok := value.(tinted); ok && p.colour {
		return "\x1b[" + t.code + "m" + text + "\x1b[0m"
	}
	return text
}

func (p printer) line(format string, args ...any) {
	rendered := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case int, int64, uint64:
			rendered[i] = arg
		default:
			rendered[i] = p.render(arg)
		}
	}
	fmt.Fprintln(p.out, fmt.Sprintf(format, rendered...))
}

// json prints one line, or on a terminal an indented document.
func (p printer) json(value any) error {
	var encoded, text strings.Builder
	encoder := json.NewEncoder(&encoded)
	if encoder.SetEscapeHTML(false); p.terminal {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON allows the control characters above 0x1f as they are.
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(p.out, text.String())
	return err
}

// table aligns columns. Unlike text/tabwriter, it gives colours no width.
type table struct {
	printer
	indent string
	rows   [][]any
}

func (p printer) table(indent string, headings ...any) *table {
	t := &table{printer: p, indent: indent}
	if len(headings) > 0 {
		t.row(headings...)
	}
	return t
}

func (t *table) row(cells ...any) { t.rows = append(t.rows, cells) }

func (t *table) flush() {
	width := func(cell any) int { return utf8.RuneCountInString(fmt.Sprint(cell)) }
	widths := map[int]int{}
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	var text strings.Builder
	for _, row := range t.rows {
		line := t.indent
		for i, cell := range row {
			line += t.render(cell) + strings.Repeat(" ", widths[i]-width(cell)+2)
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	fmt.Fprint(t.out, text.String())
}

func addrOrDash(addr status.Addr) string {
	if addr.IsZero() {
		return "-"
	}
	return addr.String()
}

func clock(at time.Time) string { return at.Local().Format(time.DateTime) }

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// few lists names, and cuts a long list short.
func few(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
