package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/picket-ha/picket/sentinel/acl"
)

// command is a row of the table, which drives dispatch, arity, ACL, COMMAND and HELP.
type command struct {
	name string
	// arity counts every word of the request; a negative one means "at least".
	arity int
	class class
	// run gets the words after the command's name. It writes a reply or returns an error, never both.
	// The slice is reused for the next request.
	run            func(c *client, args []string) error
	usage, summary string

	traits   trait
	channels acl.ChannelArgs
	// rightsOf names commands whose ACL rules also apply to this one.
	rightsOf    []string
	group       string
	subcommands []*command

	// These are derived from the above.
	acl    acl.Command
	byName map[string]*command
}

// class is a command's flags and ACL categories, as COMMAND shows them.
type class struct{ flags, categories string }

type trait uint8

const (
	// beforeLogin commands are open to anyone.
	beforeLogin trait = 1 << iota
	// whileSubscribed commands are open to a RESP2 subscriber.
	whileSubscribed
	// handshake commands are what a peer needs in order to connect. Neither maxclients nor a pause stops them.
	handshake
	// neverSilent commands answer even under CLIENT REPLY OFF or SKIP.
	neverSilent
	// steers marks the PICKET subcommands that change something. Whoever hides SENTINEL means to hide these too.
	steers
	// quick commands never wait, and have short replies. Other clients may be waiting for the same goroutine.
	quick
)

func (cmd *command) is(t trait) bool { return cmd.traits&t != 0 }

func (cmd *command) accepts(words int) bool {
	return words == cmd.arity || (cmd.arity < 0 && words >= -cmd.arity)
}

// commandSet is the table, indexed.
type commandSet struct {
	top []*command
	// all has each command followed by its subcommands.
	all    []*command
	byName map[string]*command
}

// Commands returns the commands that ACL rules may name.
func Commands() []acl.Command {
	var commands []acl.Command
	for _, cmd := range newCommandSet().all {
		commands = append(commands, cmd.acl)
	}
	return commands
}

func newCommandSet() *commandSet {
	set := &commandSet{top: commandTable(), byName: map[string]*command{}}
	for _, cmd := range set.top {
		set.add(cmd, cmd.name)
		set.byName[cmd.name] = cmd
		cmd.byName = map[string]*command{}
		for _, sub := range cmd.subcommands {
			sub.group, sub.rightsOf = cmd.group, append(sub.rightsOf, cmd.name)
			set.add(sub, cmd.name+"|"+sub.name)
			cmd.byName[sub.name] = sub
		}
	}
	return set
}

func (set *commandSet) add(cmd *command, fullName string) {
	cmd.acl = acl.Command{
		Name:       fullName,
		CoveredBy:  cmd.rightsOf,
		Categories: strings.Fields(cmd.class.categories),
		Channels:   cmd.channels,
	}
	set.all = append(set.all, cmd)
}

// rename changes only the names that requests use. ACL rules and COMMAND keep the originals.
func (set *commandSet) rename(renamed map[string]string) error {
	moved := map[string]*command{}
	for from := range renamed {
		if moved[from] = lookUp(set.byName, from); moved[from] == nil {
			return fmt.Errorf("rename-command: no such command %q", from)
		}
		switch moved[from].name {
		case "auth", "picket":
			return fmt.Errorf("rename-command: monitors reach each other with %q, so it must keep its name; use ACL rules instead", from)
		case "sentinel":
			maps.DeleteFunc(set.named("picket").byName, func(_ string, sub *command) bool { return sub.is(steers) })
		}
		delete(set.byName, strings.ToLower(from))
	}
	for _, from := range slices.Sorted(maps.Keys(renamed)) {
		to := string(appendLower(nil, renamed[from]))
		if set.byName[to] != nil {
			return fmt.Errorf("rename-command: the new name of %q is taken", from)
		}
		if to != "" {
			set.byName[to] = moved[from]
		}
	}
	return nil
}

// find returns the command or subcommand that a request names, and its arguments.
func (set *commandSet) find(words []string) (*command, []string, error) {
	cmd := lookUp(set.byName, words[0])
	if cmd == nil {
		return nil, nil, unknownCommand(words)
	}
	if len(cmd.subcommands) == 0 || len(words) == 1 {
		return cmd, words[1:], nil
	}
	sub := lookUp(cmd.byName, words[1])
	if sub == nil {
		return nil, nil, refusal(fmt.Sprintf("ERR unknown subcommand '%s'. Try %s HELP.",
			clip(words[1], maxEchoedBytes), strings.ToUpper(words[0])))
	}
	return sub, words[2:], nil
}

// named returns the command with a full name such as "client|id", or nil.
func (set *commandSet) named(fullName string) *command {
	for _, cmd := range set.all {
		if strings.EqualFold(cmd.acl.Name, fullName) {
			return cmd
		}
	}
	return nil
}

func lookUp(commands map[string]*command, name string) *command {
	var lower [32]byte
	return commands[string(appendLower(lower[:0], name))]
}

func appendLower(buffer []byte, name string) []byte {
	buffer = append(buffer, name...)
	for i, b := range buffer {
		if 'A' <= b && b <= 'Z' {
			buffer[i] = b + 'a' - 'A'
		}
	}
	return buffer
}
