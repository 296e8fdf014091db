package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/picket-ha/picket/internal/status"
)

// globals are the directives that take one value and belong to no group.
func (c *Config) globals() []field {
	n, t := &c.Network, &c.TLS
	fields := []field{
		{"port", portNumber(&n.Port)},
		{"tls-port", portNumber(&n.TLSPort)},
		{"bind-source-addr", checkedText(&n.BindSourceAddr, checkOptionalIP)},
		{"protected-mode", yesNo(&n.ProtectedMode)},
		{"unixsocket", c.path(&n.UnixSocket)},
		{"unixsocketperm", permissions(&n.UnixSocketPerm)},
		{"unixsocketgroup", anyText(&n.UnixSocketGroup)},
		{"tcp-keepalive", duration(&n.KeepAlive, time.Second, 0)},
		{"timeout", duration(&n.IdleTimeout, time.Second, 0)},
		{"maxclients", atLeast(&n.MaxClients, 1)},

		{"tls-cert-file", c.path(&t.CertFile)},
		{"tls-key-file", c.path(&t.KeyFile)},
		{"tls-key-file-pass", anyText(&t.KeyPass)},
		{"tls-client-cert-file", c.path(&t.ClientCertFile)},
		{"tls-client-key-file", c.path(&t.ClientKeyFile)},
		{"tls-client-key-file-pass", anyText(&t.ClientKeyPass)},
		{"tls-ca-cert-file", c.path(&t.CAFile)},
		{"tls-ca-cert-dir", c.path(&t.CADir)},
		{"tls-auth-clients", oneOf(&t.AuthClients, "yes", "no", "optional")},
		{"tls-protocols", anyText(&t.Protocols)},
		{"tls-ciphers", anyText(&t.Ciphers)},
		{"tls-ciphersuites", anyText(&t.CipherSuites)},
		{"tls-replication", yesNo(&t.Replication)},

		{"daemonize", yesNo(&c.Process.Daemonize)},
		{"supervised", oneOf(&c.Process.Supervised, "no", "systemd", "upstart", "auto")},
		{"pidfile", c.path(&c.Process.PIDFile)},
		{"logfile", c.path(&c.Log.File)},
		{"syslog-enabled", yesNo(&c.Log.Syslog)},
		{"syslog-ident", anyText(&c.Log.SyslogIdent)},
		{"syslog-facility", oneOf(&c.Log.SyslogFacility,
			"user", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7")},

		{"requirepass", anyText(&c.Access.RequirePass)},
		{"aclfile", c.path(&c.Access.ACLFile)},
		{"acllog-max-len", atLeast(&c.Access.LogMaxLen, 0)},
		{"acl-pubsub-default", toggle(&c.Access.AllChannels, "allchannels", "resetchannels")},

		{"picket-http", checkedText(&c.HTTP.Addr, checkOptionalListenAddr)},
		{"picket-http-hosts", anyText(&c.HTTP.Hosts)},
		{"picket-rewrite-config", yesNo(&c.Rewrite)},
		{"sentinel deny-scripts-reconfig", yesNo(&c.DenyScriptsReconfig)},
		{"sentinel myid", checkedText(&c.MyID, checkID)},
		{"sentinel current-epoch", epoch(&c.CurrentEpoch)},
	}
	for _, f := range c.settings() {
		fields = append(fields, field{directiveName(f.name), f.value})
	}
	return fields
}

// directiveName is how a file spells an option of SENTINEL SET or SENTINEL CONFIG SET.
func directiveName(option string) string {
	if option == "loglevel" || isPicketDirective(option) {
		return option
	}
	return "sentinel " + option
}

func isPicketDirective(name string) bool { return strings.HasPrefix(name, "picket-") }

func (c *Config) path(p *string) value {
	return typed(p, func(s string) (string, error) { return c.resolve(s), nil }, func(s string) string { return s })
}

func permissions(p *fs.FileMode) value {
	parse := func(s string) (fs.FileMode, error) {
		mode, err := strconv.ParseUint(s, 8, 9)
		if err != nil {
			return 0, fmt.Errorf("%q is not an octal mode from 0 to 777", s)
		}
		return fs.FileMode(mode), nil
	}
	return typed(p, parse, func(mode fs.FileMode) string { return strconv.FormatUint(uint64(mode), 8) })
}

func checkOptionalIP(text string) error {
	if text != "" && !isIP(text) {
		return fmt.Errorf("%q is not an IP address", text)
	}
	return nil
}

func checkOptionalListenAddr(text string) error {
	if text == "" {
		return nil
	}
	addr, err := status.ParseAddr(text)
	if err != nil || addr.Port == 0 {
		return fmt.Errorf("%q is not HOST:PORT, or :PORT for every interface", text)
	}
	return checkOptionalHost(addr.Host)
}

// groupFields are the directives that take a group's name and one value.
func (c *Config) groupFields(g *Group) []field {
	fields := []field{
		{"sentinel config-epoch", epoch(&g.ConfigEpoch)},
		{"sentinel leader-epoch", epoch(&g.LeaderEpoch)},
	}
	for _, f := range c.options(g) {
		fields = append(fields, field{directiveName(f.name), f.value})
	}
	return fields
}

// quorumDirective is not valid in a file. It stands for the last word of a monitor line, which is a setting
// while the address before it is learned.
const quorumDirective = "sentinel quorum"

// The directives that have a form of their own.
var (
	globalForms = map[string]func(*Config, directive) error{
		"bind":           (*Config).bind,
		"user":           (*Config).addUser,
		"rename-command": (*Config).renameOwnCommand,
		// These two were followed while the sources were read.
		"dir":     func(*Config, directive) error { return nil },
		"include": func(*Config, directive) error { return nil },
	}
	groupForms = map[string]func(*Group, directive) error{
		"sentinel known-replica":  (*Group).addKnownReplica,
		"sentinel known-sentinel": (*Group).addKnownPeer,
		"sentinel rename-command": func(g *Group, d directive) error {
			if err := d.takes("NAME", "COMMAND", "NEW-NAME"); err != nil {
				return err
			}
			return g.rename(d.args[1], d.args[2])
		},
	}

	globalNames = slices.Concat(fieldNames(new(Config).globals()), slices.Sorted(maps.Keys(globalForms)))
	groupNames  = slices.Concat(fieldNames(new(Config).groupFields(new(Group))), slices.Sorted(maps.Keys(groupForms)))
)

const monitorDirective = "sentinel monitor"

func (c *Config) applyGlobal(d directive) error {
	if form, ok := globalForms[d.name]; ok {
		return form(c, d)
	}
	f, ok := findField(c.globals(), d.name)
	if !ok {
		return errUnknown
	}
	if err := d.takes("VALUE"); err != nil {
		return err
	}
	return f.set(d.args[0])
}

func (c *Config) applyToGroup(g *Group, d directive) error {
	if form, ok := groupForms[d.name]; ok {
		return form(g, d)
	}
	f, ok := findField(c.groupFields(g), d.name)
	if !ok {
		return errUnknown
	}
	if err := d.takes("NAME", "VALUE"); err != nil {
		return err
	}
	return f.set(d.args[1])
}

func (c *Config) bind(d directive) error {
	if len(d.args) == 0 || len(d.args) > 16 {
		return errors.New("wrong number of arguments: expected 1 to 16 addresses")
	}
	if slices.Equal(d.args, []string{""}) {
		c.Network.Bind = nil
		return nil
	}
	for _, arg := range d.args {
		if host := strings.TrimPrefix(arg, "-"); host != "*" && host != "::*" {
			if err := checkHost(host); err != nil {
				return err
			}
		}
	}
	c.Network.Bind = d.args
	return nil
}

func (c *Config) addUser(d directive) error {
	if len(d.args) == 0 {
		return d.takes("NAME", "RULE...")
	}
	for _, u := range c.Access.Users {
		if u.Name == d.args[0] {
			return fmt.Errorf("%q is already defined (%s)", u.Name, u.Place)
		}
	}
	c.Access.Users = append(c.Access.Users, User{d.args[0], d.args[1:], d.place})
	return nil
}

func (c *Config) renameOwnCommand(d directive) error {
	if err := d.takes("COMMAND", "NEW-NAME"); err != nil {
		return err
	}
	if c.Access.Renamed == nil {
		c.Access.Renamed = map[string]string{}
	}
	c.Access.Renamed[strings.ToLower(d.args[0])] = d.args[1]
	return nil
}

func (g *Group) addKnownReplica(d directive) error {
	if err := d.takes("NAME", "HOST", "PORT"); err != nil {
		return err
	}
	addr, err := parseAddr(d.args[1], d.args[2])
	if err == nil {
		g.addReplica(addr)
	}
	return err
}

func (g *Group) addKnownPeer(d directive) error {
	if len(d.args) == 3 {
		return nil // an old form with no id, which Sentinel skips too
	}
	if err := d.takes("NAME", "HOST", "PORT", "ID"); err != nil {
		return err
	}
	addr, err := parseAddr(d.args[1], d.args[2])
	if err == nil {
		g.addPeer(Peer{d.args[3], addr})
		err = checkID(d.args[3])
	}
	return err
}

// addReplica and addPeer skip repeats, and port 0, with which Sentinel marks an address that is no longer valid.
func (l *Learned) addReplica(addr status.Addr) {
	if addr.Port != 0 && addr != l.Master && !slices.Contains(l.Replicas, addr) {
		l.Replicas = append(l.Replicas, addr)
	}
}

func (l *Learned) addPeer(p Peer) {
	clashes := func(known Peer) bool { return known.ID == p.ID || known.Addr == p.Addr }
	if p.Addr.Port != 0 && !slices.ContainsFunc(l.Peers, clashes) {
		l.Peers = append(l.Peers, p)
	}
}

func parseAddr(host, portText string) (status.Addr, error) {
	port, err := parseInt(portText, 0, math.MaxUint16)
	if err == nil {
		err = checkHost(host)
	}
	return status.Addr{Host: host, Port: port}, err
}

var errUnknown = errors.New("unknown directive")

// unknownDirective names the nearest valid directive, and prefers one that has an effect.
func unknownDirective(d directive) error {
	name := d.name[:min(len(d.name), 64)]
	if name == quorumDirective {
		return &Error{d.place, fmt.Errorf("%w %q; the quorum is the last word of %q", errUnknown, name, monitorDirective)}
	}
	// The first word may be a misspelt or a missing "sentinel".
	readings := []string{name, "sentinel " + name, strings.TrimPrefix(name, "sentinel ")}
	if len(d.args) > 0 && len(d.args[0]) < 64 {
		readings = append(readings, name+" "+strings.ToLower(d.args[0]))
	}
	nearest, least := "", math.MaxInt
	for _, valid := range slices.Concat([]string{monitorDirective}, globalNames, groupNames, ignored) {
		for _, reading := range readings {
			if distance := levenshtein.ComputeDistance(reading, valid); distance < least && valid != quorumDirective {
				nearest, least = valid, distance
			}
		}
	}
	return &Error{d.place, fmt.Errorf("%w %q; the nearest valid one is %q", errUnknown, name, nearest)}
}
