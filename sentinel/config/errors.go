package config

import (
	"fmt"
)

// reply is an error in Sentinel's exact words, which go to a client after "ERR ".
type reply string

func (r reply) Error() string { return string(r) }

func replyf(format string, args ...any) error { return reply(fmt.Sprintf(format, args...)) }

// Replies that the caller gives itself.
const (
	// ErrBadHost answers SENTINEL MONITOR with a name that does not resolve. This package makes no lookups.
	ErrBadHost reply = "Invalid IP address or hostname specified"
	// ErrNotSaved answers a command after which Save failed. Save's own error is for the log.
	ErrNotSaved reply = "Failed to save config file. Check server logs."
)

func unknownOption(command, option string) error {
	return replyf("Unknown option or number of arguments for SENTINEL %s '%s'", command, option)
}

func invalidArgument(command, option, argument string) error {
	return replyf("Invalid argument '%s' for SENTINEL %s '%s'", argument, command, option)
}

// Place is where a directive was written. On the command line, Line counts the options.
type Place struct {
	File string
	Line int
}

// The sources of directives that are not files.
const (
	commandLine   = "command line"
	standardInput = "standard input"
)

func (p Place) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.File == commandLine:
		return fmt.Sprintf("%s, option %d", p.File, p.Line)
	default:
		return fmt.Sprintf("%s, line %d", p.File, p.Line)
	}
}

// Error is a mistake in the configuration. It does not repeat the line, which may hold a password.
type Error struct {
	Place Place
	Err   error
}

func (e *Error) Error() string { return e.Place.String() + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }
