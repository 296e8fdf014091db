package drive

import "sync/atomic"

// maxVoluntary is how many operations a process drives before a drain's switchovers must wait.
const maxVoluntary = 4

var operations atomic.Int32

// driving is one group's share in the count of the process's operations.
type driving int32

func (d *driving) set(active bool) {
	var share driving
	if active {
		share = 1
	}
	if share != *d {
		operations.Add(int32(share - *d))
		*d = share
	}
}

func (d *driving) others() int32 { return operations.Load() - int32(*d) }
