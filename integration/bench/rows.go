package main

import (
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// row is one kind of fault. Unless its options say otherwise, it hits one master with two replicas
// and three monitors, at quorum 2 and a down-after of 1,000 ms.
type row struct {
	name    string
	options harness.Options
	fault   func(*trial)
	// few lists the kinds that get only a few runs.
	few []harness.Kind
	// untimed marks a row whose result does not depend on a quiet machine.
	untimed bool
	// start starts the monitors and waits until they are ready, if that takes more than usual.
	start                 func(*trial)
	needsRoot, picketOnly bool
}

// isFleet marks a row that is long, and needs the whole machine for either kind of monitor.
func (r *row) isFleet() bool { return r.options.Groups > 1 }

var (
	sentinelOnly = []harness.Kind{harness.Sentinel}
	bothKinds    = []harness.Kind{harness.Picket, harness.Sentinel}
)

var rows = append([]*row{
	{name: "crash", fault: crashInDetail},
	{name: "crash-5s", fault: crash, few: sentinelOnly, options: harness.Options{DownAfter: 5 * time.Second}},
	{name: "crash-30s", fault: crash, few: sentinelOnly, options: harness.Options{DownAfter: 30 * time.Second}},
	{name: "crash-with-leader", fault: crashWithLeader},
	{name: "freeze", fault: freeze},
	{name: "host-loss", fault: hostLoss, few: sentinelOnly, options: harness.Options{Hosts: true}},
	{name: "monitors-frozen", fault: monitorsFrozen, few: bothKinds},
	{name: "switchover", fault: switchover, few: bothKinds},
	{name: "cut-off", fault: cutOff, few: bothKinds, untimed: true, options: harness.Options{Hosts: true, DownAfter: 3 * time.Second}},
	{name: "empty-restart", fault: emptyRestart, few: bothKinds, options: harness.Options{DownAfter: 5 * time.Second}},
	{name: "preferred-behind", fault: preferredBehind, few: bothKinds, options: harness.Options{NodeConfig: harness.Lines{1: {"replica-priority 10"}}}},
	{name: "ex-master", fault: exMaster, few: bothKinds},
	{name: "password-change", fault: passwordChange, few: bothKinds, untimed: true},
	fleetRow(20, nil, "idle", "lookups", "crashes"),
	fleetRow(200, nil, "idle", "lookups", "crashes", "freezes", "subscribers"),
	// At the usual hz, the housekeeping of 2,000 idle servers would take more than two cores.
	fleetRow(1000, []string{"hz 1"}, "idle", "crash", "crashes"),
	{name: "calm", fault: calm, start: startFleet, options: harness.Options{Groups: 200, Nodes: 2}},
	{name: "soak", fault: soak, start: startFleet, picketOnly: true, options: harness.Options{Groups: 20}},
}, proxyRows...)
