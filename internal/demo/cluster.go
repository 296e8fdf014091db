package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/sandbox"
	"github.com/picket-ha/picket/internal/status"
)

const groupName = "mymaster"

// cluster is three nodes, of which the first starts as the master, three monitors and a proxy.
type cluster struct {
	nodes, monitors []*sandbox.Process
	proxy           *sandbox.Process
	// master is the one that the monitors named when they were last found ready.
	master status.Addr
	// dashboard is the URL of the first monitor's.
	dashboard string
}

func startCluster(ctx context.Context, box *sandbox.Sandbox, server, picket string) (*cluster, error) {
	c := new(cluster)
	start := func(list *[]*sandbox.Process, kind, program string, config []string) error {
		p, err := box.Add(sandbox.Spec{Name: fmt.Sprint(kind, len(*list)+1), Program: program, Config: config})
		if err != nil {
			return err
		}
		*list = append(*list, p)
		return p.Start(ctx)
	}
	for range 3 {
		if err := start(&c.nodes, "node", server, sandbox.NodeConfig(c.master)); err != nil {
			return nil, err
		}
		c.master = c.nodes[0].Addr()
	}
	for range 3 {
		port, err := box.FreePort()
		if err != nil {
			return nil, err
		}
		web := status.Addr{Host: sandbox.Loopback, Port: port}.String()
		c.dashboard = cmp.Or(c.dashboard, "http://"+web+"/")
		err = start(&c.monitors, "monitor", picket, []string{
			"picket-http " + web,
			fmt.Sprintf("sentinel monitor %s %s %d 2", groupName, c.master.Host, c.master.Port),
			fmt.Sprintf("sentinel down-after-milliseconds %s 1000", groupName),
		})
		if err != nil {
			return nil, err
		}
	}
	if err := c.waitReady(ctx); err != nil {
		return nil, err
	}
	return c, c.startProxy(ctx, box, picket)
}

// waitReady waits until every monitor is able to fail over, and sees both replicas linked.
func (c *cluster) waitReady(ctx context.Context) error {
	for _, monitor := range c.monitors {
		err := waitFor(ctx, monitor.Name, func() error {
			group, err := groupStatus(ctx, monitor)
			if err != nil {
				return err
			}
			linked := slices.DeleteFunc(group.Replicas, func(n status.Node) bool { return !n.LinkUp })
			if !group.Ready || len(linked) < len(c.nodes)-1 {
				return fmt.Errorf("not ready, with %d replicas linked and the problems %v", len(linked), group.Problems)
			}
			c.master = group.Master.Addr
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func groupStatus(ctx context.Context, monitor *sandbox.Process) (*status.Group, error) {
	client := connect(monitor)
	defer client.Close()
	text, err := client.Do(ctx, "PICKET", "STATUS").Text()
	if err != nil {
		return nil, err
	}
	var state status.Monitor
	if err := json.Unmarshal([]byte(text), &state); err != nil {
		return nil, err
	}
	if len(state.Groups) == 0 {
		return nil, errors.New("it watches no group")
	}
	return state.Groups[0], nil
}

func connect(p *sandbox.Process) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: p.Addr().String()})
}

func (c *cluster) describe(out io.Writer) {
	fmt.Fprintln(out)
	for _, p := range append(slices.Concat(c.nodes, c.monitors), c.proxy) {
		role := "monitor"
		if p.Addr() == c.master {
			role = "master"
		} else if slices.Contains(c.nodes, p) {
			role = "replica"
		} else if p == c.proxy {
			role = "proxy"
		}
		fmt.Fprintf(out, "  %-8s %s  pid %d\n", role, p.Addr(), p.PID())
	}
	fmt.Fprintln(out, "\nDashboard:", c.dashboard)
}
