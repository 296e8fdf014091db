package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/picket-ha/picket/internal/words"
)

// Store is a loaded configuration and the means to save it.
//
// What can go into the config file goes there. Whatever then still differs from the sources goes into
// the state file, along with what the sources said, so that the next Load can tell a later edit.
type Store struct {
	// Config is the configuration at start. Save leaves it alone.
	Config Config
	// Warnings are for the log: a damaged state file, or a saved change that no longer applies.
	Warnings []string

	mu sync.Mutex

	// declared is what the sources say now, defaults included; written holds the keys that have a line.
	declared map[key]entry
	written  map[key]bool
	// elsewhere holds the keys set outside the config file, and groupsElsewhere the groups that they are about.
	elsewhere       map[key]bool
	groupsElsewhere map[string]bool
	sizeElsewhere   int

	// target is the file to rewrite, past any symlink; empty if it is left alone.
	target   string
	fileText string
	fileInfo fs.FileInfo

	stateText    string
	stateDamaged bool
	// startUsers holds the users' lines at the first Save, by name.
	startUsers map[string]string
}

func newStore(c Config, src *sources) *Store {
	s := &Store{
		Config:          c,
		declared:        byKey(c.entries()),
		written:         map[key]bool{},
		elsewhere:       map[key]bool{},
		groupsElsewhere: map[string]bool{},
		sizeElsewhere:   src.size - len(src.fileText),
		fileText:        src.fileText,
	}
	for _, g := range c.Groups {
		s.written[key{Directive: quorumDirective, Group: g.Name}] = true
	}
	for _, d := range src.directives {
		k := d.key()
		s.written[k] = true
		if !d.inFile {
			s.elsewhere[k], s.groupsElsewhere[k.Group] = true, true
		}
	}
	if c.Path != "" && c.Rewrite {
		s.target, s.fileInfo = replaceable(c.Path)
	}
	return s
}

// replaceable finds the file behind path, if this process may replace it.
// Root may write anywhere, so the mode is asked too.
func replaceable(path string) (string, fs.FileInfo) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", nil
	}
	info, err := os.Stat(target)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o222 == 0 ||
		unix.Access(target, unix.W_OK) != nil || unix.Access(filepath.Dir(target), unix.W_OK) != nil {
		return "", nil
	}
	return target, info
}

// Rewrites reports whether Save writes the config file. A bind mount is found out by the first Save.
func (s *Store) Rewrites() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.target != ""
}

// Save makes c and the ACL users survive a restart. It waits for the disk, unless nothing has changed.
// After an error, the next call saves everything again. The state directory's lock must be held.
//
// Each of users is a name followed by rules. The first call must be made before any user has been changed:
// only users that differ from it later are saved, so that requirepass and user lines stay in charge of the rest.
func (s *Store) Save(c Config, users [][]string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.Access.Users = s.usersToSave(users)
	entries := c.entries()

	var fileErr, stateErr error
	if s.target != "" {
		if err := s.rewrite(entries); err != nil {
			fileErr = fmt.Errorf("saving the config file: %w", err)
		}
	}
	if err := s.writeState(s.newState(&c, entries)); err != nil {
		stateErr = fmt.Errorf("saving the state file: %w", err)
	}
	return errors.Join(fileErr, stateErr)
}

// usersToSave keeps the loaded form of each user who has not changed since the start.
func (s *Store) usersToSave(users [][]string) []User {
	if s.Config.Access.ACLFile != "" {
		return nil // ACL SAVE keeps those
	}
	lines := map[string]string{}
	for _, u := range users {
		lines[u[0]] = words.Join(u...)
	}
	if s.startUsers == nil {
		s.startUsers = lines
	}
	isChanged := func(name string) bool { return lines[name] != s.startUsers[name] }
	saved := slices.DeleteFunc(slices.Clone(s.Config.Access.Users), func(u User) bool { return isChanged(u.Name) })
	for _, u := range users {
		if isChanged(u[0]) {
			saved = append(saved, User{Name: u[0], Rules: u[1:]})
		}
	}
	return saved
}

// replaceFile swaps in new content at once. The file is as private as it can be until prepare has run.
func replaceFile(path, text string, prepare func(*os.File) error) error {
	temp := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	_ = os.Remove(temp) // left by a crash, if it is there at all
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, prepare(f), f.Sync(), f.Close()); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
