package api

import (
	"cmp"
	"fmt"
	"net"
	"strings"
	"time"
)

const maxLabelBytes = 1024

// profile is what a client has said about itself.
type profile struct {
	name, libName, libVersion string
	noEvict                   bool
	tracking                  tracking
}

func (c *client) editProfile(edit func(*profile)) {
	c.profileMu.Lock()
	defer c.profileMu.Unlock()
	edit(&c.profile)
}

// checkLabel keeps text that goes into CLIENT LIST from breaking its format.
func checkLabel(what, label string) error {
	if strings.ContainsFunc(label, func(r rune) bool { return r < '!' || r > '~' }) {
		return refusal("ERR " + what + " cannot contain spaces, newlines or special characters.")
	}
	if len(label) > maxLabelBytes {
		return refusal(fmt.Sprintf("ERR %s cannot be longer than %d bytes.", what, maxLabelBytes))
	}
	return nil
}

func (c *client) clientID([]string) error {
	c.out.Int(c.id)
	return nil
}

func (c *client) getName([]string) error {
	if c.profile.name == "" {
		c.out.Null()
	} else {
		c.out.Bulk(c.profile.name)
	}
	return nil
}

func (c *client) setName(args []string) error {
	err := checkLabel("Client names", args[0])
	if err == nil {
		c.editProfile(func(p *profile) { p.name = args[0] })
	}
	return c.okUnless(err)
}

func (c *client) setInfo(args []string) error {
	var field *string
	switch strings.ToLower(args[0]) {
	case "lib-name":
		field = &c.profile.libName
	case "lib-ver":
		field = &c.profile.libVersion
	default:
		return refusal("ERR Unrecognized option '" + args[0] + "'")
	}
	err := checkLabel(args[0], args[1])
	if err == nil {
		c.editProfile(func(*profile) { *field = args[1] })
	}
	return c.okUnless(err)
}

func (c *client) noEvict(args []string) error {
	on, err := parseSwitch(args[0], "on", "off")
	if err == nil {
		c.editProfile(func(p *profile) { p.noEvict = on })
	}
	return c.okUnless(err)
}

func parseSwitch(word, on, off string) (bool, error) {
	if !strings.EqualFold(word, on) && !strings.EqualFold(word, off) {
		return false, errSyntax
	}
	return strings.EqualFold(word, on), nil
}

// replyMode is the state of CLIENT REPLY.
type replyMode struct{ off, skipNext bool }

// next reports whether the coming request goes unanswered.
func (m *replyMode) next() bool {
	silent := m.off || m.skipNext
	m.skipNext = false
	return silent
}

func (c *client) setReplyMode(args []string) error {
	switch strings.ToLower(args[0]) {
	case "on":
		c.replies.off = false
		c.out.OK()
	case "off":
		c.replies.off = true
	case "skip":
		c.replies.skipNext = true
	default:
		return errSyntax
	}
	return nil
}

func (c *client) clientInfo([]string) error {
	c.out.Verbatim(c.describe() + "\n")
	return nil
}

// describe returns the client's line in CLIENT LIST. Any goroutine may call it.
func (c *client) describe() string {
	c.profileMu.Lock()
	p := c.profile
	c.profileMu.Unlock()
	subscribed := c.server.hub.countsOf(c)
	var flags string
	if subscribed[channels]+subscribed[patterns] > 0 {
		flags += "P"
	}
	if p.tracking.on {
		flags += "t"
	}
	if p.noEvict {
		flags += "e"
	}
	last := "NULL"
	if cmd := c.lastCommand.Load(); cmd != nil {
		last = cmd.acl.Name
	}
	remote, local := c.addrs()
	age := time.Since(c.created)
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=0 sub=%d psub=%d ssub=0 multi=-1 "+
		"cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s",
		c.id, remote, local, p.name, age/time.Second, (age-time.Duration(c.lastActive.Load()))/time.Second,
		cmp.Or(flags, "N"), subscribed[channels], subscribed[patterns],
		last, c.user.Load().Name(), p.tracking.redirectID(), c.protocol(), p.libName, p.libVersion)
}

func (c *client) addrs() (remote, local string) {
	if socket, ok := c.conn.LocalAddr().(*net.UnixAddr); ok {
		return socket.Name + ":0", socket.Name + ":0"
	}
	return c.conn.RemoteAddr().String(), c.conn.LocalAddr().String()
}
