package proxy

import (
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/balance"
)

const (
	// maxSharedLinks bounds the links for all the users, databases and protocols that clients have asked for.
	maxSharedLinks = 256
	// unblockTime is how long a server gets to end a blocking command, before its link is closed.
	unblockTime = time.Second
	// anonymousTime is the age past which a link with no login is not given to a new client.
	anonymousTime = time.Second
)

// node is one server of a backend.
type node struct {
	backend *backend
	addr    string
	links   map[*link]bool
	shared  map[lane]*link
	// listed: the monitors name it as a replica that is up.
	listed     bool
	replacedAt time.Duration
	unblocking bool

	probing
	// history is the latest in which it was seen as the master. What it points to does not change.
	history *history
	// freshAt is the latest time as of which it is known to have all of the master's data.
	freshAt time.Duration

	load balance.Load
	// tallies are by command id.
	tallies []*tally
	served  uint64
	pace    pace
}

func (n *node) sharedLink(want lane) *link {
	if l := n.shared[want]; l != nil {
		return l
	}
	if len(n.shared) >= max(maxSharedLinks, 4*n.backend.pool.cfg.ServerConnections) {
		var oldest *link
		for _, l := range n.shared {
			if oldest == nil || l.heardAt < oldest.heardAt {
				oldest = l
			}
		}
		oldest.spend()
	}
	l := n.newLink(want, nil)
	n.shared[want] = l
	return l
}

// renewAnonymous keeps a link from before the server was given a password from letting new clients in.
func (n *node) renewAnonymous(now time.Duration) {
	for _, l := range n.shared {
		if !l.profile.Value().loggedIn && now-l.openedAt > anonymousTime && l.conn != nil {
			l.spend()
		}
	}
}

// doubt sends the node nothing more until a probe has shown that it is fit.
func (n *node) doubt(cause string) {
	b := n.backend
	if n.freshAt, n.doubtedAt = 0, b.pool.now(); n == b.master {
		b.suspend(cause)
	}
	n.probe()
}

// failed takes a broken link. If certain, the node is down, and not only the one connection.
func (n *node) failed(cause string, certain bool) {
	n.doubt(cause)
	if b := n.backend; n == b.master && certain {
		b.fail(cause)
	}
}

// replace ends the node's use. Replies that are on their way are still taken.
func (n *node) replace(cause string) {
	n.replacedAt, n.freshAt = n.backend.pool.loop.Now, 0
	for l := range n.links {
		l.replaced = true
		l.retire(cause)
	}
}

// unblock ends the blocking commands that have to move. Closing their links could lose what they have just popped.
func (n *node) unblock() {
	p := n.backend.pool
	var commands [][]byte
	for l := range n.links {
		r := l.sent.head
		if r == nil || !r.blocks || !l.spent && !p.draining && (r.routing == nil || r.routing == p.routing) {
			l.unblockedAt = 0
			continue
		}
		if l.unblockedAt == 0 {
			l.unblockedAt = p.loop.Now
		}
		if p.loop.Now-l.unblockedAt > unblockTime {
			l.abort(n.addr+" did not end a blocking command that had to move", true)
		} else if l.id != 0 {
			commands = append(commands, resp.Command("CLIENT", "UNBLOCK", strconv.FormatInt(l.id, 10), "ERROR"))
		}
	}
	if len(commands) == 0 || n.unblocking {
		return
	}
	n.unblocking = true
	cfg := p.cfg
	go func() {
		s, err := dial(p.ctx, cfg, n.addr, ownProfile(cfg, 0), false)
		for i := 0; i < len(commands) && err == nil; i++ {
			_, err = s.do(commands[i])
		}
		s.close()
		p.loop.Post(func() { n.unblocking = false })
	}()
}
