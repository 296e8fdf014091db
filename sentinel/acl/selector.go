package acl

import (
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/glob"
)

// selector is one set of rights. A user may do whatever one of its selectors allows in full.
type selector struct {
	// allCommands decides for a command that no rule covers; otherwise the last rule that covers it does.
	allCommands bool
	commands    []commandRule
	// A monitor holds no keys: these patterns are only kept, to be written back.
	keys     []string
	channels []string
}

const (
	allKeys     = "~*"
	allChannels = "*"
)

func (s selector) clone() selector {
	s.commands, s.keys, s.channels = slices.Clone(s.commands), slices.Clone(s.keys), slices.Clone(s.channels)
	return s
}

func (s *selector) apply(rule string, known catalog) error {
	switch strings.ToLower(rule) {
	case "allkeys", "~*":
		s.keys = []string{allKeys}
	case "resetkeys":
		s.keys = nil
	case "allchannels", "&*":
		s.channels = []string{allChannels}
	case "resetchannels":
		s.channels = nil
	case "allcommands", "+@all":
		s.allCommands, s.commands = true, nil
	case "nocommands", "-@all":
		s.allCommands, s.commands = false, nil
	case "alldbs", "resetdbs": // Valkey writes these, and a monitor has no databases.
	default:
		return s.applyWithArgument(rule, known)
	}
	return nil
}

func (s *selector) applyWithArgument(rule string, known catalog) error {
	switch rule[0] {
	case '~', '%':
		return s.addKeys(rule)
	case '&':
		if slices.Contains(s.channels, allChannels) {
			return errAfterAllChannels
		}
		return addPattern(&s.channels, rule[1:])
	case '+', '-':
		parsed, err := known.parseRule(rule)
		if err != nil {
			return err
		}
		s.commands = append(slices.DeleteFunc(s.commands, parsed.supersedes), parsed)
		return nil
	}
	return errSyntax
}

func (s *selector) addKeys(rule string) error {
	if slices.Contains(s.keys, allKeys) {
		return errAfterAllKeys
	}
	access, pattern, found := strings.Cut(rule, "~")
	access = strings.ToUpper(access)
	if !found || !slices.Contains([]string{"", "%R", "%W", "%RW", "%WR"}, access) {
		return errSyntax
	}
	return addPattern(&s.keys, access+"~"+pattern)
}

func addPattern(patterns *[]string, pattern string) error {
	if hasSpace(pattern) {
		return errSyntax
	}
	if !slices.Contains(*patterns, pattern) {
		*patterns = append(*patterns, pattern)
	}
	return nil
}

// hasSpace reports whether text would not stay one word in an ACL file, which has no quoting.
func hasSpace(text string) bool { return strings.ContainsFunc(text, isSpace) }

func isSpace(r rune) bool { return r == ' ' || r == 0 || ('\t' <= r && r <= '\r') }

func (s *selector) check(command *Command, args []string) Denial {
	if !s.allowsCommand(command, args) {
		return Denial{Reason: ReasonCommand, Object: command.Name}
	}
	switch command.Channels {
	case NoChannels:
		return Denial{}
	case FirstIsChannel:
		args = args[:min(1, len(args))]
	}
	for _, channel := range args {
		if !s.allowsChannel(channel, command.Channels == AllArePatterns) {
			return Denial{Reason: ReasonChannel, Object: channel}
		}
	}
	return Denial{}
}

func (s *selector) allowsCommand(command *Command, args []string) bool {
	for _, rule := range slices.Backward(s.commands) {
		if rule.covers(command, args) {
			return rule.allow
		}
	}
	return s.allCommands
}

// allowsChannel wants a pattern to be granted word for word, as it may match more than a grant does.
func (s *selector) allowsChannel(name string, isPattern bool) bool {
	return slices.ContainsFunc(s.channels, func(granted string) bool {
		if isPattern {
			return granted == allChannels || granted == name
		}
		return glob.Match(granted, name)
	})
}

func (s *selector) commandRules() []string {
	rules := []string{commandRule{allow: s.allCommands, name: "@all"}.String()}
	for _, rule := range s.commands {
		rules = append(rules, rule.String())
	}
	return rules
}

func (s *selector) channelRules() []string {
	var rules []string
	for _, pattern := range s.channels {
		rules = append(rules, "&"+pattern)
	}
	return rules
}

// rules returns the rules that build this selector, whatever acl-pubsub-default is.
func (s *selector) rules() []string {
	rules := slices.Clone(s.keys)
	if !slices.Contains(s.channels, allChannels) {
		rules = append(rules, "resetchannels")
	}
	return slices.Concat(rules, s.channelRules(), s.commandRules())
}
