package api

import (
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/resp"
)

// helpCommand makes the HELP subcommand of parent.
func helpCommand(parent string, class class) *command {
	run := func(c *client, _ []string) error {
		subcommands := c.server.commands.named(parent).subcommands
		c.out.Array(1 + 2*len(subcommands))
		c.out.Simple(strings.ToUpper(parent) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
		for _, sub := range subcommands {
			c.out.Simple(strings.TrimSpace(strings.ToUpper(sub.name) + " " + sub.usage))
			c.out.Simple("    " + sub.summary)
		}
		return nil
	}
	return &command{name: "help", arity: 2, class: class, run: run, summary: "Lists the subcommands."}
}

func (c *client) commandCount([]string) error {
	c.out.Int(int64(len(c.server.commands.top)))
	return nil
}

func (c *client) commandList(args []string) error {
	keep := func(*command) bool { return true }
	if len(args) > 0 {
		if len(args) != 3 || !strings.EqualFold(args[0], "filterby") {
			return errSyntax
		}
		switch value := strings.ToLower(args[2]); strings.ToLower(args[1]) {
		case "module":
			keep = func(*command) bool { return false }
		case "aclcat":
			keep = inCategory(value)
		case "pattern":
			keep = func(cmd *command) bool { return glob.Match(value, cmd.acl.Name) }
		default:
			return errSyntax
		}
	}
	c.out.Bulks(c.server.commands.names(keep)...)
	return nil
}

func inCategory(category string) func(*command) bool {
	return func(cmd *command) bool { return slices.Contains(cmd.acl.Categories, category) }
}

func (set *commandSet) names(keep func(*command) bool) []string {
	var names []string
	for _, cmd := range set.all {
		if keep(cmd) {
			names = append(names, cmd.acl.Name)
		}
	}
	return names
}

// selected returns the named commands, with nil for an unknown one, or all if none is named.
func (set *commandSet) selected(names []string) ([]*command, error) {
	if len(names) == 0 {
		return slices.Clone(set.top), nil
	}
	// Repeating a name would make a small request yield a huge reply.
	if len(names) > len(set.all) {
		return nil, refusal("ERR more names than there are commands")
	}
	commands := make([]*command, len(names))
	for i, name := range names {
		commands[i] = set.named(name)
	}
	return commands, nil
}

func (c *client) commandInfo(args []string) error {
	commands, err := c.server.commands.selected(args)
	if err == nil {
		writeCommandInfos(c.out, commands)
	}
	return err
}

func writeCommandInfos(w *resp.Writer, commands []*command) {
	w.Array(len(commands))
	for _, cmd := range commands {
		if cmd == nil {
			w.Null()
			continue
		}
		w.Array(10)
		w.Bulk(cmd.acl.Name)
		w.Int(int64(cmd.arity))
		writeFlags(w, "", strings.Fields(cmd.class.flags))
		for range 3 { // first key, last key, step
			w.Int(0)
		}
		writeFlags(w, "@", cmd.acl.Categories)
		w.Set(0) // tips for cluster clients
		w.Set(0) // key specifications
		if len(cmd.subcommands) == 0 {
			w.Set(0)
		} else {
			writeCommandInfos(w, cmd.subcommands)
		}
	}
}

func writeFlags(w *resp.Writer, prefix string, flags []string) {
	w.Set(len(flags))
	for _, flag := range flags {
		w.Simple(prefix + flag)
	}
}

func (c *client) commandDocs(args []string) error {
	commands, err := c.server.commands.selected(args)
	if err == nil {
		writeCommandDocs(c.out, slices.DeleteFunc(commands, func(cmd *command) bool { return cmd == nil }))
	}
	return err
}

func writeCommandDocs(w *resp.Writer, commands []*command) {
	w.Map(len(commands))
	for _, cmd := range commands {
		w.Bulk(cmd.acl.Name)
		docs := newRecord(w)
		docs.text("summary", cmd.summary)
		docs.text("group", cmd.group)
		if len(cmd.subcommands) > 0 {
			writeCommandDocs(docs.key("subcommands"), cmd.subcommands)
		}
		docs.end()
	}
}

func (c *client) commandKeys(args []string) error {
	if _, _, err := c.server.commands.find(args); err != nil {
		return refusal("ERR Invalid command specified")
	}
	return refusal("ERR The command has no key arguments")
}
