package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
)

func newForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget ID-OR-ADDRESS",
		Short: "Drop a dead monitor or node",
		Long:  "Forget tells the monitor, and every other live monitor that it knows of, to drop a dead monitor or node.",
		Args:  cobra.ExactArgs(1),
	}
	connection := addConnectionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return forget(cmd, connection, args[0]) }
	return cmd
}

func forget(cmd *cobra.Command, connection *connection, what string) error {
	first, access, err := connection.open()
	if err != nil {
		return err
	}
	defer first.Close()
	view, err := first.Status(cmd.Context())
	if err != nil {
		return err
	}
	told, failed := 0, 0
	tell := func(monitor *client.Client, addr string) {
		told++
		if err := monitor.Forget(cmd.Context(), what); err != nil {
			failed++
			cmd.Println(printable(err.Error()))
		} else {
			cmd.Printf("%s: forgotten\n", printable(addr))
		}
	}
	tell(first, connection.monitor)
	for _, other := range otherMonitors(view) {
		switch {
		case other.Monitor == what || other.Addr.String() == what:
		case !other.Alive:
			// Its address may be someone else's by now, who should not be sent the password.
			cmd.Printf("%s: down, so not told\n", printable(other.Addr.String()))
		default:
			monitor := client.New(other.Addr, access)
			tell(monitor, other.Addr.String())
			monitor.Close()
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d monitors did not forget %s", failed, told, what)
	}
	return nil
}

// otherMonitors lists each Picket that the view knows of once, whether or not it has a seat.
func otherMonitors(view status.Monitor) []status.Seat {
	var others []status.Seat
	add := func(m status.Seat) {
		isListed := slices.ContainsFunc(others, func(o status.Seat) bool { return o.Monitor == m.Monitor })
		if m.Monitor != view.ID && !m.Addr.IsZero() && !isListed {
			others = append(others, m)
		}
	}
	for _, seat := range view.Cluster.Seats {
		add(seat)
	}
	for _, g := range view.Groups {
		for _, p := range g.Peers {
			if !p.Sentinel {
				add(status.Seat{Monitor: p.ID, Addr: p.Addr, Alive: p.Connected})
			}
		}
	}
	return others
}
