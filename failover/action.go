package failover

import "time"

// Action is something that the caller of Step must do. None may block it.
type Action interface{ action() }

// Probe pings a node, connecting first if need be. It is answered by [Supervisor.Probed].
type Probe struct {
	Node Addr
	Info bool
	// Routine is set if nothing is amiss, and no decision waits for the answer.
	Routine bool
	// LastIP is dialled if the host does not resolve.
	LastIP  string
	Timeout time.Duration
	// DownAfter is when silence becomes a verdict. A new connection must have been tried by then.
	DownAfter time.Duration
	// Master is set for the recorded master, and Led for an earlier one. Either may take writes when it returns.
	Master, Led bool
	// Thrifty lets the parts of INFO that no decision needs grow older.
	Thrifty bool
	// NeedsPause adds CLIENT PAUSE to the rights that are checked.
	NeedsPause bool
}

// RoleChange is the SLAVEOF command of an order.
type RoleChange int

// The role changes.
const (
	KeepRole RoleChange = iota
	Park
	Promote
	Follow
)

// Order is a batch of commands for one control connection, in the order of its fields, followed by
// INFO. It must never be sent on another connection. It is answered by [Supervisor.Obeyed].
type Order struct {
	Node    Addr
	Session uint64

	KillScript bool
	// Pause holds writes for that long.
	Pause time.Duration
	Role  RoleChange
	// Master is the node to follow.
	Master          Addr
	KillClients     bool
	KillSubscribers bool
	Unpause         bool
	// Rewrite saves the config, unless the role change failed or the node is parked.
	Rewrite bool
}

// Commit proposes a change. It is answered by [Supervisor.Committed].
type Commit struct{ Change Change }

// Gossip replaces this monitor's report at its peers.
type Gossip struct{ Report Report }

// Greet publishes a hello on a node. The caller fills in this monitor's address.
type Greet struct {
	Node  Addr
	Hello Hello
}

// Release closes the connections to a node that is no longer watched.
type Release struct{ Node Addr }

// Introduce names a supervisor that was heard on one of the group's nodes.
type Introduce struct {
	ID   string
	Addr Addr
}

// Publish is one of Sentinel's events.
type Publish struct {
	Channel, Payload string
	// Notify is set for the events that run the notification script.
	Notify bool
}

// Switch says that clients have a new master, for the reconfiguration script.
type Switch struct {
	From, To Addr
	// Driver is set on the monitor that promoted it.
	Driver bool
}

// Reply answers [Supervisor.Request].
type Reply struct{ Err error }

// Save says that [Supervisor.Memory] has changed.
type Save struct{}

// Explain is a decision and its reason, for the log.
type Explain struct{ Text string }

func (Probe) action()     {}
func (Order) action()     {}
func (Commit) action()    {}
func (Gossip) action()    {}
func (Greet) action()     {}
func (Release) action()   {}
func (Introduce) action() {}
func (Publish) action()   {}
func (Switch) action()    {}
func (Reply) action()     {}
func (Save) action()      {}
func (Explain) action()   {}
