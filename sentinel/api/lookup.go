package api

import (
	"errors"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

func (c *client) masterAddr(args []string) error {
	if !c.knowsStalled {
		c.stalled, c.knowsStalled = c.server.backend.Stalled(), true
	}
	addr, err := c.server.backend.MasterAddrNow(args[0], c.stalled)
	if err != nil && errors.Is(err, ErrStale) {
		c.prepareToWait()
		addr, err = c.server.backend.MasterAddr(args[0])
	}
	switch {
	case err == nil:
		c.out.Address(addr.Host, uint16(addr.Port))
	case errors.Is(err, ErrNoSuchGroup):
		c.out.NullArray()
	default:
		return err
	}
	return nil
}

// describeGroup prepares to write a group's records.
func (c *client) describeGroup(name string) (describer, error) {
	group, ok := c.server.backend.Group(name)
	if !ok {
		return describer{}, ErrNoSuchGroup
	}
	return describer{w: c.out, group: group, now: time.Now()}, nil
}

// describeCurrentGroup takes its snapshot only once the monitor is known not to be behind.
func (c *client) describeCurrentGroup(name string) (describer, error) {
	if err := c.server.backend.Current(name); err != nil {
		return describer{}, err
	}
	return c.describeGroup(name)
}

func (c *client) master(args []string) error {
	d, err := c.describeCurrentGroup(args[0])
	if err == nil {
		d.master()
	}
	return err
}

// masters leaves out the groups on which the monitor may be behind: a client that misses its name
// asks the next monitor. If that leaves none, it waits once, as any other lookup does.
func (c *client) masters([]string) error {
	backend := c.server.backend
	all := backend.Groups()
	groups := currentAmong(backend, all)
	if len(groups) == 0 && len(all) > 0 {
		err := backend.Current(all[0].Name)
		if groups = currentAmong(backend, all); len(groups) == 0 && !errors.Is(err, ErrNoSuchGroup) {
			return ErrStale
		}
	}
	now := time.Now()
	c.out.Array(len(groups))
	for _, group := range groups {
		describer{w: c.out, group: group, now: now}.master()
	}
	return nil
}

// currentAmong takes new snapshots, since one from before the check may name a former master.
func currentAmong(backend Backend, groups []*status.Group) []*status.Group {
	current, stalled := make([]*status.Group, 0, len(groups)), backend.Stalled()
	for _, group := range groups {
		if _, err := backend.MasterAddrNow(group.Name, stalled); err != nil {
			continue
		}
		if fresh, ok := backend.Group(group.Name); ok {
			current = append(current, fresh)
		}
	}
	return current
}

func (c *client) replicas(args []string) error {
	d, err := c.describeCurrentGroup(args[0])
	if err != nil {
		return err
	}
	var announced []*status.Node
	for i := range d.group.Replicas {
		if replica := &d.group.Replicas[i]; isAnnounced(replica) {
			announced = append(announced, replica)
		}
	}
	c.out.Array(len(announced))
	for _, replica := range announced {
		d.replica(replica)
	}
	return nil
}

func (c *client) sentinels(args []string) error {
	d, err := c.describeGroup(args[0])
	if err != nil {
		return err
	}
	c.out.Array(len(d.group.Peers))
	for i := range d.group.Peers {
		d.peer(&d.group.Peers[i])
	}
	return nil
}

func (c *client) role([]string) error {
	groups := c.server.backend.Groups()
	c.out.Array(2)
	c.out.Bulk("sentinel")
	c.out.Array(len(groups))
	for _, group := range groups {
		c.out.Bulk(group.Name)
	}
	return nil
}

func (c *client) myID([]string) error {
	c.out.Bulk(c.server.backend.MyID())
	return nil
}

func (c *client) infoCache(names []string) error {
	var groups []*status.Group
	seen := map[string]bool{}
	for _, name := range names {
		if group, ok := c.server.backend.Group(name); ok && !seen[name] {
			groups, seen[name] = append(groups, group), true
		}
	}
	now := time.Now()
	c.out.Array(2 * len(groups))
	for _, group := range groups {
		c.out.Bulk(group.Name)
		c.out.Array(1 + len(group.Replicas))
		for _, node := range append([]status.Node{group.Master}, group.Replicas...) {
			c.out.Array(2)
			c.out.Int(since(node.InfoAt, now))
			if text := node.InfoText.String(); text == "" {
				c.out.Null()
			} else {
				c.out.Bulk(text)
			}
		}
	}
	return nil
}
