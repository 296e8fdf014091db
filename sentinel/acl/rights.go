package acl

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// redisError is worded as Redis words it, since clients see it.
type redisError string

func (e redisError) Error() string { return string(e) }

const (
	errSyntax       redisError = "Syntax error"
	errUnknownName  redisError = "Unknown command or category name in ACL"
	errAfterAllKeys redisError = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and " +
		"does not have any effect. Try 'resetkeys' to start with an empty list of patterns"
	errAfterAllChannels redisError = "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and " +
		"does not have any effect. Try 'resetchannels' to start with an empty list of channels"
	errNoSuchPassword redisError = "The password you are trying to remove from the user does not exist"
	errBadHash        redisError = "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
	errBadUsername    redisError = "Usernames can't contain spaces or null characters"
	errDuplicateUser  redisError = "Duplicate user found. A user can only be defined once in config files"
	errDeleteDefault  redisError = "The 'default' user cannot be removed"
)

// RuleError is a rule that could not be applied.
type RuleError struct {
	// Rule has any password or hash masked.
	Rule string
	Err  error
}

func (e *RuleError) Error() string { return fmt.Sprintf("ACL rule '%s': %v", e.Rule, e.Err) }
func (e *RuleError) Unwrap() error { return e.Err }

// rights is all that the rules say about one user. It never changes once a User points to it.
type rights struct {
	enabled      bool
	noPassword   bool
	skipSanitize bool
	hashes       []string
	root         selector
	selectors    []selector
}

// grammar is what rules mean under one configuration.
type grammar struct {
	commands    catalog
	allChannels bool
}

func (g grammar) newSelector() selector {
	if g.allChannels {
		return selector{channels: []string{allChannels}}
	}
	return selector{}
}

func (g grammar) newRights() *rights { return &rights{root: g.newSelector()} }

// extend returns a copy of base with the rules applied.
func (g grammar) extend(base *rights, words []string) (*rights, error) {
	rules, err := joinSelectors(words)
	if err != nil {
		return nil, err
	}
	next := *base
	next.hashes, next.root, next.selectors = slices.Clone(base.hashes), base.root.clone(), slices.Clone(base.selectors)
	for _, rule := range rules {
		if err := g.apply(&next, rule); err != nil {
			return nil, &RuleError{Rule: masked(rule), Err: err}
		}
	}
	return &next, nil
}

func (g grammar) apply(r *rights, rule string) error {
	switch keyword := strings.ToLower(rule); keyword {
	case "":
	case "on", "off":
		r.enabled = keyword == "on"
	case "nopass", "resetpass":
		r.noPassword, r.hashes = keyword == "nopass", nil
	case "sanitize-payload", "skip-sanitize-payload":
		r.skipSanitize = keyword == "skip-sanitize-payload"
	case "clearselectors":
		r.selectors = nil
	case "reset":
		*r = *g.newRights()
	default:
		switch {
		case isSecret(rule):
			return r.applyPassword(rule)
		case rule[0] == '(':
			return g.addSelector(r, rule[1:len(rule)-1])
		}
		return r.root.apply(rule, g.commands)
	}
	return nil
}

func (g grammar) addSelector(r *rights, rules string) error {
	added := g.newSelector()
	for rule := range strings.FieldsFuncSeq(rules, isSpace) {
		// Written to an ACL file, such a rule would end its selector early.
		if strings.HasSuffix(rule, ")") {
			return errSyntax
		}
		if err := added.apply(rule, g.commands); err != nil {
			return err
		}
	}
	r.selectors = append(r.selectors, added)
	return nil
}

// joinSelectors makes one rule of the words from each ( to its ).
func joinSelectors(words []string) ([]string, error) {
	var rules []string
	for len(words) > 0 {
		last := 0
		if strings.HasPrefix(words[0], "(") {
			last = slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, ")") })
			if last < 0 {
				return nil, redisError("Unmatched parenthesis in acl selector starting at '" + masked(words[0]) + "'.")
			}
		}
		rules, words = append(rules, strings.Join(words[:last+1], " ")), words[last+1:]
	}
	return rules, nil
}

func isSecret(rule string) bool { return rule != "" && strings.IndexByte("><#!", rule[0]) >= 0 }

// masked cuts a rule, or a selector, short at its first password or hash.
func masked(rule string) string {
	for i := range len(rule) {
		if isSecret(rule[i:]) && (i == 0 || isSpace(rune(rule[i-1])) || rule[i-1] == '(') {
			return rule[:i+1] + "******"
		}
	}
	return rule
}

func hashOf(password string) string {
	sum := sha256.Sum256([]byte(password))
	return hex.EncodeToString(sum[:])
}

func (r *rights) applyPassword(rule string) error {
	action, hash := rule[0], rule[1:]
	if action == '>' || action == '<' {
		hash = hashOf(hash)
	} else if len(hash) != 2*sha256.Size || strings.Trim(hash, "0123456789abcdef") != "" {
		return errBadHash
	}
	at := slices.Index(r.hashes, hash)
	switch {
	case action == '>' || action == '#':
		r.noPassword = false
		if at < 0 {
			r.hashes = append(r.hashes, hash)
		}
	case at < 0:
		return errNoSuchPassword
	default:
		r.hashes = slices.Delete(r.hashes, at, at+1)
	}
	return nil
}

func (r *rights) flags() []string {
	flags := []string{"off"}
	if r.enabled {
		flags[0] = "on"
	}
	if r.noPassword {
		flags = append(flags, "nopass")
	}
	if r.skipSanitize {
		return append(flags, "skip-sanitize-payload")
	}
	return append(flags, "sanitize-payload")
}

// rules returns the rules that build these rights. Each extra selector is one rule, with spaces in it.
func (r *rights) rules() []string {
	rules := r.flags()
	for _, hash := range r.hashes {
		rules = append(rules, "#"+hash)
	}
	rules = append(rules, r.root.rules()...)
	for _, extra := range r.selectors {
		rules = append(rules, "("+strings.Join(extra.rules(), " ")+")")
	}
	return rules
}
