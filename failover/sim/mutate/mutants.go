package main

// mutant takes one safety check out of a file in failover/.
type mutant struct {
	name, file string
	// The file must hold old exactly once.
	old, new string
}

var mutants = []mutant{
	{
		"prefer the freshest data", "choose.go",
		"key(b)), a.position.compare(b.position)", "key(b)), 0",
	},
	{
		"read a holder of every confirmed write", "choose.go",
		"return unknown < confirmed", "return true",
	},
	{
		"never announce priority 0", "choose.go",
		"return n.info.Priority != 0 &&", "return true ||",
	},
	{
		"drain the master before a switchover", "handover.go",
		"waiting = true", "",
	},
	{
		"fence the old master", "gather.go",
		"fenced := s.fence(r)", "fenced := true",
	},
	{
		"give each replica time to answer", "gather.go",
		"return n.work.awaited.IsZero() ||", "return true ||",
	},
	{
		"notice that the master restarted", "standing.go",
		"return info.RunID == s.record.MasterRunID || info.ReplID == s.record.Chain.newest()", "return true",
	},
	{
		"leave strangers alone", "standing.go",
		"return stranger, why", "return unplaced, why",
	},
	{
		"fence a master that is cut off", "supervisor.go",
		"s.guardCutOff()", "",
	},
	{
		"act only on a majority of verdicts", "verdict.go",
		"agreed := len(votes) >= needed", "agreed := len(votes) > 0",
	},
	{
		"send orders only on confirmed connections", "control.go",
		"n.confirmedSession != n.session {\n\t\ts.commit", "false {\n\t\ts.commit",
	},
}
