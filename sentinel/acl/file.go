package acl

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

const errNoFile redisError = "This Redis instance is not configured to use an ACL file. You may want to specify " +
	"users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration " +
	"file set) in order to store users in the Redis configuration."

// Load replaces the users with those of the ACL file. On an error nothing changes.
func (u *Users) Load() error {
	if u.file == "" {
		return errNoFile
	}
	u.fileMu.Lock()
	defer u.fileMu.Unlock()
	declared, err := u.readFile()
	if err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for name, user := range u.byName {
		if declared[name] == nil {
			u.remove(user)
		}
	}
	for name, r := range declared {
		u.store(name, r)
	}
	return nil
}

func (u *Users) readFile() (map[string]*rights, error) {
	text, err := os.ReadFile(u.file)
	if err != nil {
		return nil, fmt.Errorf("reading the ACL file: %w", err)
	}
	declared := map[string]*rights{}
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		// Unlike the config, this file has no quoting: a quote is part of a password.
		words := strings.FieldsFunc(line, isSpace)
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		if !strings.EqualFold(words[0], "user") {
			return nil, fmt.Errorf("%s:%d should start with user keyword followed by the username", u.file, i+1)
		}
		if err := u.declare(declared, words[1:]); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", u.file, i+1, err)
		}
	}
	if declared[DefaultName] == nil {
		declared[DefaultName] = u.impliedDefault()
	}
	return declared, nil
}

// Save replaces the ACL file, atomically, with one that only its owner can read.
func (u *Users) Save() error {
	if u.file == "" {
		return errNoFile
	}
	u.fileMu.Lock()
	defer u.fileMu.Unlock()
	var text []byte
	for _, user := range u.All() {
		text = fmt.Appendln(text, user)
	}
	if err := writePrivate(u.file, text); err != nil {
		return fmt.Errorf("saving the ACL file: %w", err)
	}
	return nil
}

// writePrivate differs from renameio.WriteFile in following a symlink, and in not keeping the old file's mode.
func writePrivate(path string, text []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(text); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
