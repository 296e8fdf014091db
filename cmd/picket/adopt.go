package main

import "github.com/spf13/cobra"

func newAdoptCommand() *cobra.Command {
	return talking(&cobra.Command{
		Use:   "adopt GROUP HOST:PORT",
		Short: "Let a node that holds unknown data into a group",
		Long: "Picket leaves a node alone if it holds data from outside the group.\n" +
			"Adopt makes it a replica, and the master's data replaces its own.",
		Example: "  picket adopt mymaster 192.0.2.9:6379",
		Args:    cobra.ExactArgs(2),
	}, adopt)
}

func adopt(c call) error {
	name := c.args[0]
	node, err := parseAddr("the node", c.args[1])
	if err != nil {
		return err
	}
	survey, err := c.informedOf(name)
	if err != nil {
		return err
	}
	defer survey.Close()
	watcher, _, err := survey.Watcher(name)
	if err != nil {
		return err
	}
	if err := watcher.Client.Adopt(c.ctx, name, node); err != nil {
		return err
	}
	if c.asJSON {
		return c.json(map[string]string{"group": name, "adopted": node.String()})
	}
	c.line("%s is adopted into %s.", node, name)
	return nil
}
