package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/status"
)

// shownOperations is how many of a group's latest operations are printed. --json has them all.
const shownOperations = 3

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show groups, nodes, monitors, problems and the latest failovers",
		Args:  cobra.NoArgs,
	}
	connection := addConnectionFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print all that the monitor knows, as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		monitor, _, err := connection.open()
		if err != nil {
			return err
		}
		defer monitor.Close()
		view, err := monitor.Status(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(view)
		}
		printStatus(cmd.OutOrStdout(), view)
		return nil
	}
	return cmd
}

func printStatus(w io.Writer, view status.Monitor) {
	printCluster(w, view)
	printProblems(w, view.Problems)
	if len(view.Groups) == 0 {
		fmt.Fprintln(w, "\nNo group is watched.")
	}
	for _, g := range view.Groups {
		printGroup(w, g)
	}
}

func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, printable(fmt.Sprintf(format, args...)))
}

func printCluster(w io.Writer, view status.Monitor) {
	cluster := view.Cluster
	switch {
	case cluster.ID == "":
		printLine(w, "Monitor %s has not joined a cluster yet", view.ID)
		return
	case !cluster.Majority:
		printLine(w, "Monitor %s is out of touch with the majority of cluster %s", view.ID, cluster.ID)
	default:
		printLine(w, "Monitor %s is in cluster %s", view.ID, cluster.ID)
	}
	t := newTable(w, "  ")
	t.row("SEAT", "ADDRESS", "STATE")
	for _, seat := range cluster.Seats {
		state := []string{"down"}
		if seat.Alive {
			state[0] = "up"
		}
		if seat.Monitor == cluster.Leader {
			state = append(state, "leader")
		}
		if seat.Monitor == view.ID {
			state = append(state, "this monitor")
		}
		t.row(seat.Monitor, addrOrDash(seat.Addr), strings.Join(state, ", "))
	}
	t.flush()
}

func printGroup(w io.Writer, g *status.Group) {
	fmt.Fprintln(w)
	printLine(w, "Group %s: %s (epoch %d, quorum %d, down-after %s)", g.Name, groupState(g), g.Epoch, g.Quorum, g.DownAfter)
	t := newTable(w, "  ")
	t.row("NODE", "ROLE", "OFFSET", "LAG", "PRIORITY", "STATE")
	t.row(g.Master.Addr, roleName(g.Master), g.Master.Offset, "-", "-", linkState(g.Master.Link))
	for _, r := range g.Replicas {
		t.row(r.Addr, roleName(r), r.Offset, lag(g.Master, r), r.Priority, replicaState(g.Master, r))
	}
	t.flush()
	if len(g.Peers) > 0 {
		t.row("PEER", "ADDRESS", "KIND", "STATE")
		for _, p := range g.Peers {
			kind, state := "picket", linkState(p.Link)
			if p.Sentinel {
				kind = "sentinel"
			}
			if p.MasterDown {
				state += ", sees the master down"
			}
			t.row(p.ID, p.Addr, kind, state)
		}
		t.flush()
	}
	printProblems(w, g.Problems)
	for _, op := range g.History[max(0, len(g.History)-shownOperations):] {
		printOperation(w, op)
	}
}

func groupState(g *status.Group) string {
	switch {
	case g.FailoverState != "":
		return "failing over, at " + g.FailoverState
	case !g.AgreedDownSince.IsZero():
		return "the master is agreed to be down"
	case g.Ready:
		return "ready to fail over"
	default:
		return "NOT ready to fail over"
	}
}

func roleName(n status.Node) string { return strings.Replace(n.Role, "slave", "replica", 1) }

func linkState(l status.Link) string {
	switch {
	case !l.DownSince.IsZero():
		return "down since " + l.DownSince.Format(time.RFC3339)
	case !l.Connected:
		return "not connected"
	default:
		return "up"
	}
}

func replicaState(master, r status.Node) string {
	state := linkState(r.Link)
	switch {
	case state != "up" || r.InfoAt.IsZero():
		return state
	case r.Unfit != "":
		return r.Unfit
	case r.Role == "master":
		return "not following"
	case !r.LinkUp:
		return "link to its master is down"
	case r.Follows != master.Addr:
		return "follows " + r.Follows.String()
	default:
		return state
	}
}

// lag compares two offsets that were read at slightly different times, so a replica can seem ahead.
func lag(master, r status.Node) string {
	if !r.LinkUp || !r.Connected || r.Unfit != "" || master.InfoAt.IsZero() {
		return "-"
	}
	return fmt.Sprintf("%d B", max(0, master.Offset-r.Offset))
}

func printProblems(w io.Writer, problems []status.Problem) {
	for _, p := range problems {
		subject := p.Code
		if !p.Node.IsZero() {
			subject += " at " + p.Node.String()
		}
		printLine(w, "  Problem (%s): %s", subject, p.Detail)
		if p.Remedy != "" {
			printLine(w, "    Remedy: %s", p.Remedy)
		}
	}
}

func printOperation(w io.Writer, op status.Operation) {
	printLine(w, "  Epoch %d %s, %s -> %s: %s", op.Epoch, op.Kind, addrOrDash(op.From), addrOrDash(op.To), cmp.Or(op.Outcome, "running"))
	t := newTable(w, "    ")
	for _, fact := range [][2]string{{"cause", op.Cause}, {"reason", op.Reason}, {"driver", op.Driver}, {"timeline", timeline(op)}} {
		if fact[1] != "" {
			t.row(fact[0], fact[1])
		}
	}
	for _, v := range op.Votes {
		t.row("vote", v.Monitor+": "+v.Verdict)
	}
	for _, c := range op.Candidates {
		t.row("candidate", fmt.Sprintf("%s at offset %d, priority %d: %s", c.Node, c.Offset, c.Priority, c.Reason))
	}
	t.flush()
}

// timeline gives the time of the first step that was reached, and each later one relative to it.
func timeline(op status.Operation) string {
	names := []string{"down", "agreed", "chosen", "promoted", "ended"}
	var steps []string
	var start time.Time
	for i, at := range []time.Time{op.Down, op.Agreed, op.Chosen, op.Promoted, op.Ended} {
		switch {
		case at.IsZero():
		case start.IsZero():
			start, steps = at, []string{names[i] + " " + at.Format(time.RFC3339)}
		default:
			steps = append(steps, fmt.Sprintf("%s +%s", names[i], at.Sub(start).Round(100*time.Microsecond)))
		}
	}
	return strings.Join(steps, ", ")
}

func addrOrDash(addr status.Addr) string {
	if addr.IsZero() {
		return "-"
	}
	return addr.String()
}
