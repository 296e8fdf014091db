package failover

import (
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// Settings are one monitor's own settings for a group.
type Settings struct {
	Quorum          int
	DownAfter       time.Duration
	FailoverTimeout time.Duration
	ParallelSyncs   int
	Safety
	AnnounceHostnames bool
	// The longest times between two pings, two reads of INFO and two hellos.
	PingPeriod, InfoPeriod, HelloPeriod time.Duration
	// Thrifty is for a monitor of many groups. While all is well, it probes replicas less often,
	// and leaves most routine work to one monitor.
	Thrifty bool
	// Phase shifts that periodic work, so that a large fleet does not do all of it at the same instant.
	Phase time.Duration
}

// Safety holds the settings of which the strictest watcher's value applies.
type Safety = status.Safety

// Seed is what a monitor knows of a group before it has asked anyone.
type Seed struct {
	Master      Addr
	MasterEpoch uint64
	// MasterIP is what the master's host last resolved to, if that is known.
	MasterIP string
	Replicas []Addr
	// Peers maps the id of each other supervisor to its address.
	Peers map[string]Addr
	// Epoch is the highest that this monitor has heard of, and VoteEpoch the last in which it voted.
	Epoch, VoteEpoch uint64
	// Remembered is the record as this monitor last saw it, if it did.
	Remembered *Record
	// Requested is set when an operator has just named Master, rather than a file at start.
	Requested bool
}

// Cluster is what a monitor knows of the other monitors.
type Cluster struct {
	Leader string
	// Seats is empty while this monitor has none.
	Seats    []string
	Majority bool
	// Current means that the record has caught up with the leader's.
	Current bool
	// CutOff means that silence hides a majority, which may be acting without this monitor.
	CutOff bool
	Peers  map[string]Peer
}

// Peer is the state of the link to another supervisor.
type Peer struct {
	Alive bool
	// Sentinel is set for a real Sentinel.
	Sentinel bool
	Since    time.Time
}

// Trouble is why a probe brought no valid reply.
type Trouble int

// The kinds of trouble.
const (
	NoTrouble Trouble = iota
	// Refused: nothing listens at the address.
	Refused
	// Unanswered: the probe timed out, or its connection broke.
	Unanswered
	// Unwell: the node replied with an error such as MISCONF or BUSY.
	Unwell
	// Blind: the fault is this monitor's, such as a wrong password. It says nothing of the node.
	Blind
)

// Answer is the result of a [Probe].
type Answer struct {
	Node    Addr
	Trouble Trouble
	Detail  string
	// Info is set if it was asked for, or the connection is new, and the node gave it.
	Info *Info
	// Session numbers the open control connection; 0 if there is none.
	Session uint64
	// IP is the address that was dialled.
	IP string
	// Unresolved says why the latest lookup of the host failed, if it did.
	Unresolved string
	// Denied lists the commands that the node would refuse.
	Denied Rights
}

// Rights is a set of commands that an operation needs.
type Rights uint8

// The rights.
const (
	RightSlaveOf Rights = 1 << iota
	RightKill
	RightRewrite
	RightPause
	RightSubscribe
)

// Result is the outcome of an [Order].
type Result struct {
	Node Addr
	// Broken means that the session is over, and the order may or may not have run.
	Broken bool
	// Refusal is the node's error reply to the role change, or to a pause that stood alone.
	Refusal string
	// WasParked means that a park changed nothing.
	WasParked bool
	// Info was read after the commands. It is nil only if Broken, or with a Refusal.
	Info *Info
}

// Hello is a supervisor's message on the hello channel.
type Hello struct {
	ID          string
	Addr        Addr
	Epoch       uint64
	Master      Addr
	MasterEpoch uint64
}

// Parking is the address that a parked node follows. Nothing can listen there.
var Parking = Addr{Host: "127.0.0.1", Port: 0}

// Info is what a node says of itself.
type Info struct {
	Text    status.InfoText
	RunID   string
	Version Version
	Loading bool
	AOF     bool
	// LogSize is the size of its AOF.
	LogSize int64
	// Keys counts the keys of all databases.
	Keys int64

	Master bool
	// HandingOver is set while Redis's own FAILOVER command runs.
	HandingOver bool
	Replicas    []Downstream

	ReplID string
	Offset int64
	// ReplID2 is the previous id, if any, and ForkOffset the last byte that the node got under it.
	ReplID2    string
	ForkOffset int64
	// BacklogStart is the first byte that it can resend; 0 without a backlog.
	BacklogStart int64

	// The rest is known only of a replica.
	Follows Addr
	LinkUp  bool
	Syncing bool
	// LinkDownFor is negative if this process has never been linked.
	LinkDownFor time.Duration
	// Applied and Received are its offsets in its master's stream; at most 1 if it has lost its place.
	Applied, Received int64
	Priority          int
	Announced         bool
	// Writable is set under replica-read-only no.
	Writable bool
}

// Downstream is a replica as the node that feeds it lists it.
type Downstream struct {
	Addr   Addr
	Online bool
	// Offset is the last that it acknowledged.
	Offset int64
	// Lag is the number of clock seconds that have begun since its last acknowledgement.
	Lag int
}

func (d Downstream) acknowledging() bool { return d.Online && d.Lag < 2 }

// Version orders servers by the snapshots that they write: the Redis major and minor version,
// then Valkey's. A node can sync from one of the same or a lower version.
type Version [4]int

func (i *Info) parked() bool { return !i.Master && i.Follows == Parking }

// hasSynced reports whether this process has taken a master's data in place of its own.
func (i *Info) hasSynced() bool { return !i.Master && (i.LinkUp || i.LinkDownFor >= 0) }

// keepsPosition reports whether the node could ask for a partial sync.
func (i *Info) keepsPosition() bool { return i.Master || i.LinkUp || i.Applied > 1 || i.Offset <= 1 }

// flushed spots a full sync that broke after the flush, which leaves the old id and offset.
func (i *Info) flushed() bool { return !i.keepsPosition() && i.Keys == 0 }

// ParkingSuffices reports whether parking a master stops its writes and lets its replicas drain.
func (i *Info) ParkingSuffices() bool { return i.Version[0] >= 7 && !i.Writable }
