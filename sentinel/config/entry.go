package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/words"
)

// key names one thing that can change while a monitor runs. Its JSON names are part of the state file's format.
type key struct {
	Directive string `json:"directive"`
	Group     string `json:"group,omitempty"`
	// Item tells apart the lines of a directive that repeats. It is quoted, so any bytes survive JSON.
	Item string `json:"item,omitempty"`
}

func monitorKey(group string) key { return key{Directive: monitorDirective, Group: group} }

// itemWords says how many words, after the group's name, identify a line of a directive that repeats.
var itemWords = map[string]int{
	"user":                    1,
	"sentinel rename-command": 1,
	"sentinel known-replica":  2,
	"sentinel known-sentinel": 2,
}

// key is what the line sets.
func (d directive) key() key {
	k, args := key{Directive: d.name}, d.args
	if len(args) > 0 && (d.name == monitorDirective || slices.Contains(groupNames, d.name)) {
		k.Group, args = args[0], args[1:]
	}
	item := slices.Clone(args[:min(len(args), itemWords[d.name])])
	if d.name == "sentinel rename-command" && len(item) > 0 {
		item[0] = strings.ToUpper(item[0])
	}
	k.Item = words.Join(item...)
	return k
}

// isLearned tells what a monitor finds out from what it is told.
func (k key) isLearned() bool {
	switch strings.TrimPrefix(k.Directive, "sentinel ") {
	case "monitor", "myid", "current-epoch", "config-epoch", "leader-epoch", "known-replica", "known-sentinel":
		return true
	default:
		return false
	}
}

// entry is the line that gives a key its value.
type entry struct {
	key  key
	line string
	// isDefault is set if the key has this value without any line.
	isDefault bool
	isEmpty   bool
	isSecret  bool
}

func newEntry(name string, args ...string) entry {
	e := entry{key: directive{name: name, args: args}.key(), line: name + " " + words.Join(args...)}
	e.isEmpty = args[len(args)-1] == ""
	switch name {
	case "sentinel auth-pass", "sentinel sentinel-pass":
		e.isSecret = !e.isEmpty
	case "user":
		e.isSecret = slices.ContainsFunc(args[1:], func(rule string) bool { return strings.IndexAny(rule, ">#") == 0 })
	}
	return e
}

// entries lists all that is saved, in the order in which new lines are written.
func (c *Config) entries() []entry {
	defaults := Default()
	all := []entry{newEntry("dir", c.Dir)}
	for _, u := range c.Access.Users {
		all = append(all, newEntry("user", append([]string{u.Name}, u.Rules...)...))
	}
	all = appendFields(all, c.settings(), defaults.settings())
	all = append(all,
		newEntry("sentinel myid", c.MyID),
		newEntry("sentinel current-epoch", strconv.FormatUint(c.CurrentEpoch, 10)))
	plain := defaults.defaultGroup("")
	for _, g := range c.Groups {
		all = append(all, newEntry(monitorDirective, g.Name, g.Master.Host, strconv.Itoa(g.Master.Port), strconv.Itoa(g.Quorum)))
		all = appendFields(all, c.options(&g), defaults.options(&plain), g.Name)
		for _, command := range slices.Sorted(maps.Keys(g.Renamed)) {
			all = append(all, newEntry("sentinel rename-command", g.Name, command, g.Renamed[command]))
		}
		all = append(all,
			newEntry("sentinel config-epoch", g.Name, strconv.FormatUint(g.ConfigEpoch, 10)),
			newEntry("sentinel leader-epoch", g.Name, strconv.FormatUint(g.LeaderEpoch, 10)))
		for _, r := range g.Replicas {
			all = append(all, newEntry("sentinel known-replica", g.Name, r.Host, strconv.Itoa(r.Port)))
		}
		for _, p := range g.Peers {
			all = append(all, newEntry("sentinel known-sentinel", g.Name, p.Addr.Host, strconv.Itoa(p.Addr.Port), p.ID))
		}
	}
	return all
}

func appendFields(all []entry, fields, defaults []field, group ...string) []entry {
	for i, f := range fields {
		e := newEntry(directiveName(f.name), slices.Concat(group, []string{f.get()})...)
		e.isDefault = f.get() == defaults[i].get()
		all = append(all, e)
	}
	return all
}

func byKey(entries []entry) map[key]entry {
	keyed := make(map[key]entry, len(entries))
	for _, e := range entries {
		keyed[e.key] = e
	}
	return keyed
}
