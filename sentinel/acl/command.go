package acl

import (
	"slices"
	"strings"
)

// Command is what the rules need to know about a command or a subcommand.
type Command struct {
	// Name is in lower case: "ping", "sentinel" or "sentinel|masters".
	Name string
	// CoveredBy lists the other commands whose rules also apply to this one, such as its parent.
	CoveredBy []string
	// Categories are named without the @.
	Categories []string
	// Channels says which arguments are checked against the user's channels.
	Channels ChannelArgs
}

// ChannelArgs says which of a command's arguments name channels.
type ChannelArgs int

// The ways in which a command names channels.
const (
	NoChannels ChannelArgs = iota
	FirstIsChannel
	AllAreChannels
	AllArePatterns
)

// Categories returns every category that a rule may name. Most of them hold no command here.
func Categories() []string {
	return strings.Fields(`keyspace read write set sortedset list hash string array bitmap hyperloglog geo stream
		pubsub admin fast slow blocking dangerous connection transaction scripting`)
}

// commandRule allows or denies a command ("client"), a subcommand ("client|kill"), a category ("@admin"),
// or a command with one first argument ("info|server").
type commandRule struct {
	allow    bool
	name     string
	firstArg string
}

func (r commandRule) covers(command *Command, args []string) bool {
	if category, ok := strings.CutPrefix(r.name, "@"); ok {
		return slices.Contains(command.Categories, category)
	}
	if r.firstArg != "" {
		return r.name == command.Name && len(args) > 0 && strings.EqualFold(args[0], r.firstArg)
	}
	return r.name == command.Name || slices.Contains(command.CoveredBy, r.name)
}

// supersedes reports whether an older rule can no longer decide anything once r follows it.
func (r commandRule) supersedes(older commandRule) bool {
	if r.firstArg != "" {
		return r.name == older.name && r.firstArg == older.firstArg
	}
	return r.name == older.name || strings.HasPrefix(older.name, r.name+"|")
}

func (r commandRule) String() string {
	text := "-" + r.name
	if r.allow {
		text = "+" + r.name
	}
	if r.firstArg != "" {
		text += "|" + r.firstArg
	}
	return text
}

// catalog is the commands that rules may name.
type catalog []Command

func (c catalog) has(name string) bool {
	return slices.ContainsFunc(c, func(command Command) bool { return command.Name == name })
}

func (c catalog) hasSubcommands(name string) bool {
	return slices.ContainsFunc(c, func(command Command) bool { return strings.HasPrefix(command.Name, name+"|") })
}

// parseRule reads a rule that starts with + or -.
func (c catalog) parseRule(text string) (commandRule, error) {
	rule := commandRule{allow: text[0] == '+', name: strings.ToLower(text[1:])}
	category, isCategory := strings.CutPrefix(rule.name, "@")
	if c.has(rule.name) || (isCategory && slices.Contains(Categories(), category)) {
		return rule, nil
	}
	name, firstArg, _ := strings.Cut(rule.name, "|")
	switch {
	case !rule.allow || !c.has(name) || c.hasSubcommands(name):
		return rule, errUnknownName
	case firstArg == "" || hasSpace(firstArg):
		return rule, errSyntax
	}
	rule.name, rule.firstArg = name, firstArg
	return rule, nil
}
