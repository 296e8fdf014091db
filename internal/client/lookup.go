package client

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/status"
)

// Lookup is what one monitor says of a group. Real Sentinel gives it too.
type Lookup struct {
	// Master is host:port, as of Epoch.
	Master string
	Epoch  uint64
	RunID  string
	// Troubled means that the master is judged down, or is being replaced.
	Troubled bool
	// Replicas are those that are not judged down.
	Replicas []string
	// Peers are the group's other monitors that are not judged down. There are none if the user may not ask.
	Peers []status.Addr
}

// LookUp asks for a group's master and replicas.
func (c *Client) LookUp(ctx context.Context, group string) (Lookup, error) {
	for {
		// Sentinel's record takes the new epoch before the new address, so the address is asked for by itself,
		// and belongs to the epoch if that was the same before and after.
		before := redis.NewMapStringStringCmd(ctx, "SENTINEL", "MASTER", group)
		addr := redis.NewStringSliceCmd(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", group)
		after := redis.NewMapStringStringCmd(ctx, "SENTINEL", "MASTER", group)
		replicas := redis.NewMapStringStringSliceCmd(ctx, "SENTINEL", "REPLICAS", group)
		pipe := c.redis.Pipeline()
		peers := redis.NewMapStringStringSliceCmd(ctx, "SENTINEL", "SENTINELS", group)
		_ = pipe.BatchProcess(ctx, before, addr, after, replicas, peers)
		_, _ = pipe.Exec(ctx)
		if err := cmp.Or(before.Err(), addr.Err(), after.Err(), replicas.Err()); err != nil {
			return Lookup{}, c.explain(err)
		}
		master := after.Val()
		epoch, err := strconv.ParseUint(master["config-epoch"], 10, 64)
		if err != nil || len(addr.Val()) != 2 {
			return Lookup{}, fmt.Errorf("%s: its reply about %s cannot be read", c.addr, group)
		}
		if before.Val()["config-epoch"] != master["config-epoch"] {
			continue
		}
		found := Lookup{
			Master: net.JoinHostPort(addr.Val()[0], addr.Val()[1]), Epoch: epoch, RunID: master["runid"],
			Troubled: flagged(master, "s_down", "o_down", "failover_in_progress"),
		}
		for _, replica := range replicas.Val() {
			if !flagged(replica, "s_down") {
				found.Replicas = append(found.Replicas, net.JoinHostPort(replica["ip"], replica["port"]))
			}
		}
		for _, peer := range peers.Val() {
			if port, err := strconv.Atoi(peer["port"]); err == nil && !flagged(peer, "s_down", "disconnected") {
				found.Peers = append(found.Peers, status.Addr{Host: peer["ip"], Port: port})
			}
		}
		return found, nil
	}
}

func flagged(record map[string]string, flags ...string) bool {
	return slices.ContainsFunc(strings.Split(record["flags"], ","), func(flag string) bool { return slices.Contains(flags, flag) })
}
