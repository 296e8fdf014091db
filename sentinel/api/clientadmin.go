package api

import (
	"slices"
	"strings"
	"time"
)

// filter selects connections for CLIENT LIST and CLIENT KILL.
type filter func(*client) bool

func (c *client) listClients(args []string) error {
	keep, err := parseListFilter(args)
	if err != nil {
		return err
	}
	var lines strings.Builder
	for _, other := range c.server.clients.all() {
		if keep(other) {
			lines.WriteString(other.describe() + "\n")
		}
	}
	c.out.Verbatim(lines.String())
	return nil
}

func parseListFilter(args []string) (filter, error) {
	switch {
	case len(args) == 0:
		return func(*client) bool { return true }, nil
	case len(args) == 2 && strings.EqualFold(args[0], "type"):
		return ofType(args[1])
	case len(args) < 2 || !strings.EqualFold(args[0], "id"):
		return nil, errSyntax
	}
	ids := map[int64]bool{}
	for _, arg := range args[1:] {
		id, err := parseInt(arg, "ERR Invalid client ID")
		if err != nil {
			return nil, err
		}
		ids[id] = true
	}
	return func(c *client) bool { return ids[c.id] }, nil
}

func ofType(name string) (filter, error) {
	switch kind := strings.ToLower(name); kind {
	case "normal", "pubsub":
		return func(c *client) bool {
			subscribed := c.server.hub.countsOf(c)
			return (subscribed[channels]+subscribed[patterns] > 0) == (kind == "pubsub")
		}, nil
	case "master", "replica", "slave":
		return func(*client) bool { return false }, nil
	}
	return nil, refusal("ERR Unknown client type '" + name + "'")
}

func (c *client) killClients(args []string) error {
	if len(args) == 1 {
		killed, err := c.killMatching([]string{"addr", args[0], "skipme", "no"})
		if err == nil && killed == 0 {
			return refusal("ERR No such client")
		}
		return c.okUnless(err)
	}
	killed, err := c.killMatching(args)
	if err == nil {
		c.out.Int(killed)
	}
	return err
}

func (c *client) killMatching(options []string) (killed int64, err error) {
	// As in Redis, the last of a repeated option counts.
	filters := map[string]filter{"skipme": func(other *client) bool { return other != c }}
	for pair := range slices.Chunk(options, 2) {
		if len(pair) < 2 {
			return 0, errSyntax
		}
		option := strings.ToLower(pair[0])
		if filters[option], err = c.parseKillFilter(option, pair[1]); err != nil {
			return 0, err
		}
	}
	victims := c.server.clients.all()
	for _, matches := range filters {
		victims = slices.DeleteFunc(victims, func(other *client) bool { return !matches(other) })
	}
	for _, victim := range victims {
		c.dismiss(victim)
	}
	return int64(len(victims)), nil
}

func (c *client) parseKillFilter(option, value string) (filter, error) {
	switch option {
	case "id":
		const invalid = "ERR client-id should be greater than 0"
		id, err := parsePositive(value, invalid, invalid)
		return func(other *client) bool { return other.id == id }, err
	case "maxage":
		seconds, err := parsePositive(value, "ERR maxage is not an integer or out of range", "ERR maxage should be greater than 0")
		return func(other *client) bool { return int64(time.Since(other.created)/time.Second) >= seconds }, err
	case "type":
		return ofType(value)
	case "addr":
		return func(other *client) bool { remote, _ := other.addrs(); return remote == value }, nil
	case "laddr":
		return func(other *client) bool { _, local := other.addrs(); return local == value }, nil
	case "user":
		user, ok := c.server.users.Lookup(value)
		if !ok {
			return nil, refusal("ERR No such user '" + value + "'")
		}
		return func(other *client) bool { return other.user.Load() == user }, nil
	case "skipme":
		skip, err := parseSwitch(value, "yes", "no")
		return func(other *client) bool { return other != c || !skip }, err
	}
	return nil, errSyntax
}

func parsePositive(text string, notInteger, notPositive refusal) (int64, error) {
	n, err := parseInt(text, notInteger)
	if err == nil && n <= 0 {
		return 0, notPositive
	}
	return n, err
}

func (c *client) unblock(args []string) error {
	if len(args) > 2 {
		return subcommandSyntaxError("CLIENT", "unblock")
	}
	if len(args) == 2 {
		if _, err := parseSwitch(args[1], "timeout", "error"); err != nil {
			return refusal("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
		}
	}
	_, err := parseInt(args[0], errNotInteger)
	if err == nil {
		c.out.Int(0)
	}
	return err
}
