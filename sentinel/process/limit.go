package process

import "syscall"

// These are kept from clients, so that a flood of them cannot starve probes, peers and the store.
const (
	reservedDescriptors = 1024
	// descriptorsPerGroup covers three nodes.
	descriptorsPerGroup = 12
)

// RaiseDescriptorLimit makes room for maxClients if it may, and returns how many clients there is room for.
func RaiseDescriptorLimit(maxClients, groups int) int {
	needed := uint64(maxClients + reservedFor(groups))
	// Go has raised the soft limit to the hard one already. Going past that takes privilege.
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || limit.Cur >= needed {
		return maxClients
	}
	if syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: needed, Max: max(needed, limit.Max)}) == nil {
		return maxClients
	}
	return clientsWithin(int(limit.Cur), maxClients, groups)
}

func reservedFor(groups int) int { return reservedDescriptors + groups*descriptorsPerGroup }

// clientsWithin leaves clients a share even under a limit that is too low for the reserve.
func clientsWithin(limit, maxClients, groups int) int {
	return min(maxClients, max(limit-reservedFor(groups), min(limit/2, reservedDescriptors)))
}
