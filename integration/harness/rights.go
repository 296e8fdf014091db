package harness

import "strings"

// ChangeRights applies ACL rules to MonitorUser on every node that is up, until it restarts.
func (g *Group) ChangeRights(rules ...any) {
	g.cluster.t.Helper()
	for _, n := range Up(g.Nodes) {
		n.Must(append([]any{"ACL", "SETUSER", MonitorUser}, rules...)...)
	}
}

// GrantPause adds the rights that a switchover needs before Redis 7.0, and with writable replicas.
func (g *Group) GrantPause() {
	g.cluster.t.Helper()
	g.ChangeRights("+client|pause", "+client|unpause")
}

// BeforeRedis7 reports whether the node is so old that a switchover needs GrantPause.
func (n *Node) BeforeRedis7() bool {
	n.cluster.t.Helper()
	info, err := n.Info()
	Check(n.cluster.t, err)
	return strings.HasPrefix(info["redis_version"], "6.")
}
