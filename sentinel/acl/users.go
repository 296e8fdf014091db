// Package acl decides who may do what on a monitor, by Redis's ACL rules.
package acl

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
)

// DefaultName is the name of the user that a connection starts as.
const DefaultName = "default"

// Options are the directives that shape the users.
type Options struct {
	// Commands are those that rules may name.
	Commands []Command
	// RequirePass is the default user's password, unless a `user` line or the ACL file gives it others.
	RequirePass string
	// File is `aclfile`; empty for none.
	File string
	// AllChannels is `acl-pubsub-default allchannels`.
	AllChannels bool
	// LogLength is `acllog-max-len`; zero keeps no log.
	LogLength int
}

// Users is the set of users. It is safe for concurrent use.
type Users struct {
	grammar     grammar
	requirePass string
	file        string
	defaultUser *User
	log         Log

	// fileMu orders loads and saves, so that a slow disk delays no login.
	fileMu sync.Mutex

	mu       sync.RWMutex
	byName   map[string]*User
	declared map[string]*rights
}

// New returns the default user and those of the ACL file, if there is one.
func New(options Options) (*Users, error) {
	u := &Users{
		grammar:     grammar{commands: options.Commands, allChannels: options.AllChannels},
		requirePass: options.RequirePass,
		file:        options.File,
		log:         Log{limit: options.LogLength},
		byName:      map[string]*User{},
		declared:    map[string]*rights{},
	}
	u.defaultUser = u.store(DefaultName, u.impliedDefault())
	if u.file != "" {
		if err := u.Load(); err != nil {
			return nil, err
		}
	}
	return u, nil
}

// impliedDefault is the default user where nothing declares it.
func (u *Users) impliedDefault() *rights {
	everything := selector{allCommands: true, keys: []string{allKeys}, channels: []string{allChannels}}
	return u.protected(&rights{enabled: true, noPassword: true, root: everything})
}

// protected makes sure that requirepass is never ignored. Sentinel writes "user default on nopass" into
// its own config, which would otherwise cancel a requirepass that is added later.
func (u *Users) protected(defaultRights *rights) *rights {
	if u.requirePass != "" && defaultRights.noPassword {
		defaultRights.noPassword, defaultRights.hashes = false, []string{hashOf(u.requirePass)}
	}
	return defaultRights
}

// store needs the lock. It keeps a user's handle, so that its connections follow the change.
func (u *Users) store(name string, r *rights) *User {
	user, ok := u.byName[name]
	if !ok {
		user = &User{name: name}
		u.byName[name] = user
	}
	user.rights.Store(r)
	return user
}

// remove needs the lock.
func (u *Users) remove(user *User) {
	user.rights.Store(noRights)
	delete(u.byName, user.name)
}

// Declare takes the words of a `user` line in the config, from the name on.
func (u *Users) Declare(line []string) error {
	if u.file != "" {
		return errors.New("users are declared either by `user` lines or in an aclfile, not in both")
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if err := u.declare(u.declared, line); err != nil {
		return err
	}
	u.store(line[0], u.declared[line[0]])
	return nil
}

// declare adds the user of one line to those of the same file.
func (u *Users) declare(declared map[string]*rights, line []string) error {
	if len(line) == 0 {
		return errors.New("the user has no name")
	}
	name := line[0]
	if err := checkName(name); err != nil {
		return err
	}
	if declared[name] != nil {
		return errDuplicateUser
	}
	r, err := u.grammar.extend(u.grammar.newRights(), line[1:])
	if err != nil {
		return err
	}
	if name == DefaultName {
		r = u.protected(r)
	}
	declared[name] = r
	return nil
}

func checkName(name string) error {
	if name == "" || hasSpace(name) {
		return errBadUsername
	}
	return nil
}

// Set creates or changes a user, as ACL SETUSER does. On an error nothing changes.
func (u *Users) Set(name string, rules []string) error {
	if err := checkName(name); err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	base := u.grammar.newRights()
	if user, ok := u.byName[name]; ok {
		base = user.rights.Load()
	}
	next, err := u.grammar.extend(base, rules)
	if err != nil {
		return err
	}
	u.store(name, next)
	return nil
}

// Delete removes the users that exist among names, and counts them.
func (u *Users) Delete(names []string) (int, error) {
	if slices.Contains(names, DefaultName) {
		return 0, errDeleteDefault
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	before := len(u.byName)
	for _, name := range names {
		if user, ok := u.byName[name]; ok {
			u.remove(user)
		}
	}
	return before - len(u.byName), nil
}

// Default returns the default user. A client that gives no password acts as it while it is Open.
func (u *Users) Default() *User { return u.defaultUser }

// Lookup finds a user by name.
func (u *Users) Lookup(name string) (*User, bool) {
	u.mu.RLock()
	defer u.mu.RUnlock()
	user, ok := u.byName[name]
	return user, ok
}

// Authenticate returns the user if it is enabled and the password is one of its own.
func (u *Users) Authenticate(name, password string) (*User, bool) {
	r := noRights // the password is hashed for an unknown user too
	user, ok := u.Lookup(name)
	if ok {
		r = user.rights.Load()
	}
	if !r.accepts(password) {
		return nil, false
	}
	return user, true
}

// All returns the users, sorted by name.
func (u *Users) All() []*User {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return slices.SortedFunc(maps.Values(u.byName), func(a, b *User) int { return cmp.Compare(a.name, b.name) })
}

// ConfigLines returns the words of each `user` line that the config should hold, from the name on.
// With an ACL file there are none. The default user has one only if it differs from what requirepass
// implies, so that editing requirepass keeps its effect.
func (u *Users) ConfigLines() [][]string {
	if u.file != "" {
		return nil
	}
	var lines [][]string
	for _, user := range u.All() {
		if line := user.Line(); user != u.defaultUser || !slices.Equal(line[1:], u.impliedDefault().rules()) {
			lines = append(lines, line)
		}
	}
	return lines
}

// Log returns the log of refusals.
func (u *Users) Log() *Log { return &u.log }
