package harness

import (
	"context"
	"net"
	"slices"
)

// Host is a machine on the cluster's private network: processes and clients that are cut off together.
// Each of its processes has an IP address of its own, so that it can also be cut off alone.
type Host struct {
	cluster *Cluster
	// members starts with the endpoint of the host's clients.
	members []*endpoint
	clients *endpoint
}

// Place is one side of a cut: a Host, a Node, a Monitor or Places.
type Place interface {
	endpoints() []*endpoint
}

// Places is several places as one.
type Places []Place

func (ps Places) endpoints() []*endpoint {
	var all []*endpoint
	for _, p := range ps {
		all = append(all, p.endpoints()...)
	}
	return all
}

func (h *Host) endpoints() []*endpoint    { return h.members }
func (p *Process) endpoints() []*endpoint { return []*endpoint{p.endpoint} }

// everywhereBut is the rest of the network.
type everywhereBut struct {
	network *network
	place   Place
}

func (e everywhereBut) endpoints() []*endpoint {
	inside := e.place.endpoints()
	return slices.DeleteFunc(slices.Clone(e.network.endpoints), func(other *endpoint) bool {
		return slices.Contains(inside, other)
	})
}

// AddHost adds a host with nothing on it, for clients or for later processes.
func (c *Cluster) AddHost() *Host {
	c.t.Helper()
	c.needHosts()
	h := &Host{cluster: c}
	h.clients = h.addEndpoint()
	c.Hosts = append(c.Hosts, h)
	return h
}

// hostFor returns the chosen host, or else the one with the index; nil on loopback.
func (c *Cluster) hostFor(chosen *Host, index int) *Host {
	c.t.Helper()
	if chosen != nil || c.network == nil {
		return chosen
	}
	for len(c.Hosts) <= index {
		c.AddHost()
	}
	return c.Hosts[index]
}

func (h *Host) addEndpoint() *endpoint {
	c := h.cluster
	c.t.Helper()
	e, err := c.network.addEndpoint()
	Check(c.t, err)
	h.members = append(h.members, e)
	if len(c.network.cuts) > 0 {
		Check(c.t, c.network.setCuts(c.network.cuts))
	}
	return e
}

// Dial connects from inside the host. It fits go-redis's Dialer option.
func (h *Host) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	return h.clients.dial(ctx, network, addr)
}

// Cut silently drops all packets between two places. Cuts add up until Heal.
func (c *Cluster) Cut(a, b Place) {
	c.t.Helper()
	c.addCuts(cut{from: a, to: b}, cut{from: b, to: a})
}

// Isolate cuts the places off from all others. They still reach one another.
func (c *Cluster) Isolate(places ...Place) {
	c.t.Helper()
	c.Cut(Places(places), everywhereBut{c.network, Places(places)})
}

// CutOneWay drops the packets from one place to another, and lets those in the other direction through.
func (c *Cluster) CutOneWay(from, to Place) {
	c.t.Helper()
	c.addCuts(cut{from: from, to: to})
}

// CutDials silences the connections that one place opens to another, as a firewall rule would.
// Those that are opened in the other direction work.
func (c *Cluster) CutDials(from, to Place) {
	c.t.Helper()
	// Every process listens below the ephemeral ports.
	c.addCuts(cut{from: from, to: to, match: "tcp dport < 32768"}, cut{from: to, to: from, match: "tcp sport < 32768"})
}

// Heal removes every cut.
func (c *Cluster) Heal() {
	c.t.Helper()
	c.needHosts()
	Check(c.t, c.network.setCuts(nil))
}

func (c *Cluster) addCuts(cuts ...cut) {
	c.t.Helper()
	c.needHosts()
	Check(c.t, c.network.setCuts(append(c.network.cuts, cuts...)))
}

func (c *Cluster) needHosts() {
	c.t.Helper()
	if c.network == nil {
		c.t.Fatalf("hosts and cuts need Options.Hosts")
	}
}
