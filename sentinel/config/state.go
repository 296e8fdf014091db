package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	stateFileName = "state.json"
	stateFormat   = 1
)

// state is the state file: all that was learned, and the changes that the config file does not hold.
type state struct {
	Format       int            `json:"format"`
	MyID         string         `json:"myid"`
	CurrentEpoch uint64         `json:"current_epoch"`
	Groups       []savedGroup   `json:"groups,omitempty"`
	Removed      []removedGroup `json:"removed,omitempty"`
	Changes      []change       `json:"changes,omitempty"`
}

type savedGroup struct {
	Name string `json:"name"`
	Learned
	// Was is a digest of what the sources said of all this; empty if they did not have the group.
	Was string `json:"was,omitempty"`
}

// removedGroup stays removed for as long as the sources name the same master.
type removedGroup struct {
	Name string `json:"name"`
	Was  string `json:"was"`
}

// change holds for as long as the sources say what they said when it was saved.
type change struct {
	key
	// Line is empty if the key was deleted.
	Line string `json:"line,omitempty"`
	Was  string `json:"was,omitempty"`
}

func digest(lines ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(lines, "\n"))))
}

// declaredDigest changes whenever the key's line is added, edited or deleted.
func (s *Store) declaredDigest(k key) string {
	var lines []string
	if s.written[k] {
		lines = append(lines, s.declared[k].line)
	}
	if k == (key{Directive: "user", Item: "default"}) {
		lines = append(lines, s.Config.Access.RequirePass)
	}
	if lines == nil {
		return ""
	}
	return digest(lines...)
}

// declaredMaster is a group's monitor line without the quorum; empty if there is none.
func (s *Store) declaredMaster(group string) string {
	line := s.declared[monitorKey(group)].line
	return line[:max(0, strings.LastIndexByte(line, ' '))]
}

// learnedDigests sums up, by group, what the sources say of its master, epoch, replicas and peers.
func (s *Store) learnedDigests() map[string]string {
	lines := map[string][]string{}
	for k, e := range s.declared {
		switch {
		case k.Directive == monitorDirective:
			lines[k.Group] = append(lines[k.Group], s.declaredMaster(k.Group))
		case k.isLearned() && k.Group != "":
			lines[k.Group] = append(lines[k.Group], e.line)
		}
	}
	digests := map[string]string{}
	for group, said := range lines {
		slices.Sort(said)
		digests[group] = digest(said...)
	}
	return digests
}

func (s *Store) newState(c *Config, entries []entry) state {
	st := state{Format: stateFormat, MyID: c.MyID, CurrentEpoch: c.CurrentEpoch}
	wanted, digests := byKey(entries), s.learnedDigests()
	isWatched := func(group string) bool { return wanted[monitorKey(group)].line != "" }
	for _, g := range c.Groups {
		st.Groups = append(st.Groups, savedGroup{g.Name, g.Learned, digests[g.Name]})
	}
	for name := range digests {
		if !isWatched(name) {
			st.Removed = append(st.Removed, removedGroup{name, s.declaredMaster(name)})
		}
	}
	for _, e := range entries {
		declared, ok := s.declared[e.key]
		if !e.key.isLearned() && e.line != declared.line && (ok || !e.isDefault) {
			st.Changes = append(st.Changes, change{e.key, e.line, s.declaredDigest(e.key)})
		}
	}
	for k := range s.declared {
		if _, ok := wanted[k]; !ok && !k.isLearned() && (k.Group == "" || isWatched(k.Group)) {
			st.Changes = append(st.Changes, change{key: k, Was: s.declaredDigest(k)})
		}
	}
	// A fixed order lets an unchanged state be recognised by its text.
	slices.SortFunc(st.Removed, func(a, b removedGroup) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(st.Changes, func(a, b change) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Directive, b.Directive), cmp.Compare(a.Item, b.Item))
	})
	return st
}

func (s *Store) statePath() string { return filepath.Join(s.Config.StateDir(), stateFileName) }

func (s *Store) writeState(st state) error {
	data, err := json.MarshalIndent(st, "", "\t")
	if err != nil {
		return err
	}
	text, path := string(data)+"\n", s.statePath()
	if _, err := os.Stat(path); err == nil && text == s.stateText {
		return nil
	}
	// The directory is missing if the disk was full at the start.
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if s.stateDamaged {
		if err := os.Rename(path, path+".damaged"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.stateDamaged = false
	}
	if err := replaceFile(path, text, func(*os.File) error { return nil }); err != nil {
		return err
	}
	s.stateText = text
	return nil
}

// readState gives an empty state if there is none that can be used. Only a newer format is an error.
func (s *Store) readState() (state, error) {
	path := s.statePath()
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return state{}, nil
	}
	var st state
	if err == nil {
		// A field of an unexpected type does not keep the format from being read.
		err = json.Unmarshal(data, &st)
	}
	if st.Format > stateFormat {
		return state{}, &Error{Place{File: path}, fmt.Errorf(
			"a newer Picket wrote this file in format %d, and this one reads up to %d: upgrade, or delete the file",
			st.Format, stateFormat)}
	}
	if err == nil {
		err = st.check()
	}
	if err != nil {
		s.stateDamaged = true
		s.warnf("%s cannot be used (%v); a start sets it aside as %s.damaged and goes on without it", path, err, stateFileName)
		return state{}, nil
	}
	s.stateText = string(data)
	return st, nil
}

func (st *state) check() error {
	if st.Format < 1 {
		return errors.New("it has no format version")
	}
	for _, g := range st.Groups {
		if g.Name == "" || g.Master.Port == 0 || checkHost(g.Master.Host) != nil {
			return fmt.Errorf("group %q has no valid master", g.Name)
		}
	}
	return checkID(st.MyID)
}

func (s *Store) warnf(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}
