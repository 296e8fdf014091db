package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestRunTimeChangesAreRefusedInSentinelsWords(t *testing.T) {
	given(t, watchM, 0o600)
	loaded := load(t).Config
	for command, want := range map[string]string{
		"monitor|m|127.0.0.1|1|1":              "Duplicate master name.",
		"monitor|n|127.0.0.1|x|x":              "Invalid quorum",
		"monitor|n|127.0.0.1|x|0":              "Invalid port",
		"monitor|n|127.0.0.1|1|0":              "Quorum must be 1 or greater.",
		"monitor|n|127.0.0.1|65536|1":          "Invalid port number.",
		"monitor|n|localhost|1|1":              "Invalid IP address or hostname specified",
		"monitor|n\nport 1|127.0.0.1|1|1":      "Master name must not contain control characters",
		"set|QUORUM|0":                         "Invalid argument '0' for SENTINEL SET 'QUORUM'",
		"set|failover-timeout|9223372036854":   "Invalid argument '9223372036854' for SENTINEL SET 'failover-timeout'",
		"set|rename-command|a|":                "Invalid argument '' for SENTINEL SET 'rename-command'",
		"set|rename-command|a":                 "Unknown option or number of arguments for SENTINEL SET 'rename-command'",
		"set|config-epoch|1":                   "Unknown option or number of arguments for SENTINEL SET 'config-epoch'",
		"set|notification-script|/bin/sh":      "Reconfiguration of scripts path is denied for security reasons. Check the deny-scripts-reconfig configuration directive in your Sentinel configuration",
		"config|loglevel|debug|port|1":         "Invalid argument 'port' to SENTINEL CONFIG SET",
		"config|loglevel|debug|LOGLEVEL|debug": "Duplicate argument 'LOGLEVEL' to SENTINEL CONFIG SET",
		"config|loglevel|debug|announce-ip":    "Missing argument 'announce-ip' value",
		"config|announce-port|-1":              "Invalid value '-1' to SENTINEL CONFIG SET 'announce-port'",
		"config|announce-ip|a,b":               "Invalid value 'a,b' to SENTINEL CONFIG SET 'announce-ip'",
		"debug|ping-period|0":                  "Invalid argument '0' for SENTINEL DEBUG 'ping-period'",
		"debug|ping-period":                    "Unknown option or number of arguments for SENTINEL DEBUG 'ping-period'",
	} {
		c := loaded
		expect(t, command, fmt.Sprint(run(&c, command)), want)
		expect(t, "after "+command, c, loaded)
	}
}

// run applies a SENTINEL subcommand, its words separated by bars. SET is for the group m.
func run(c *Config, command string) error {
	switch w := strings.Split(command, "|"); w[0] {
	case "monitor":
		g, err := c.NewGroup(w[1], w[2], w[3], w[4])
		if err == nil {
			c.PutGroup(g)
		}
		return err
	case "remove":
		c.RemoveGroup(w[1])
		return nil
	case "set":
		g, ok := c.Group("m")
		if !ok {
			return reply("No such master with that name")
		}
		_, err := c.SetOptions(&g, w[1:])
		c.PutGroup(g)
		return err
	case "config":
		return c.Set(w[1:])
	default:
		return c.Timers.Set(w[1:])
	}
}

func TestSetAppliesOptionsUpToABadOneAndMasksPasswords(t *testing.T) {
	given(t, watchM+"sentinel deny-scripts-reconfig no\n", 0o600)
	c := load(t).Config
	g := c.Groups[0]
	applied, err := c.SetOptions(&g, strings.Fields("AUTH-PASS hunter2 rename-command config c client-reconfig-script / quorum 9"))
	expect(t, "error", fmt.Sprint(err), "Client reconfiguration script seems non existing or non executable")
	expect(t, "applied", applied, []string{"AUTH-PASS ******", "rename-command config c"})
	expect(t, "password", g.AuthPass, "hunter2")
	expect(t, "renamed", g.Renamed, map[string]string{"CONFIG": "c"})
	expect(t, "quorum", g.Quorum, 2)
}

func TestChangingACopyLeavesTheOriginalAlone(t *testing.T) {
	given(t, watchM+"sentinel rename-command m config c\nsentinel myid "+idA, 0o600)
	original := load(t).Config
	for _, command := range []string{"set|rename-command|config|CONFIG|quorum|5", "remove|m"} {
		changed := original
		must(t, run(&changed, command))
		expect(t, command, original, load(t).Config)
	}
}

func TestSettingsAndTimersAreListedInSentinelsOrder(t *testing.T) {
	c := Default()
	must(t, run(&c, "debug|INFO-PERIOD|5|default-down-after|7"))
	must(t, run(&c, "monitor|n|::1|1|1"))
	expect(t, "a new group's down-after", c.Groups[0].DownAfter, 7*time.Millisecond)
	expect(t, "timers", c.Timers.Settings()[:2], []Setting{{"INFO-PERIOD", "5"}, {"PING-PERIOD", "1000"}})
	expect(t, "settings", fmt.Sprint(c.Settings()),
		"[{resolve-hostnames no} {announce-hostnames no} {announce-ip } {announce-port 0} {sentinel-user } {sentinel-pass } {loglevel notice}]")
}
