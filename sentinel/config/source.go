package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/picket-ha/picket/internal/words"
)

// Limits on the input, over the file, its includes and standard input together.
const (
	maxSize         = 8 << 20
	maxIncludeDepth = 16
)

var errTooLarge = fmt.Errorf("the configuration is larger than %d MiB", maxSize>>20)

// directive is one line. Its name is canonical, and has both words of "sentinel monitor".
type directive struct {
	name  string
	args  []string
	place Place
	// inFile is set if the line is in the config file itself, the only source that is rewritten.
	inFile bool
}

func newDirective(line []string) directive {
	d := directive{name: strings.ToLower(line[0]), args: line[1:]}
	if d.name == "sentinel" && len(d.args) > 0 {
		d.name, d.args = "sentinel "+canonical(d.args[0]), d.args[1:]
	}
	return d
}

// parseLine gives a directive with no name for a comment or an empty line.
func parseLine(line string) (directive, error) {
	if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
		return directive{}, nil
	}
	split, err := words.Split(line)
	if err != nil {
		return directive{}, err
	}
	return newDirective(split), nil
}

// readText returns the text with any byte-order mark obeyed, and every line ended by a line feed.
func readText(r io.Reader, limit int) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", errTooLarge
	}
	text, _, err := transform.String(unicode.BOMOverride(encoding.Nop.NewDecoder()), string(data))
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text, err
}

func readFile(path string, limit int) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	return readText(f, limit)
}

// Arguments is a command line in Sentinel's form: [FILE] [-] [--directive value...]...
type Arguments struct {
	File    string
	Stdin   bool
	options [][]string
}

// ParseArguments reads the words after the program's name.
func ParseArguments(args []string) (Arguments, error) {
	var a Arguments
	awaitsValue := false
	for i, arg := range args {
		isOption := strings.HasPrefix(arg, "--")
		switch {
		case arg == "-" && (i == 0 || i == len(args)-1) && !awaitsValue:
			a.Stdin = true
		case isOption && !awaitsValue:
			option, err := splitOption(arg)
			if err != nil {
				return a, &Error{Place{commandLine, len(a.options) + 1}, err}
			}
			a.options = append(a.options, option)
			// As in Redis, a first value may itself start with two dashes.
			awaitsValue = len(option) == 1 && !isModeFlag(option) && option[0] != "save"
		case len(a.options) > 0:
			last := len(a.options) - 1
			a.options[last], awaitsValue = append(a.options[last], arg), false
		case a.File == "":
			a.File = arg
		default:
			return a, &Error{Place{File: commandLine}, fmt.Errorf("expected a --directive after the config file, not %q", arg)}
		}
	}
	// No sentinel directive is one word long, so "--sentinel FILE" is the flag and the file.
	if a.File == "" && len(a.options) > 0 && len(a.options[0]) == 2 && isModeFlag(a.options[0][:1]) {
		a.File, a.options[0] = a.options[0][1], a.options[0][:1]
	}
	return a, nil
}

// splitOption reads "--port", "--port=1" and several words in one argument, such as "--sentinel announce-ip".
func splitOption(arg string) ([]string, error) {
	text := strings.TrimPrefix(arg, "--")
	if name, value, ok := strings.Cut(text, "="); ok && !strings.Contains(name, " ") {
		return []string{name, value}, nil
	}
	option, err := words.Split(text)
	if err == nil && len(option) == 0 {
		err = errors.New("a directive's name must follow --")
	}
	return option, err
}

func isModeFlag(option []string) bool { return slices.Equal(option, []string{"sentinel"}) }

// sources gathers the directives in order. It follows include, and dir, on which a relative include depends.
type sources struct {
	directives []directive
	dir        string
	size       int
	// fileText is the config file's own text.
	fileText string
}

func (s *sources) read(a Arguments, stdin io.Reader) error {
	if a.File != "" {
		text, err := readFile(a.File, maxSize)
		if err != nil {
			return &Error{Place{File: a.File}, err}
		}
		s.fileText = text
		if err := s.addText(a.File, text, 0, true); err != nil {
			return err
		}
	}
	if a.Stdin {
		text, err := readText(stdin, maxSize-s.size)
		if err != nil {
			return &Error{Place{File: standardInput}, err}
		}
		if err := s.addText(standardInput, text, 0, false); err != nil {
			return err
		}
	}
	for i, option := range a.options {
		if isModeFlag(option) {
			continue
		}
		d := newDirective(option)
		d.place = Place{commandLine, i + 1}
		if err := s.add(d, 0); err != nil {
			return err
		}
	}
	return nil
}

func (s *sources) addText(name, text string, depth int, inFile bool) error {
	s.size += len(text)
	place := Place{File: name}
	for line := range strings.Lines(text) {
		place.Line++
		d, err := parseLine(line)
		if err != nil {
			return &Error{place, err}
		}
		if d.name == "" && d.args == nil {
			continue
		}
		d.place, d.inFile = place, inFile
		if err := s.add(d, depth); err != nil {
			return err
		}
	}
	return nil
}

func (s *sources) add(d directive, depth int) error {
	if d.name != "dir" && d.name != "include" {
		s.directives = append(s.directives, d)
		return nil
	}
	if err := d.takes("PATH"); err != nil {
		return d.fail(err)
	}
	path := d.args[0]
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.dir, path)
	}
	if d.name == "include" {
		return s.include(d, path, depth+1)
	}
	if info, err := os.Stat(path); err != nil {
		return d.fail(err)
	} else if !info.IsDir() {
		return d.fail(fmt.Errorf("%s is not a directory", path))
	}
	s.dir = filepath.Clean(path)
	s.directives = append(s.directives, d)
	return nil
}

func (s *sources) include(d directive, pattern string, depth int) error {
	if depth > maxIncludeDepth {
		return d.fail(fmt.Errorf("includes are nested more than %d deep; does a file include itself?", maxIncludeDepth))
	}
	paths := []string{pattern}
	if strings.ContainsAny(d.args[0], "*?[") {
		var err error
		if paths, err = filepath.Glob(pattern); err != nil {
			return d.fail(err)
		}
	}
	for _, path := range paths {
		text, err := readFile(path, max(maxSize-s.size, 0))
		if err != nil {
			return d.fail(err)
		}
		if err := s.addText(path, text, depth, false); err != nil {
			return err
		}
	}
	return nil
}

// takes checks the number of arguments against their names.
func (d directive) takes(names ...string) error {
	if len(d.args) == len(names) {
		return nil
	}
	hint := ""
	if len(d.args) > len(names) && strings.HasPrefix(d.args[len(names)], "#") {
		hint = "; a comment needs a line of its own"
	}
	return fmt.Errorf("wrong number of arguments: expected %s%s", strings.Join(names, " "), hint)
}

func (d directive) fail(cause error) error {
	return &Error{d.place, fmt.Errorf("%s: %w", d.name, cause)}
}
