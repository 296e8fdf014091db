package api

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/sentinel/acl"
)

func (c *client) whoAmI([]string) error {
	c.out.Bulk(c.user.Load().Name())
	return nil
}

func (c *client) aclCategories(args []string) error {
	switch {
	case len(args) > 1:
		return subcommandSyntaxError("ACL", "cat")
	case len(args) == 0:
		c.out.Bulks(acl.Categories()...)
	case slices.Contains(acl.Categories(), strings.ToLower(args[0])):
		c.out.Bulks(c.server.commands.names(inCategory(strings.ToLower(args[0])))...)
	default:
		return refusal("ERR Unknown category '" + clip(args[0], maxEchoedBytes) + "'")
	}
	return nil
}

// optionalCount reads an ACL subcommand's one optional number.
func optionalCount(subcommand string, args []string, otherwise int64) (int64, error) {
	switch len(args) {
	case 0:
		return otherwise, nil
	case 1:
		return parseInt(args[0], errNotInteger)
	}
	return 0, subcommandSyntaxError("ACL", subcommand)
}

func (c *client) generatePassword(args []string) error {
	bits, err := optionalCount("genpass", args, 256)
	if err != nil {
		return err
	}
	if bits <= 0 || bits > 4096 {
		return refusal("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to 4096")
	}
	c.out.Bulk(randomHex(int(bits+3) / 4))
	return nil
}

func (c *client) userNames([]string) error { return c.listUsers((*acl.User).Name) }
func (c *client) userLines([]string) error { return c.listUsers((*acl.User).String) }

func (c *client) listUsers(text func(*acl.User) string) error {
	users := c.server.users.All()
	c.out.Array(len(users))
	for _, user := range users {
		c.out.Bulk(text(user))
	}
	return nil
}

func (c *client) getUser(args []string) error {
	user, ok := c.server.users.Lookup(args[0])
	if !ok {
		c.out.Null()
		return nil
	}
	description := user.Describe()
	reply := newRecord(c.out)
	reply.set("flags", description.Flags)
	reply.key("passwords").Bulks(description.Hashes...)
	addSelector(&reply, description.Root)
	reply.key("selectors").Array(len(description.Selectors))
	for _, selector := range description.Selectors {
		extra := newRecord(c.out)
		addSelector(&extra, selector)
		extra.end()
	}
	reply.end()
	return nil
}

func addSelector(r *record, selector acl.Selector) {
	r.text("commands", selector.Commands)
	r.text("keys", selector.Keys)
	r.text("channels", selector.Channels)
}

func (c *client) setUser(args []string) error {
	err := c.server.users.Set(args[0], args[1:])
	if bad, ok := errors.AsType[*acl.RuleError](err); ok {
		return refusal(fmt.Sprintf("ERR Error in ACL SETUSER modifier '%s': %v", bad.Rule, bad.Err))
	}
	if err != nil {
		return err
	}
	return c.okUnless(c.usersChanged())
}

func (c *client) deleteUsers(names []string) error {
	deleted, err := c.server.users.Delete(names)
	if deleted > 0 {
		err = c.usersChanged()
	}
	if err == nil {
		c.out.Int(int64(deleted))
	}
	return err
}

func (c *client) loadUsers([]string) error {
	err := c.server.users.Load()
	if err == nil {
		c.enforceRights()
	}
	return c.okUnless(err)
}

func (c *client) saveUsers([]string) error { return c.okUnless(c.server.users.Save()) }

func (c *client) usersChanged() error {
	c.enforceRights()
	if changed := c.server.options.UsersChanged; changed != nil {
		return changed()
	}
	return nil
}

// enforceRights closes the connections that have lost their user, or a right that they are using.
// Subscribers and peers send no more commands for the usual check to refuse.
func (c *client) enforceRights() {
	peerCommand := &c.server.commands.named("picket|peer").acl
	for _, other := range c.server.clients.all() {
		user := other.user.Load()
		if user.Deleted() || !c.server.hub.mayListen(other) || (other.isPeer.Load() && user.Check(peerCommand, nil).Denied()) {
			c.dismiss(other)
		}
	}
}

func (c *client) dryRun(args []string) error {
	user, ok := c.server.users.Lookup(args[0])
	if !ok {
		return refusal("ERR User '" + args[0] + "' not found")
	}
	request := args[1:]
	cmd, cmdArgs, err := c.server.commands.find(request)
	if err != nil {
		return refusal("ERR Command '" + request[0] + "' not found")
	}
	if !cmd.accepts(len(request)) {
		return arityError(cmd.acl.Name)
	}
	if denial := user.Check(&cmd.acl, cmdArgs); denial.Denied() && !cmd.is(beforeLogin) {
		c.out.Bulk(explainDenial(user, denial))
		return nil
	}
	return c.okUnless(nil)
}

func (c *client) aclLog(args []string) error {
	log := c.server.users.Log()
	if len(args) == 1 && strings.EqualFold(args[0], "reset") {
		log.Reset()
		return c.okUnless(nil)
	}
	count, err := optionalCount("log", args, 10)
	if err != nil {
		return err
	}
	entries, now := log.Latest(int(count)), time.Now()
	c.out.Array(len(entries))
	for _, entry := range entries {
		r := newRecord(c.out)
		r.key("count").Int(entry.Count)
		r.text("reason", string(entry.Reason))
		r.text("context", "toplevel")
		r.text("object", entry.Object)
		r.text("username", entry.Username)
		r.key("age-seconds").Double(float64(since(entry.Updated, now)) / 1000)
		r.text("client-info", entry.Client)
		r.key("entry-id").Int(entry.ID)
		r.key("timestamp-created").Int(entry.Created.UnixMilli())
		r.key("timestamp-last-updated").Int(entry.Updated.UnixMilli())
		r.end()
	}
	return nil
}
