package config

import (
	"errors"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/picket-ha/picket/internal/status"
)

const (
	maxNameLength = 512
	masked        = "******"
)

// NewGroup builds the group that SENTINEL MONITOR asks for. PutGroup adds it.
func (c *Config) NewGroup(name, host, port, quorum string) (Group, error) {
	g, err := c.parseGroup(name, host, port, quorum)
	switch {
	case err != nil:
		return Group{}, err
	case !c.ResolveHostnames && !isIP(host):
		return Group{}, ErrBadHost
	case c.groupIndex(name) >= 0:
		return Group{}, errDuplicateGroup
	}
	return g, nil
}

const errDuplicateGroup reply = "Duplicate master name."

func (c *Config) parseGroup(name, host, portText, quorumText string) (Group, error) {
	quorum, quorumErr := strconv.Atoi(quorumText)
	port, portErr := strconv.Atoi(portText)
	var err error
	switch {
	case hasControl(name):
		err = reply("Master name must not contain control characters")
	case name == "" || len(name) > maxNameLength || !utf8.ValidString(name):
		err = replyf("Master name must be 1 to %d bytes of UTF-8", maxNameLength)
	case quorumErr != nil || quorum > math.MaxInt32:
		err = reply("Invalid quorum")
	case portErr != nil:
		err = reply("Invalid port")
	case quorum < 1:
		err = reply("Quorum must be 1 or greater.")
	case checkHost(host) != nil:
		err = ErrBadHost
	case port < 1 || port > math.MaxUint16:
		err = reply("Invalid port number.")
	}
	g := c.defaultGroup(name)
	g.Quorum, g.Master = quorum, status.Addr{Host: host, Port: port}
	return g, err
}

func (c *Config) defaultGroup(name string) Group {
	return Group{
		Name:            name,
		DownAfter:       c.Timers.DefaultDownAfter,
		FailoverTimeout: c.Timers.DefaultFailoverTimeout,
		ParallelSyncs:   1,
		CrashFailover:   true,
		Fencing:         true,
	}
}

// options are a group's settings: the options of SENTINEL SET, less rename-command, which takes two values.
func (c *Config) options(g *Group) []field {
	return []field{
		{"quorum", atLeast(&g.Quorum, 1)},
		{"down-after-milliseconds", duration(&g.DownAfter, time.Millisecond, 1)},
		{"failover-timeout", duration(&g.FailoverTimeout, time.Millisecond, 1)},
		{"parallel-syncs", atLeast(&g.ParallelSyncs, 1)},
		{"master-reboot-down-after-period", duration(&g.RebootDownAfter, time.Millisecond, 0)},
		{"auth-user", anyText(&g.AuthUser)},
		{"auth-pass", anyText(&g.AuthPass)},
		{"notification-script", c.script(&g.NotificationScript, "Notification")},
		{"client-reconfig-script", c.script(&g.ClientReconfigScript, "Client reconfiguration")},
		{"picket-crash-failover", yesNo(&g.CrashFailover)},
		{"picket-fencing", yesNo(&g.Fencing)},
		{"picket-confirmed-replicas", atLeast(&g.ConfirmedReplicas, 0)},
	}
}

func (c *Config) script(p *string, kind string) value {
	return checkedText(p, func(path string) error {
		if path != "" && (hasControl(path) || !isExecutable(c.resolve(path))) {
			return reply(kind + " script seems non existing or non executable")
		}
		return nil
	})
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && unix.Access(path, unix.X_OK) == nil
}

// canonical gives a directive or option the one name that every Sentinel reads.
func canonical(name string) string {
	switch name = strings.ToLower(name); name {
	case "primary-reboot-down-after-period":
		return "master-reboot-down-after-period"
	case "known-slave":
		return "known-replica"
	default:
		return name
	}
}

// SetOptions applies the words of SENTINEL SET to g from left to right; options before a bad one stay applied.
// It returns those that it applied, each as the tail of a +set event, with passwords masked.
func (c *Config) SetOptions(g *Group, words []string) (applied []string, err error) {
	for len(words) > 0 {
		used, err := c.setOption(g, words)
		if err != nil {
			return applied, err
		}
		shown := slices.Clone(words[:used])
		if canonical(words[0]) == "auth-pass" {
			shown[1] = masked
		}
		applied = append(applied, strings.Join(shown, " "))
		words = words[used:]
	}
	return applied, nil
}

func (c *Config) setOption(g *Group, words []string) (used int, err error) {
	name := canonical(words[0])
	if name == "rename-command" && len(words) >= 3 {
		if g.rename(words[1], words[2]) != nil {
			return 0, invalidArgument("SET", words[0], "")
		}
		return 3, nil
	}
	option, ok := findField(c.options(g), name)
	if !ok || len(words) < 2 {
		return 0, unknownOption("SET", words[0])
	}
	isScript := strings.HasSuffix(name, "-script")
	if isScript && c.DenyScriptsReconfig {
		return 0, reply("Reconfiguration of scripts path is denied for security reasons. " +
			"Check the deny-scripts-reconfig configuration directive in your Sentinel configuration")
	}
	if err = option.set(words[1]); err != nil && !isScript {
		err = invalidArgument("SET", words[0], words[1])
	}
	return 2, err
}

// rename maps a command to a new name. Its own name removes the mapping.
func (g *Group) rename(command, name string) error {
	if command == "" || name == "" {
		return errors.New("a command name is empty")
	}
	renamed := map[string]string{}
	maps.Copy(renamed, g.Renamed)
	if strings.EqualFold(command, name) {
		delete(renamed, strings.ToUpper(command))
	} else {
		renamed[strings.ToUpper(command)] = name
	}
	g.Renamed = renamed
	return nil
}

// settings are the keys of SENTINEL CONFIG, in the order of its reply.
func (c *Config) settings() []field {
	return []field{
		{"resolve-hostnames", yesNo(&c.ResolveHostnames)},
		{"announce-hostnames", yesNo(&c.AnnounceHostnames)},
		{"announce-ip", checkedText(&c.AnnounceIP, checkOptionalHost)},
		{"announce-port", portNumber(&c.AnnouncePort)},
		{"sentinel-user", anyText(&c.SentinelUser)},
		{"sentinel-pass", anyText(&c.SentinelPass)},
		{"loglevel", c.logLevel()},
	}
}

func (c *Config) logLevel() value {
	return oneOf(&c.Log.Level, "debug", "verbose", "notice", "warning", "nothing")
}

// Settings lists what SENTINEL CONFIG GET can show, in its order.
func (c *Config) Settings() []Setting {
	var settings []Setting
	for _, f := range c.settings() {
		settings = append(settings, Setting{f.name, f.get()})
	}
	return settings
}

// Set applies the pairs of SENTINEL CONFIG SET: all of them or none.
func (c *Config) Set(words []string) error {
	changed := *c
	seen := map[string]bool{}
	for ; len(words) > 0; words = words[2:] {
		f, ok := findField(changed.settings(), words[0])
		switch {
		case !ok:
			return replyf("Invalid argument '%s' to SENTINEL CONFIG SET", words[0])
		case seen[f.name]:
			return replyf("Duplicate argument '%s' to SENTINEL CONFIG SET", words[0])
		case len(words) < 2:
			return replyf("Missing argument '%s' value", words[0])
		case f.set(words[1]) != nil:
			return replyf("Invalid value '%s' to SENTINEL CONFIG SET '%s'", words[1], words[0])
		}
		seen[f.name] = true
	}
	*c = changed
	return nil
}
