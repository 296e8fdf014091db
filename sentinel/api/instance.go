package api

import (
	"cmp"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/status"
)

// instance is the head that the records of masters, replicas and peers share.
// Clients index these records by position: add a field only at the end.
type instance struct {
	name, runID, role string
	link              *status.Link
	downSince         time.Time
	// Only a master has these.
	agreedDownSince time.Time
	failoverState   string
	// Only a peer has this.
	seesMasterDown bool
}

// describer writes one group's records as of one moment.
type describer struct {
	w     *resp.Writer
	group *status.Group
	now   time.Time
}

// since returns the milliseconds since a moment, or zero if there was none.
func since(moment, now time.Time) int64 {
	if moment.IsZero() {
		return 0
	}
	return max(now.Sub(moment).Milliseconds(), 0)
}

func (i *instance) flags() string {
	// Clients refuse a master that is flagged as failing over, and by reconf_slaves the new one is ready.
	failingOver := i.failoverState != "" && i.failoverState != "reconf_slaves"
	if i.link.Connected && i.downSince.IsZero() && i.agreedDownSince.IsZero() && !failingOver && !i.seesMasterDown {
		return i.role
	}
	return strings.Join(namesOf(
		flag{"s_down", !i.downSince.IsZero()},
		flag{"o_down", !i.agreedDownSince.IsZero()},
		flag{i.role, true},
		flag{"disconnected", !i.link.Connected},
		flag{"master_down", i.seesMasterDown},
		flag{"failover_in_progress", failingOver},
	), ",")
}

func (d describer) head(i *instance) record {
	r := newRecord(d.w)
	r.text("name", i.name)
	r.text("ip", i.link.Addr.Host)
	r.number("port", int64(i.link.Addr.Port))
	r.text("runid", i.runID)
	r.text("flags", i.flags())
	r.number("link-pending-commands", oneIf(!i.link.PingSent.IsZero()))
	r.text("link-refcount", "1")
	if i.failoverState != "" {
		r.text("failover-state", i.failoverState)
	}
	r.number("last-ping-sent", since(i.link.PingSent, d.now))
	r.number("last-ok-ping-reply", since(i.link.LastValidReply, d.now))
	r.number("last-ping-reply", since(i.link.LastReply, d.now))
	if !i.downSince.IsZero() {
		r.number("s-down-time", since(i.downSince, d.now))
	}
	if !i.agreedDownSince.IsZero() {
		r.number("o-down-time", since(i.agreedDownSince, d.now))
	}
	r.number("down-after-milliseconds", d.group.DownAfter.Milliseconds())
	return r
}

func (d describer) nodeHead(i *instance, node *status.Node) record {
	r := d.head(i)
	r.number("info-refresh", since(node.InfoAt, d.now))
	r.text("role-reported", node.Role)
	r.number("role-reported-time", since(node.RoleSince, d.now))
	return r
}

func (d describer) master() {
	g := d.group
	r := d.nodeHead(&instance{
		name: g.Name, runID: g.Master.RunID, role: "master", link: &g.Master.Link,
		downSince: g.Master.DownSince, agreedDownSince: g.AgreedDownSince, failoverState: g.FailoverState,
	}, &g.Master)
	r.number("config-epoch", int64(g.Epoch))
	r.number("num-slaves", int64(len(g.Replicas)))
	r.number("num-other-sentinels", int64(len(g.Peers)))
	r.number("quorum", int64(g.Quorum))
	r.number("failover-timeout", g.FailoverTimeout.Milliseconds())
	r.number("parallel-syncs", int64(g.ParallelSyncs))
	if g.NotificationScript != "" {
		r.text("notification-script", g.NotificationScript)
	}
	if g.ClientReconfigScript != "" {
		r.text("client-reconfig-script", g.ClientReconfigScript)
	}
	r.end()
}

func (d describer) replica(node *status.Node) {
	downSince := node.DownSince
	if node.Unfit != "" && downSince.IsZero() {
		downSince = d.now // s_down is the one flag that keeps every client away
	}
	r := d.nodeHead(&instance{
		name: node.Addr.String(), runID: node.RunID, role: "slave", link: &node.Link, downSince: downSince,
	}, node)
	linkStatus := "err"
	if node.LinkUp {
		linkStatus = "ok"
	}
	r.number("master-link-down-time", node.LinkDownTime.Milliseconds())
	r.text("master-link-status", linkStatus)
	r.text("master-host", cmp.Or(node.Follows.Host, "?"))
	r.number("master-port", int64(node.Follows.Port))
	r.number("slave-priority", int64(node.Priority))
	r.number("slave-repl-offset", node.Offset)
	r.number("replica-announced", oneIf(isAnnounced(node)))
	r.end()
}

// isAnnounced holds until a replica says otherwise.
func isAnnounced(replica *status.Node) bool { return replica.Announced || replica.InfoAt.IsZero() }

func (d describer) peer(peer *status.Peer) {
	r := d.head(&instance{
		name: peer.ID, runID: peer.ID, role: "sentinel", link: &peer.Link,
		downSince: peer.DownSince, seesMasterDown: peer.MasterDown,
	})
	r.number("last-hello-message", since(peer.LastHello, d.now))
	// A monitor asks nobody for Sentinel's kind of vote, so it never hears of one.
	r.text("voted-leader", "?")
	r.text("voted-leader-epoch", "0")
	r.end()
}
