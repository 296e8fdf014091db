package api

import "github.com/picket-ha/picket/sentinel/acl"

// Figures count what a server does and has done.
type Figures struct {
	Clients, MaxClients, PeerLinks                   int
	Connections, Rejected, Commands, SlowSubscribers int64
	BytesIn, BytesOut                                int64
}

// Figures returns the numbers that INFO shows.
func (s *Server) Figures() Figures {
	clients, peers := s.clients.count()
	c := &s.counters
	return Figures{
		Clients: clients, MaxClients: s.options.MaxClients, PeerLinks: peers,
		Connections: c.connections.Load(), Rejected: c.rejected.Load(), Commands: c.commands.Load(),
		SlowSubscribers: c.slowSubscribers.Load(), BytesIn: c.bytesIn.Load(), BytesOut: c.bytesOut.Load(),
	}
}

// Command finds a command as a request would, so one that was renamed or disabled is not found.
func (s *Server) Command(words ...string) (*acl.Command, bool) {
	cmd, _, err := s.commands.find(words)
	if err != nil {
		return nil, false
	}
	return &cmd.acl, true
}
