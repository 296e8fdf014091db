// Package failover holds a group's record, the rules by which a commit changes it, and every
// decision that a monitor takes. It does no I/O, reads no clock and starts no goroutine.
//
// Each monitor runs one [Supervisor] per group. The caller tells it the time, hands it one input
// (a probe's answer, a peer's report, a new record) and calls Step, which returns actions.
//
// Read it in this order:
//
//	record.go, change.go    what the monitors share, and how it changes
//	supervisor.go           one step: every decision, in order
//	orient.go, upkeep.go    which record this monitor goes by, and what it adds to it
//	probe.go, standing.go   what each node says, and what its data is worth
//	verdict.go, begin.go    whether the master is down, and who acts
//	run.go, control.go      the phases of an operation, and how an order reaches a node
//	gather.go, choose.go    stop replication, read the final positions, pick the best data
//	handover.go, promote.go move that data to the new master, and announce it
//	repair.go, cutoff.go    keep the nodes following, and fence a master that is cut off
//
// A monitor goes by the committed record, except while it has none, has heard of a later master
// (from a hello, or from its own files), or has been sent a MONITOR for another one. It then stands
// aside: it watches and answers, but has no vote until the two records agree again.
//
// Three rules keep writes safe:
//
//  1. Positions are compared only once they are final: the old master is fenced or out of reach,
//     and each replica has been parked.
//  2. A node's data is overwritten only on behalf of a committed master that has just answered.
//  3. A command travels only on a connection that was open before a commit showed this monitor
//     the current record, and a driver kills the other connections of a node before it reads
//     it. So a command from an outdated monitor is either seen by the driver or never runs.
//     A monitor that is cut off can commit nothing, so it only parks, and undoes its own parking.
package failover
