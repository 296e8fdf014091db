package status

import "time"

// Script is a notification or reconfiguration script that runs or waits to.
type Script struct {
	Argv []string
	// PID is zero while the script waits.
	PID int
	// At is when it started, or when it is due if it waits.
	At   time.Time
	Runs int
}
