package process

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/picket-ha/picket/sentinel/config"
)

// maxLogText bounds a line, as clients choose some of the text.
const maxLogText = 4096

// Log is a zap logger that writes Sentinel's line format and never makes its caller wait.
type Log struct {
	*zap.Logger
	level  zap.AtomicLevel
	writer *logWriter
}

// OpenLog checks that the log file can be written, and starts the writer.
func OpenLog(settings config.Log) (*Log, error) {
	out := &logOutput{settings: settings}
	if err := out.append(nil); err != nil && settings.File != "" && !IsDiskFull(err) {
		return nil, fmt.Errorf("cannot open the log file: %w", err)
	}
	return newLog(settings.Level, out.write), nil
}

func newLog(level string, write func([]logLine) error) *Log {
	l := &Log{level: zap.NewAtomicLevel(), writer: startLogWriter(write)}
	l.Logger = zap.New(&logCore{LevelEnabler: l.level, writer: l.writer})
	l.SetLevel(level)
	return l
}

// SetLevel takes a value of the loglevel directive.
func (l *Log) SetLevel(name string) {
	switch name {
	case "debug":
		l.level.SetLevel(zap.DebugLevel)
	case "warning":
		l.level.SetLevel(zap.WarnLevel)
	case "nothing":
		l.level.SetLevel(zapcore.InvalidLevel)
	default:
		l.level.SetLevel(zap.InfoLevel)
	}
}

// Close gives the queued lines a moment to be written, and stops the writer.
func (l *Log) Close() {
	l.writer.flush()
	l.writer.stop()
}

// logCore turns an entry into its message followed by key=value pairs.
type logCore struct {
	zapcore.LevelEnabler
	writer *logWriter
	// context is the text of the fields given to With.
	context string
}

func (c *logCore) With(fields []zapcore.Field) zapcore.Core {
	return &logCore{c.LevelEnabler, c.writer, c.context + formatFields(fields)}
}

func (c *logCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c *logCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	text := entry.Message + c.context + formatFields(fields)
	if entry.LoggerName != "" {
		text = entry.LoggerName + ": " + text
	}
	if len(text) > maxLogText {
		text = text[:maxLogText] + "..."
	}
	c.writer.enqueue(logLine{entry.Time, entry.Level, escape(text)})
	if entry.Level > zap.ErrorLevel {
		c.writer.flush() // the process is about to end
	}
	return nil
}

func (c *logCore) Sync() error {
	c.writer.flush()
	return nil
}

func formatFields(fields []zapcore.Field) string {
	var text strings.Builder
	for _, field := range fields {
		encoder := zapcore.NewMapObjectEncoder()
		field.AddTo(encoder)
		for _, key := range slices.Sorted(maps.Keys(encoder.Fields)) {
			value := fmt.Sprint(encoder.Fields[key])
			if value == "" || strings.ContainsAny(value, ` "=`) {
				value = strconv.Quote(value)
			}
			text.WriteString(" " + key + "=" + value)
		}
	}
	return text.String()
}

// escape keeps text from forging a line or driving a terminal.
func escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsPrint(r) && r != utf8.RuneError {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

func (l logLine) appendTo(text []byte) []byte {
	mark := '#'
	switch l.level {
	case zap.DebugLevel:
		mark = '.'
	case zap.InfoLevel:
		mark = '*'
	default:
	}
	return fmt.Appendf(text, "%d:X %s %c %s\n", os.Getpid(), l.at.Format("02 Jan 2006 15:04:05.000"), mark, l.text)
}
