package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
)

func newWhomCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "whom GROUP HOST:PORT",
		Short: "Print the --replicaof arguments for a server that is starting",
		Long: "A server that starts with these arguments never takes writes before the monitors say so.\n" +
			"They name the master if it is another node and at work. Otherwise they park the server, and the monitors\n" +
			"then promote it or point it at the master. Monitors find a parked server only if they already know it:\n" +
			"give them a known-replica line for each node, or use --wait.",
		Example: "  redis-server redis.conf $(picket whom mymaster 192.0.2.7:6379 --monitor 192.0.2.7,192.0.2.8,192.0.2.9)",
		Args:    cobra.ExactArgs(2),
	}
	patience := cmd.Flags().Duration("wait", 0, "keep asking for this long while the monitors neither have a master nor know this node")
	return talking(cmd, func(c call) error { return whom(c, *patience) })
}

// advice is whom a starting server should follow.
type advice struct {
	Follow status.Addr `json:"replicaof"`
	Parked bool        `json:"parked"`
	Reason string      `json:"reason,omitempty"`
	// final is set if the server will be looked after, so that there is nothing to wait for.
	final bool
}

var parking = advice{Follow: failover.Parking, Parked: true}

func parkBecause(reason string, final bool) advice {
	a := parking
	a.Reason, a.final = reason, final
	return a
}

func (a advice) arguments() string {
	return fmt.Sprintf("--replicaof %s %d", a.Follow.Host, a.Follow.Port)
}

func whom(c call, patience time.Duration) error {
	node, err := parseAddr("the node", c.args[1])
	if err != nil {
		return err
	}
	var a advice
	deadline := time.Now().Add(patience)
	err = poll(c.ctx, func() (done bool, err error) {
		a, err = seekAdvice(c, node)
		return a.final || time.Now().After(deadline), err
	})
	if err != nil {
		return err
	}
	if c.asJSON {
		return c.json(a)
	}
	if a.Parked {
		c.notes.line("picket: parking %s: %s", node, a.Reason)
	}
	c.line("%s", a.arguments())
	return nil
}

func seekAdvice(c call, node status.Addr) (advice, error) {
	survey, err := c.informedOf(c.args[0])
	if errors.Is(err, client.ErrNoMonitor) {
		return parkBecause(strings.ReplaceAll(err.Error(), "\n", "; "), false), nil
	} else if err != nil {
		return parking, err
	}
	defer survey.Close()
	watcher, g, err := survey.Watcher(c.args[0])
	if err != nil {
		return parkBecause(err.Error(), false), nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
	defer cancel()
	return advise(ctx, g, watcher.Status.Cluster.Majority, node), nil
}

// plainHost matches what a shell passes on as one word.
var plainHost = regexp.MustCompile(`^[\w.:%][\w.:%-]*$`)

// advise names only a master that is at work: following one that has come back empty would wipe the node.
func advise(ctx context.Context, g *status.Group, majority bool, node status.Addr) advice {
	master := g.Master
	isMaster, sure := sameNode(ctx, master.Addr, node)
	var doubt string
	switch {
	case isMaster:
		return parkBecause("it is the recorded master, and the monitors promote it again if it has the best data", true)
	case !sure:
		doubt = fmt.Sprintf("a name does not resolve, so it may be the master %s itself", master.Addr)
	case !majority || !g.Current:
		doubt = "no monitor is sure of the master"
	case !master.Up() || master.Role != "master" || g.Deciding():
		doubt = fmt.Sprintf("the master %s is not at work", master.Addr)
	case !plainHost.MatchString(master.Addr.Host):
		doubt = fmt.Sprintf("the master's host %q is not a plain name", master.Addr.Host)
	default:
		return advice{Follow: master.Addr, final: true}
	}
	known := slices.ContainsFunc(g.Replicas, func(r status.Node) bool {
		same, _ := sameNode(ctx, r.Addr, node)
		return same
	})
	if !known {
		doubt += "; the monitors do not know this node, so it stays parked until it is started again"
	}
	return parkBecause(doubt, known)
}

func sameNode(ctx context.Context, a, b status.Addr) (same, sure bool) {
	if a.Port != b.Port || a.Host == b.Host {
		return a == b, true
	}
	first, firstErr := net.DefaultResolver.LookupHost(ctx, a.Host)
	second, secondErr := net.DefaultResolver.LookupHost(ctx, b.Host)
	return slices.ContainsFunc(first, func(ip string) bool { return slices.Contains(second, ip) }), firstErr == nil && secondErr == nil
}
