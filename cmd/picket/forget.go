package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
)

func newForgetCommand() *cobra.Command {
	return talking(&cobra.Command{
		Use:     "forget ID-OR-ADDRESS",
		Short:   "Drop a dead monitor or node",
		Long:    "Forget tells every live monitor to drop a dead monitor or node. It takes an id or an address as picket status shows it.",
		Example: "  picket forget 192.0.2.9:6379\n  picket forget 192.0.2.9:26379",
		Args:    cobra.ExactArgs(1),
	}, forget)
}

func forget(c call) error {
	what := c.args[0]
	survey, err := c.everyone()
	if err != nil {
		return err
	}
	defer survey.Close()
	if !slices.ContainsFunc(survey.Views(), func(view status.Monitor) bool { return knows(view, what) }) {
		return fmt.Errorf("no monitor knows a monitor or node %q; picket status shows their ids and addresses", what)
	}
	var members []*client.Member
	for _, m := range survey.Members {
		switch {
		case m.Err != nil && (m.ID == what || m.Addr.String() == what):
		case errors.Is(m.Err, client.ErrDown):
			c.notes.line("%s: down, so not told", m.Addr)
		default:
			members = append(members, m)
		}
	}
	// Raft changes one seat at a time.
	var turn sync.Mutex
	return c.report(tellEach(members, func(m *client.Member) (string, error) {
		turn.Lock()
		defer turn.Unlock()
		return "forgotten", m.Client.Forget(c.ctx, what)
	}))
}

func knows(view status.Monitor, what string) bool {
	known := []string{view.ID}
	for _, seat := range view.Cluster.Seats {
		known = append(known, seat.Monitor, seat.Addr.String())
	}
	for _, g := range view.Groups {
		for _, n := range g.Nodes() {
			known = append(known, n.Addr.String())
		}
		for _, p := range g.Peers {
			known = append(known, p.ID, p.Addr.String())
		}
	}
	for id, addr := range view.Contacts {
		known = append(known, id, addr.String())
	}
	return slices.Contains(known, what)
}
