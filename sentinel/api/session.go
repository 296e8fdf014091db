package api

import (
	"strings"
	"time"

	"github.com/picket-ha/picket/sentinel/acl"
)

const (
	errWrongPass  refusal = "WRONGPASS invalid username-password pair or user is disabled."
	errNoPassword refusal = "ERR AUTH <password> called without any password configured for the default user. " +
		"Are you sure your configuration is correct?"
	errHelloNoAuth refusal = "NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
		"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP " +
		"protocol version at the same time"
)

func (c *client) ping(args []string) error {
	switch {
	case len(args) > 1:
		return arityError("ping")
	case c.onlyListens():
		c.out.Bulks("pong", strings.Join(args, ""))
	case len(args) == 1:
		c.out.Bulk(args[0])
	default:
		c.out.Simple("PONG")
	}
	return nil
}

func (c *client) quit([]string) error {
	c.closing = true
	return c.okUnless(nil)
}

func (c *client) auth(args []string) error {
	switch {
	case len(args) > 2:
		return errSyntax
	case len(args) == 2:
		return c.okUnless(c.logIn("auth", args[0], args[1]))
	case c.server.users.Default().NoPassword():
		return errNoPassword
	}
	return c.okUnless(c.logIn("auth", acl.DefaultName, args[0]))
}

func (c *client) logIn(command, name, password string) error {
	user, ok := c.server.users.Authenticate(name, password)
	if !ok {
		c.server.users.Log().Add(acl.Denial{Reason: acl.ReasonAuth, Object: command}, name, c.describe(), time.Now())
		return errWrongPass
	}
	c.user.Store(user)
	c.authenticated = true
	return nil
}

// greeting holds the arguments of HELLO.
type greeting struct {
	protocol    int64
	credentials []string
	name        *string
}

func parseGreeting(args []string) (greeting, error) {
	protocol, err := parseInt(args[0], "ERR Protocol version is not an integer or out of range")
	g := greeting{protocol: protocol}
	if err != nil {
		return g, err
	}
	if protocol != 2 && protocol != 3 {
		return g, refusal("NOPROTO unsupported protocol version")
	}
	for args = args[1:]; len(args) > 0; {
		switch {
		case strings.EqualFold(args[0], "auth") && len(args) >= 3:
			g.credentials, args = args[1:3], args[3:]
		case strings.EqualFold(args[0], "setname") && len(args) >= 2:
			if err := checkLabel("Client names", args[1]); err != nil {
				return g, err
			}
			g.name, args = &args[1], args[2:]
		default:
			return g, refusal("ERR Syntax error in HELLO option '" + args[0] + "'")
		}
	}
	return g, nil
}

func (c *client) hello(args []string) (err error) {
	g := greeting{protocol: c.protocol()}
	if len(args) > 0 {
		if g, err = parseGreeting(args); err != nil {
			return err
		}
	}
	if g.credentials != nil {
		if err := c.logIn("hello", g.credentials[0], g.credentials[1]); err != nil {
			return err
		}
	}
	if c.needsLogin() {
		return errHelloNoAuth
	}
	if g.name != nil {
		c.editProfile(func(p *profile) { p.name = *g.name })
	}
	c.out.RESP3 = g.protocol == 3
	c.resp3.Store(c.out.RESP3)

	reply := newRecord(c.out)
	reply.text("server", "redis")
	reply.text("version", RedisVersion)
	reply.key("proto").Int(g.protocol)
	reply.key("id").Int(c.id)
	reply.text("mode", "sentinel")
	reply.key("modules").Array(0)
	reply.end()
	return nil
}

func (c *client) protocol() int64 {
	if c.resp3.Load() {
		return 3
	}
	return 2
}

func (c *client) shutdown(args []string) error {
	flags := map[string]bool{}
	for _, arg := range args {
		switch flag := strings.ToLower(arg); flag {
		case "nosave", "save", "now", "force", "abort":
			flags[flag] = true
		default:
			return errSyntax
		}
	}
	if (flags["abort"] && len(flags) > 1) || (flags["save"] && flags["nosave"]) {
		return errSyntax
	}
	if flags["abort"] {
		return refusal("ERR No shutdown in progress.")
	}
	// Clients take the end of the connection to mean that the monitor has stopped.
	_ = c.flush()
	go c.server.backend.Shutdown()
	<-c.server.ctx.Done()
	return errHangUp
}
