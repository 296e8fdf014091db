package acl

import (
	"crypto/subtle"
	"slices"
	"strings"
	"sync/atomic"
)

// User is a handle that follows changes to its rules. Its methods take no lock.
type User struct {
	name   string
	rights atomic.Pointer[rights]
}

// noRights marks a user that has been deleted.
var noRights = new(rights)

// Reason is why access was refused, in the words of ACL LOG.
type Reason string

// The reasons for a refusal.
const (
	ReasonAuth    Reason = "auth"
	ReasonCommand Reason = "command"
	ReasonChannel Reason = "channel"
)

// Denial says what was refused. The zero value means that nothing was.
type Denial struct {
	Reason Reason
	// Object is the command or the channel.
	Object string
}

// Denied reports whether anything was refused.
func (d Denial) Denied() bool { return d.Reason != "" }

// Name returns the user's name.
func (u *User) Name() string { return u.name }

// Deleted reports whether the user has been removed. It then has no rights.
func (u *User) Deleted() bool { return u.rights.Load() == noRights }

// Open reports whether anyone may act as this user, with no password.
func (u *User) Open() bool {
	r := u.rights.Load()
	return r.enabled && r.noPassword
}

// NoPassword reports whether the user has the nopass rule, enabled or not.
func (u *User) NoPassword() bool { return u.rights.Load().noPassword }

// Check says whether the user may run the command with these arguments.
func (u *User) Check(command *Command, args []string) Denial {
	r := u.rights.Load()
	denial := r.root.check(command, args)
	for i := 0; denial.Denied() && i < len(r.selectors); i++ {
		// A refused channel tells more than a refused command.
		if other := r.selectors[i].check(command, args); other.Reason != ReasonCommand {
			denial = other
		}
	}
	return denial
}

// MayListen reports whether the user may stay subscribed to a channel or a pattern.
func (u *User) MayListen(name string, isPattern bool) bool {
	r := u.rights.Load()
	allows := func(s selector) bool { return s.allowsChannel(name, isPattern) }
	return allows(r.root) || slices.ContainsFunc(r.selectors, allows)
}

// accepts takes the same time whichever password it is given.
func (r *rights) accepts(password string) bool {
	hash, matches := []byte(hashOf(password)), 0
	for _, known := range r.hashes {
		matches |= subtle.ConstantTimeCompare(hash, []byte(known))
	}
	return r.enabled && (r.noPassword || matches == 1)
}

// Line returns the words of the `user` line that declares this user, from the name on.
func (u *User) Line() []string { return append([]string{u.name}, u.rights.Load().rules()...) }

// String returns the user's line in an ACL file.
func (u *User) String() string { return "user " + strings.Join(u.Line(), " ") }

// Description is the reply to ACL GETUSER.
type Description struct {
	Flags     []string
	Hashes    []string
	Root      Selector
	Selectors []Selector
}

// Selector describes one set of rights, each part as rules joined by spaces.
type Selector struct{ Commands, Keys, Channels string }

// Describe returns the user's rules by kind.
func (u *User) Describe() Description {
	r := u.rights.Load()
	description := Description{Flags: r.flags(), Hashes: slices.Clone(r.hashes), Root: r.root.describe()}
	for _, extra := range r.selectors {
		description.Selectors = append(description.Selectors, extra.describe())
	}
	return description
}

func (s *selector) describe() Selector {
	return Selector{
		Commands: strings.Join(s.commandRules(), " "),
		Keys:     strings.Join(s.keys, " "),
		Channels: strings.Join(s.channelRules(), " "),
	}
}
