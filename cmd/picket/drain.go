package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
)

func newDrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain HOST",
		Short: "Move every master off a host, and keep them off",
		Long: "The monitors switch over each master on the host, and go on doing so if this command is interrupted.\n" +
			"Its replicas keep running. A failover promotes one of them only if that saves data or no other can serve.\n" +
			"The exit status is 0 once no master is left on the host.",
		Example: "  picket drain 192.0.2.7 && ssh 192.0.2.7 reboot\n  picket undrain 192.0.2.7",
		Args:    cobra.ExactArgs(1),
	}
	patience := cmd.Flags().Duration("wait", 30*time.Second, "give up once no master has moved for this long")
	return talking(cmd, func(c call) error { return drain(c, *patience) })
}

// draining is the progress of a drain.
type draining struct {
	Host string `json:"host"`
	// Moved has the new master of each group that has left, and Remaining the reason why another has not.
	Moved     map[string]status.Addr `json:"moved"`
	Remaining map[string]string      `json:"remaining"`
}

func drain(c call, patience time.Duration) error {
	survey, err := c.prompt()
	if err != nil {
		return err
	}
	defer survey.Close()
	d := draining{Host: c.args[0], Moved: map[string]status.Addr{}, Remaining: map[string]string{}}
	names, err := survey.Best().Client.Drain(c.ctx, d.Host)
	if err != nil {
		return err
	}
	d.update(survey.Groups())
	groups, err := d.watch(c, names, patience)
	if err != nil {
		return err
	}
	if len(d.Remaining) == 0 && !slices.ContainsFunc(groups, d.hasNodeIn) {
		// After a slip in the name, success would say that a host full of masters is safe to stop.
		_, err := survey.Best().Client.Undrain(c.ctx, d.Host)
		return errors.Join(fmt.Errorf("no node is on %q, so it is not drained; the hosts are %s", d.Host, few(hostsOf(groups))), err)
	}
	return d.report(c)
}

// watch follows the drain until it is done or stuck, and returns the groups as they then are.
func (d *draining) watch(c call, names []string, patience time.Duration) (groups []*status.Group, err error) {
	lastMove := time.Now()
	err = poll(c.ctx, func() (bool, error) {
		survey, err := c.find(client.Search{Grace: c.timeout / 4, Enough: func(m *status.Monitor) bool {
			return m.Cluster.Majority && !slices.ContainsFunc(names, func(name string) bool { return m.Group(name) == nil })
		}})
		if err != nil {
			return false, err
		}
		defer survey.Close()
		groups = survey.Groups()
		moved := d.update(groups)
		for _, name := range names {
			i := slices.IndexFunc(groups, func(g *status.Group) bool { return g.Name == name })
			if _, known := d.Remaining[name]; !known && (i < 0 || !slices.Contains(groups[i].Drained, d.Host)) {
				d.Remaining[name] = unconfirmed
			}
		}
		if d.show(c, moved); len(moved) > 0 {
			lastMove = time.Now()
		}
		return len(d.Remaining) == 0 || time.Since(lastMove) > patience, nil
	})
	if c.terminal && !c.asJSON {
		fmt.Fprintln(c.out)
	}
	return groups, err
}

const unconfirmed = "no monitor that watches it confirms the drain"

// update returns the groups that have left since the last call.
func (d *draining) update(groups []*status.Group) (moved []string) {
	for _, g := range groups {
		// An operation that began before the drain may yet promote a node on the host.
		if d.holds(g, g.Master) || g.Deciding() && d.hasNodeIn(g) {
			d.Remaining[g.Name] = whyStill(g)
			delete(d.Moved, g.Name)
			continue
		}
		if reason, was := d.Remaining[g.Name]; was && reason != unconfirmed {
			d.Moved[g.Name], moved = g.Master.Addr, append(moved, g.Name)
		}
		delete(d.Remaining, g.Name)
	}
	return moved
}

// holds reports whether a node is on the host. One that is shown by name may be drained by its IP address.
func (d *draining) holds(g *status.Group, n status.Node) bool {
	return n.Addr.Host == d.Host || n.Drained && slices.Contains(g.Drained, d.Host) && !slices.Contains(g.Drained, n.Addr.Host)
}

func (d *draining) hasNodeIn(g *status.Group) bool {
	return slices.ContainsFunc(g.Nodes(), func(n status.Node) bool { return d.holds(g, n) })
}

func whyStill(g *status.Group) string {
	if g.Deciding() {
		return "a " + g.LastOperation().Kind + " is under way"
	}
	for _, code := range []string{"paused", "master-down", "no-majority", "drained-master"} {
		if i := slices.IndexFunc(g.Problems, func(p status.Problem) bool { return p.Code == code }); i >= 0 {
			return g.Problems[i].Detail
		}
	}
	return "its switchover has not begun"
}

func (d *draining) show(c call, moved []string) {
	if c.asJSON {
		return
	}
	if c.terminal {
		fmt.Fprint(c.out, "\r\x1b[K")
	}
	for _, name := range moved {
		c.line("%s: moved to %s", name, d.Moved[name])
	}
	if total := len(d.Moved) + len(d.Remaining); c.terminal && total > 0 {
		const width = 30
		filled := width * len(d.Moved) / total
		fmt.Fprintf(c.out, "[%s%s] %d/%d", strings.Repeat("#", filled), strings.Repeat(".", width-filled), len(d.Moved), total)
	}
}

func (d *draining) report(c call) (err error) {
	switch {
	case c.asJSON:
		err = c.json(d)
	case len(d.Remaining) == 0:
		c.line("%s is drained: %s moved, and none is left.", d.Host, count(len(d.Moved), "master"))
	default:
		for _, name := range slices.Sorted(maps.Keys(d.Remaining)) {
			c.line("%s: %s", name, bad(d.Remaining[name]))
		}
	}
	if len(d.Remaining) > 0 {
		return fmt.Errorf("%s may still hold %s; the monitors keep trying until picket undrain", d.Host, count(len(d.Remaining), "master"))
	}
	return err
}

func hostsOf(groups []*status.Group) (hosts []string) {
	for _, g := range groups {
		for _, n := range g.Nodes() {
			hosts = append(hosts, n.Addr.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func newUndrainCommand() *cobra.Command {
	return talking(&cobra.Command{
		Use:     "undrain HOST",
		Short:   "Let a host have masters again",
		Long:    "No master moves back by itself: picket switchover --to does that.",
		Example: "  picket undrain 192.0.2.7",
		Args:    cobra.ExactArgs(1),
	}, undrain)
}

func undrain(c call) error {
	host := c.args[0]
	survey, err := c.prompt()
	if err != nil {
		return err
	}
	defer survey.Close()
	was := slices.ContainsFunc(survey.Groups(), func(g *status.Group) bool { return slices.Contains(g.Drained, host) })
	names, err := survey.Best().Client.Undrain(c.ctx, host)
	switch {
	case err != nil:
		return err
	case c.asJSON:
		return c.json(map[string][]string{"groups": names})
	case was:
		c.line("%s may have masters again.", host)
	default:
		c.line("%s was not drained.", host)
	}
	return nil
}
