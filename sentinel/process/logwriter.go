package process

import (
	"context"
	"errors"
	"fmt"
	"log/syslog"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/picket-ha/picket/sentinel/config"
)

const (
	logQueueLength = 8192
	flushTimeout   = time.Second
)

type logLine struct {
	at    time.Time
	level zapcore.Level
	text  string
}

// logWriter stands between those who log and a disk or a pipe that may stall. It drops lines, and says so later.
type logWriter struct {
	lines   chan logLine
	flushes chan chan struct{}
	dropped atomic.Int64
	stop    context.CancelFunc
}

func startLogWriter(write func([]logLine) error) *logWriter {
	ctx, stop := context.WithCancel(context.Background())
	w := &logWriter{lines: make(chan logLine, logQueueLength), flushes: make(chan chan struct{}), stop: stop}
	go func() {
		for {
			select {
			case line := <-w.lines:
				w.drain([]logLine{line}, write)
			case done := <-w.flushes:
				w.drain(nil, write)
				close(done)
			case <-ctx.Done():
				return
			}
		}
	}()
	return w
}

func (w *logWriter) enqueue(line logLine) {
	select {
	case w.lines <- line:
	default:
		w.dropped.Add(1)
	}
}

func (w *logWriter) drain(batch []logLine, write func([]logLine) error) {
	for range len(w.lines) {
		batch = append(batch, <-w.lines)
	}
	count, dropped := int64(len(batch)), w.dropped.Swap(0)
	if dropped > 0 {
		text := fmt.Sprintf("%d log lines were dropped because the log could not be written in time", dropped)
		batch = append(batch, logLine{time.Now(), zapcore.WarnLevel, text})
	}
	if len(batch) > 0 && write(batch) != nil {
		w.dropped.Add(count + dropped)
	}
}

func (w *logWriter) flush() {
	done, timeout := make(chan struct{}), time.After(flushTimeout)
	select {
	case w.flushes <- done:
		select {
		case <-done:
		case <-timeout:
		}
	case <-timeout:
	}
}

// logOutput is the log file or standard output, and syslog.
type logOutput struct {
	settings config.Log
	syslog   *syslog.Writer
}

func (o *logOutput) write(lines []logLine) error {
	var text []byte
	for _, line := range lines {
		text = line.appendTo(text)
	}
	err := o.append(text)
	if o.settings.Syslog {
		o.sendToSyslog(lines)
	}
	return err
}

// append opens the file each time, so that rotating it needs no signal.
func (o *logOutput) append(text []byte) error {
	if o.settings.File == "" {
		_, err := os.Stdout.Write(text)
		return err
	}
	f, err := os.OpenFile(o.settings.File, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	// A crash would otherwise be reported only on standard error, which a daemon has closed.
	_ = debug.SetCrashOutput(f, debug.CrashOptions{}) // on failure the previous file stays
	_, err = f.Write(text)
	return errors.Join(err, f.Close())
}

var facilities = map[string]syslog.Priority{
	"user":   syslog.LOG_USER,
	"local0": syslog.LOG_LOCAL0, "local1": syslog.LOG_LOCAL1, "local2": syslog.LOG_LOCAL2, "local3": syslog.LOG_LOCAL3,
	"local4": syslog.LOG_LOCAL4, "local5": syslog.LOG_LOCAL5, "local6": syslog.LOG_LOCAL6, "local7": syslog.LOG_LOCAL7,
}

// sendToSyslog loses the lines while no daemon listens, as syslog(3) does.
func (o *logOutput) sendToSyslog(lines []logLine) {
	if o.syslog == nil {
		var err error
		if o.syslog, err = syslog.New(facilities[o.settings.SyslogFacility], o.settings.SyslogIdent); err != nil {
			return
		}
	}
	for _, line := range lines {
		switch line.level {
		case zapcore.DebugLevel:
			_ = o.syslog.Debug(line.text)
		case zapcore.InfoLevel:
			_ = o.syslog.Notice(line.text)
		default:
			_ = o.syslog.Warning(line.text)
		}
	}
}
