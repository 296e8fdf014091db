package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
)

// restore lays the saved state over the configuration that the sources gave.
func (s *Store) restore(st state) {
	c := &s.Config
	c.MyID = cmp.Or(c.MyID, st.MyID)
	c.CurrentEpoch = max(c.CurrentEpoch, st.CurrentEpoch)

	c.Groups = slices.DeleteFunc(c.Groups, func(g Group) bool {
		return slices.Contains(st.Removed, removedGroup{g.Name, s.declaredMaster(g.Name)})
	})
	digests := s.learnedDigests()
	for _, saved := range st.Groups {
		i := c.groupIndex(saved.Name)
		switch {
		case saved.Was != digests[saved.Name] && i >= 0:
			c.Groups[i].Learned = merge(c.Groups[i].Learned, saved.Learned)
		case i >= 0:
			// The sources have not been edited, so they know nothing that the state does not.
			c.Groups[i].Learned = saved.Learned
		case saved.Was == "":
			added := c.defaultGroup(saved.Name)
			added.Learned = saved.Learned
			c.Groups = append(c.Groups, added)
		}
	}
	for _, ch := range st.Changes {
		if ch.Was != s.declaredDigest(ch.key) {
			continue // the later edit wins
		}
		if err := s.redo(ch); err != nil {
			s.warnf("%s: a saved change to %q is dropped: %v", s.statePath(), ch.Directive, err)
		}
	}
	// An added group gets its quorum from a change, so this drops one only from a file that was tampered with.
	c.Groups = slices.DeleteFunc(c.Groups, func(g Group) bool { return g.Quorum == 0 })
	for _, g := range c.Groups {
		c.CurrentEpoch = max(c.CurrentEpoch, g.ConfigEpoch)
	}
}

// merge joins what edited or rebuilt sources say of a group with what was saved. The higher epoch names
// the master, and the sources do on a tie.
func merge(declared, saved Learned) Learned {
	merged := Learned{
		Master:      declared.Master,
		ConfigEpoch: declared.ConfigEpoch,
		LeaderEpoch: max(declared.LeaderEpoch, saved.LeaderEpoch),
	}
	switch {
	case saved.ConfigEpoch > declared.ConfigEpoch:
		merged.Master, merged.ConfigEpoch = saved.Master, saved.ConfigEpoch
	case saved.ConfigEpoch < declared.ConfigEpoch:
		// Another supervisor has run on this file since, and knows better who is still there.
		saved.Replicas, saved.Peers = nil, nil
	case saved.Master != declared.Master:
		// The line may now lead to other data, which the old replicas must not be mixed with.
		saved.Replicas = nil
	}
	for _, addr := range slices.Concat(declared.Replicas, saved.Replicas) {
		merged.addReplica(addr)
	}
	for _, p := range slices.Concat(declared.Peers, saved.Peers) {
		merged.addPeer(p)
	}
	return merged
}

// redo applies a saved change by the rules of a config line.
func (s *Store) redo(ch change) error {
	c := &s.Config
	d, err := parseLine(ch.Line)
	if err != nil {
		return err
	}
	d.place = Place{File: s.statePath()}
	if ch.Line != "" && d.key() != ch.key {
		return errors.New("its line is about something else")
	}
	if ch.Group == "" {
		return c.redoGlobal(ch, d)
	}
	i := c.groupIndex(ch.Group)
	if i < 0 {
		return nil // the group has left the sources
	}
	g := &c.Groups[i]
	if ch.Line != "" {
		return c.applyToGroup(g, d)
	}
	maps.DeleteFunc(g.Renamed, func(command, name string) bool {
		return newEntry("sentinel rename-command", g.Name, command, name).key == ch.key
	})
	return nil
}

func (c *Config) redoGlobal(ch change, d directive) error {
	if ch.Directive == "user" {
		if c.Access.ACLFile != "" {
			return errors.New("users now come from the aclfile")
		}
		c.Access.Users = slices.DeleteFunc(c.Access.Users, func(u User) bool { return newEntry("user", u.Name).key == ch.key })
		if ch.Line == "" {
			return nil
		}
		return c.addUser(d)
	}
	if !slices.ContainsFunc(c.settings(), func(f field) bool { return directiveName(f.name) == d.name }) {
		return errors.New("it cannot be changed at run time")
	}
	return c.applyGlobal(d)
}
