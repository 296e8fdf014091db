package web

import (
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/api"
)

func (s *Server) healthy(w http.ResponseWriter, _ *http.Request) { replyOK(w) }

// ready asks for no majority: monitors that are started one by one, each when the last is ready, could never form one.
func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	if slices.ContainsFunc(s.backend.Groups(), func(g *status.Group) bool { return !s.backend.IsCurrent(g.Name) }) {
		fail(w, api.ErrStale)
		return
	}
	replyOK(w)
}

func (s *Server) checkMaster(w http.ResponseWriter, r request) error {
	g, addr, err := s.checked(r)
	switch {
	case err != nil:
		return err
	case g.Master.Addr != addr:
		return unavailable("the master is %s", g.Master.Addr)
	case !g.Master.DownSince.IsZero() || !g.AgreedDownSince.IsZero():
		return unavailable("the master is down")
	case g.Master.Role != "master":
		return unavailable("the master takes no writes")
	}
	replyOK(w)
	return nil
}

func (s *Server) checkReplica(w http.ResponseWriter, r request) error {
	maxLag, limited := int64(0), r.URL.Query().Has("max_lag")
	if limited {
		var err error
		if maxLag, err = strconv.ParseInt(r.URL.Query().Get("max_lag"), 10, 64); err != nil || maxLag < 0 {
			return refuse(http.StatusBadRequest, "max_lag must be a number of bytes")
		}
	}
	g, addr, err := s.checked(r)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(g.Replicas, func(n status.Node) bool { return n.Addr == addr })
	if i < 0 {
		return unavailable("it is not a replica of this group")
	}
	switch n := g.Replicas[i]; {
	case n.Unfit != "":
		return unavailable("%s", n.Unfit)
	case !n.Up():
		return unavailable("it does not answer")
	case !linked(n):
		return unavailable("it is not linked to the master")
	case !n.Announced:
		return unavailable("it has replica-announced no")
	case limited && n.Lag > maxLag:
		return unavailable("it is %d bytes behind", n.Lag)
	}
	replyOK(w)
	return nil
}

func linked(n status.Node) bool { return n.Up() && n.Role != "master" && n.LinkUp && n.Lag >= 0 }

func unavailable(format string, args ...any) error {
	return refuse(http.StatusServiceUnavailable, format, args...)
}

// checked returns what a check asks about, unless this monitor may be behind.
func (s *Server) checked(r request) (*status.Group, status.Addr, error) {
	// IsCurrent comes first: it is what notices a stall, and voids the snapshot from before it.
	name := r.URL.Query().Get("group")
	current := s.backend.IsCurrent(name)
	g, watched := s.backend.Group(name)
	if !watched {
		return nil, status.Addr{}, api.ErrNoSuchGroup
	}
	addr, err := checkedNode(r, g)
	if err == nil && (!current || !g.Current) {
		err = api.ErrStale
	}
	return g, addr, err
}

// checkedNode reads the node from the query, or from the header of HAProxy's "http-check send-state".
func checkedNode(r request, g *status.Group) (status.Addr, error) {
	text, header := r.URL.Query().Get("node"), r.Header.Get("X-Haproxy-Server-State")
	if !r.URL.Query().Has("node") && header == "" {
		text = nodeBeside(r, g)
	} else if text == "" {
		state := map[string]string{}
		for field := range strings.SplitSeq(header, ";") {
			key, value, _ := strings.Cut(strings.TrimSpace(field), "=")
			state[key] = value
		}
		text = net.JoinHostPort(state["address"], state["port"])
	}
	addr, err := status.ParseAddr(text)
	if err != nil {
		return addr, refuse(http.StatusBadRequest, "name the node, as node=HOST:PORT")
	}
	return addr, nil
}

// nodeBeside returns the group's only node at the IP address that was dialled. Most balancers, nginx among them,
// send every server's host the same request.
func nodeBeside(r request, g *status.Group) string {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	nodes := slices.DeleteFunc(g.Nodes(), func(n status.Node) bool { return !ok || !local.IP.Equal(net.ParseIP(n.Addr.Host)) })
	if len(nodes) != 1 {
		return ""
	}
	return nodes[0].Addr.String()
}
