package process

import "syscall"

// reservedDescriptors are kept from clients, so that a flood of them cannot starve probes, peers and the store.
const reservedDescriptors = 1024

// RaiseDescriptorLimit makes room for maxClients if it may, and returns how many clients there is room for.
func RaiseDescriptorLimit(maxClients int) int {
	needed := uint64(maxClients) + reservedDescriptors
	// Go has raised the soft limit to the hard one already. Going past that takes privilege.
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || limit.Cur >= needed {
		return maxClients
	}
	if syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: needed, Max: max(needed, limit.Max)}) == nil {
		return maxClients
	}
	return clientsWithin(int(limit.Cur), maxClients)
}

func clientsWithin(limit, maxClients int) int {
	return min(maxClients, max(limit-reservedDescriptors, limit/2))
}
