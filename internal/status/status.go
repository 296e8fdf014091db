// Package status holds the plain snapshot types that monitors serve and clients read.
// A snapshot is never changed once it has been handed out.
package status

import "time"

// Monitor is all that one monitor knows. PICKET STATUS serves it as JSON.
type Monitor struct {
	ID       string    `json:"id"`
	Cluster  Cluster   `json:"cluster"`
	Groups   []*Group  `json:"groups"`
	Problems []Problem `json:"problems,omitempty"`
	// Contacts are the other monitors by id, even those that have no seat and share no group.
	Contacts map[string]Addr `json:"contacts,omitempty"`

	Inspection Inspection `json:"inspection,omitzero"`
}

// Cluster is the Raft cluster as one monitor sees it.
type Cluster struct {
	ID       string `json:"id,omitempty"`     // empty until the monitor has founded or joined one
	Leader   string `json:"leader,omitempty"` // a monitor id
	Majority bool   `json:"majority"`         // this monitor is in touch with a majority of the seats
	Seats    []Seat `json:"seats,omitempty"`
}

// Seat is one vote in the cluster.
type Seat struct {
	Monitor string `json:"monitor"`
	Addr    Addr   `json:"addr,omitzero"`
	Alive   bool   `json:"alive"`
}

// Group is one master, its replicas and the monitors that watch them.
type Group struct {
	Name string `json:"name"`
	// Epoch is the epoch in which Master became the master: Sentinel's config-epoch.
	Epoch    uint64 `json:"epoch"`
	Master   Node   `json:"master"`
	Replicas []Node `json:"replicas"`
	// Peers are the group's other supervisors, dead ones and real Sentinels included.
	Peers []Peer `json:"peers"`

	// Ready means that a crash of the master would be failed over now.
	Ready bool `json:"ready"`
	// AgreedDownSince is when the master became objectively down; zero if it is not.
	AgreedDownSince time.Time `json:"agreed_down_since,omitzero"`
	// FailoverState is Sentinel's name for the step that this monitor is driving, if any.
	FailoverState string `json:"failover_state,omitempty"`

	Quorum               int           `json:"quorum"`
	DownAfter            time.Duration `json:"down_after_ns"`
	FailoverTimeout      time.Duration `json:"failover_timeout_ns"`
	ParallelSyncs        int           `json:"parallel_syncs"`
	NotificationScript   string        `json:"notification_script,omitempty"`
	ClientReconfigScript string        `json:"client_reconfig_script,omitempty"`

	// Safety holds this monitor's own values. The strictest among the watchers apply.
	Safety Safety `json:"safety"`
	// Voters is how many monitors can take part in a failover now, and Needed how many it takes.
	Voters int `json:"voters"`
	Needed int `json:"needed"`
	// Current is false while this monitor may be behind on who the master is.
	Current bool `json:"current"`
	// Paused stops promotion, fencing and repair, until PausedUntil unless that is zero.
	Paused      bool      `json:"paused,omitempty"`
	PausedUntil time.Time `json:"paused_until,omitzero"`
	// Drained lists the hosts that masters are kept off.
	Drained []string `json:"drained,omitempty"`
	// WriteRate is the master's replication stream in bytes a second, over the last few seconds.
	WriteRate int64 `json:"write_rate"`

	Problems []Problem `json:"problems,omitempty"`
	// History holds the latest operations, oldest first.
	History []Operation `json:"history,omitempty"`
}

// Safety holds the settings that trade speed or availability against data.
type Safety struct {
	CrashFailover     bool `json:"crash_failover"`
	Fencing           bool `json:"fencing"`
	ConfirmedReplicas int  `json:"confirmed_replicas"`
}

// Link is the state of a monitor's probes of a node or a peer.
type Link struct {
	// Addr is the address as clients are told it.
	Addr      Addr `json:"addr"`
	Connected bool `json:"connected"`
	// PingSent is when the oldest unanswered probe left; zero if there is none.
	PingSent time.Time `json:"ping_sent,omitzero"`
	// LastValidReply and LastReply start at the time when watching began.
	LastValidReply time.Time `json:"last_valid_reply"`
	LastReply      time.Time `json:"last_reply"`
	// DownSince is when it became subjectively down; zero if it is not.
	DownSince time.Time `json:"down_since,omitzero"`
}

// Node is one Redis server.
type Node struct {
	Link
	RunID string `json:"run_id,omitempty"`
	// InfoAt is when the fields below were read; zero if they never were.
	InfoAt time.Time `json:"info_at,omitzero"`
	// InfoText is the reply to INFO that they came from.
	InfoText InfoText `json:"-"`
	// Role is "master" or "slave", as the node reports it; until it does, as expected of it.
	Role      string    `json:"role"`
	RoleSince time.Time `json:"role_since"`

	Follows      Addr          `json:"follows,omitzero"`
	LinkUp       bool          `json:"link_up"`
	LinkDownTime time.Duration `json:"link_down_ns,omitempty"`
	Priority     int           `json:"priority"`
	Offset       int64         `json:"offset"`
	Announced    bool          `json:"announced"`

	// Lag is how many bytes a replica's last acknowledgement was behind the master; -1 if it is not linked.
	Lag int64 `json:"lag"`
	// Promotable is set for a replica that could take the master's place now.
	Promotable bool `json:"promotable,omitempty"`
	// Drained is set if masters are kept off its host.
	Drained bool `json:"drained,omitempty"`

	// Unfit says why clients should not read from this replica. Sentinel's API shows it as s_down.
	Unfit string `json:"unfit,omitempty"`

	// Server is filled in only within a Monitor, and only once INFO has been read.
	Server Server `json:"server,omitzero"`
}

// Peer is another supervisor of a group.
type Peer struct {
	Link
	ID        string    `json:"id"`
	LastHello time.Time `json:"last_hello"`
	// Sentinel is set for a real Redis or Valkey Sentinel.
	Sentinel bool `json:"sentinel,omitempty"`
	// MasterDown is set while the peer judges the master down.
	MasterDown bool `json:"master_down,omitempty"`
	// Settings are the peer's own for this group; nil if it has not told them.
	Settings *PeerSettings `json:"settings,omitempty"`
}

// PeerSettings are the settings of a group that should be the same on every monitor.
type PeerSettings struct {
	Quorum    int           `json:"quorum"`
	DownAfter time.Duration `json:"down_after_ns"`
	Safety
}

// Problem is something that an operator should know, and what to do about it.
type Problem struct {
	Code   string `json:"code"`
	Node   Addr   `json:"node,omitzero"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}
