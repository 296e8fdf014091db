package config

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// Load reads the configuration that the command line names, and lays the saved state over it.
// It writes nothing, so it is safe beside a running monitor. A mistake is reported as an *Error.
func Load(args []string, stdin io.Reader) (*Store, error) {
	arguments, err := ParseArguments(args)
	if err != nil {
		return nil, err
	}
	var src sources
	if src.dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	c := Default()
	if arguments.File != "" {
		if c.Path, err = filepath.Abs(arguments.File); err != nil {
			return nil, err
		}
	}
	if err := src.read(arguments, stdin); err != nil {
		return nil, err
	}
	c.Dir = src.dir
	if err := c.apply(src.directives); err != nil {
		return nil, err
	}
	if err := c.checkTogether(src.directives); err != nil {
		return nil, err
	}

	s := newStore(c, &src)
	saved, err := s.readState()
	if err != nil {
		return nil, err
	}
	s.restore(saved)
	if !c.ResolveHostnames && !s.Config.ResolveHostnames {
		if err := checkHostnames(src.directives, saved); err != nil {
			return nil, err
		}
	}
	if s.Config.MyID == "" {
		s.Config.MyID = newID()
	}
	return s, nil
}

// errNoSuchGroup leaves the name out: with two arguments swapped, it is a password.
var errNoSuchGroup = errors.New(`no such master: its first argument must be the name on a "sentinel monitor" line, in the same case`)

// apply takes the lines about groups last, so that the order of lines is free.
func (c *Config) apply(directives []directive) error {
	groups := map[string]int{}
	var later []directive
	for _, d := range directives {
		var err error
		switch {
		case isIgnored(d.name):
		case unsupported[d.name] != "":
			err = checkUnsupported(d)
		case d.name == monitorDirective:
			err = c.monitor(d, groups)
		case slices.Contains(globalNames, d.name):
			err = c.applyGlobal(d)
		case slices.Contains(groupNames, d.name) && d.name != quorumDirective:
			later = append(later, d)
		default:
			return unknownDirective(d)
		}
		if err != nil {
			return d.fail(err)
		}
	}
	for _, d := range later {
		if len(d.args) < 2 {
			return d.fail(d.takes("NAME", "VALUE"))
		}
		i, ok := groups[d.args[0]]
		if !ok {
			return d.fail(errNoSuchGroup)
		}
		if err := c.applyToGroup(&c.Groups[i], d); err != nil {
			return d.fail(err)
		}
	}
	return nil
}

func (c *Config) monitor(d directive, groups map[string]int) error {
	if err := d.takes("NAME", "HOST", "PORT", "QUORUM"); err != nil {
		return err
	}
	g, err := c.parseGroup(d.args[0], d.args[1], d.args[2], d.args[3])
	if err != nil {
		return err
	}
	if _, repeated := groups[g.Name]; repeated {
		return errDuplicateGroup
	}
	groups[g.Name] = len(c.Groups)
	c.Groups = append(c.Groups, g)
	return nil
}

// checkTogether finds lines that are each valid but cannot all hold.
func (c *Config) checkTogether(directives []directive) error {
	blame := func(cause string, names ...string) error {
		for _, d := range slices.Backward(directives) {
			if slices.Contains(names, d.name) {
				return d.fail(errors.New(cause))
			}
		}
		return errors.New(cause)
	}
	n, t := c.Network, c.TLS
	usesTLS := n.TLSPort != 0 || t.Replication
	switch {
	case n.UnixSocket == "" && (n.Port == 0 && n.TLSPort == 0 || len(n.Bind) == 0):
		return blame("there is nothing to listen on: set port, tls-port or unixsocket", "port", "bind")
	case n.Port != 0 && n.Port == n.TLSPort:
		return blame("port and tls-port are the same; port 0 turns plaintext off", "port", "tls-port")
	case usesTLS && (t.CertFile == "" || t.KeyFile == ""):
		return blame("TLS needs tls-cert-file and tls-key-file", "tls-port", "tls-replication")
	case usesTLS && (t.ClientCertFile == "") != (t.ClientKeyFile == ""):
		return blame("tls-client-cert-file and tls-client-key-file go together", "tls-client-cert-file", "tls-client-key-file")
	case usesTLS && t.CAFile == "" && t.CADir == "" && (t.Replication || t.AuthClients != "no"):
		return blame("checking certificates needs tls-ca-cert-file or tls-ca-cert-dir", "tls-port", "tls-replication")
	case c.Access.ACLFile != "" && len(c.Access.Users) > 0:
		return blame("users come from user lines or from an aclfile, not both", "user", "aclfile")
	}
	return nil
}

// checkHostnames refuses a master's name while names are off, unless this monitor wrote it itself.
func checkHostnames(directives []directive, saved state) error {
	for _, d := range directives {
		if d.name != monitorDirective || isIP(d.args[1]) {
			continue
		}
		wrote := func(g savedGroup) bool { return g.Name == d.args[0] && g.Master.Host == d.args[1] }
		if !slices.ContainsFunc(saved.Groups, wrote) {
			return d.fail(fmt.Errorf("%q is not an IP address; a name needs \"sentinel resolve-hostnames yes\"", d.args[1]))
		}
	}
	return nil
}

func newID() string {
	id := make([]byte, 20)
	_, _ = rand.Read(id) // it never fails
	return hex.EncodeToString(id)
}
