// Package demo shows a failover of real processes on this machine.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/picket-ha/picket/internal/sandbox"
)

// Options say how to run the demo.
type Options struct {
	// Picket is the path of the program that the monitors run.
	Picket string
	// Keep leaves the cluster up until the context ends.
	Keep bool
}

// patience bounds the demo up to the point where Keep takes over.
const patience = time.Minute

// Run tells the demo's story on out. It leaves nothing behind, and an interruption is no error.
func Run(ctx context.Context, out io.Writer, options Options) (err error) {
	logging.Disable() // go-redis would log the crash in the middle of the story
	server, err := sandbox.FindServer()
	if err != nil {
		return fmt.Errorf(`%w: install Redis or Valkey, or run "make demo", which fetches one`, err)
	}
	box, err := sandbox.New()
	if err != nil {
		return err
	}
	defer func() {
		if ctx.Err() != nil {
			err = nil
		}
		if closeErr := box.Close(); closeErr != nil {
			err = errors.Join(err, closeErr)
			return
		}
		fmt.Fprintln(out, "\nStopped every process and removed its files.")
	}()

	fmt.Fprintf(out, "Starting three servers (%s), three monitors and a proxy in %s\n", server, box.Dir)
	story, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c, err := startCluster(story, box, server, options.Picket)
	if err != nil {
		return err
	}
	c.describe(out)
	if err := c.crashMaster(story, out); err != nil {
		return err
	}
	if !options.Keep {
		fmt.Fprintln(out, "With --keep, the cluster and its dashboard stay up.")
		return nil
	}
	if err := c.invite(story, out); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// invite brings the dead node back, and says how to play with the cluster.
func (c *cluster) invite(ctx context.Context, out io.Writer) error {
	if err := c.nodes[0].Start(ctx); err != nil {
		return err
	}
	if err := c.waitReady(ctx); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nThe old master is back, as a replica.")
	c.describe(out)
	fmt.Fprintf(out, `
Try these in another terminal:

  redis-cli -p %[1]d SENTINEL GET-MASTER-ADDR-BY-NAME %[2]s
  redis-cli -p %[1]d SENTINEL FAILOVER %[2]s
  redis-cli -p %[4]d -r 1000 -i 0.1 INCR counter    # through the proxy
  tail -f %[3]s

Press Ctrl-C to stop.
`, c.monitors[0].Addr().Port, groupName, c.monitors[0].LogPath, c.proxy.Addr().Port)
	return nil
}

// waitFor polls until check returns nil.
func waitFor(ctx context.Context, what string, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
