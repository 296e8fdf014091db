package node

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	resolveEvery   = 250 * time.Millisecond
	resolveTimeout = 5 * time.Second
	// firstResolveWait is how long a remembered address waits for a fresh one.
	firstResolveWait = 250 * time.Millisecond
)

// resolver keeps DNS off the probe path: a dial takes the last address, and starts a lookup for the next.
type resolver struct {
	host string

	mu    sync.Mutex
	ip    string
	err   error
	asked time.Time
	// pending is closed when the lookup in flight ends; nil if there is none.
	pending chan struct{}
}

// prepare makes sure that there is an address to dial, if need be the one that was remembered.
func (r *resolver) prepare(ctx context.Context, remembered string) error {
	if r.address() != "" {
		return nil
	}
	r.mu.Lock()
	pending := r.pending
	r.mu.Unlock()
	if pending != nil {
		wait, cancel := context.WithTimeout(ctx, firstResolveWait)
		defer cancel()
		select {
		case <-pending:
		case <-wait.Done():
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ip = cmp.Or(r.ip, remembered); r.ip != "" {
		return nil
	}
	return cmp.Or[error](r.err, &net.DNSError{Name: r.host, Err: "no answer yet"})
}

// address returns the last known IP address, and refreshes it in the background.
func (r *resolver) address() string {
	if _, err := netip.ParseAddr(r.host); err == nil {
		return r.host
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == nil && time.Since(r.asked) > resolveEvery {
		r.pending, r.asked = make(chan struct{}), time.Now()
		go r.lookUp()
	}
	return r.ip
}

// failure says why the latest lookup failed, if it did. It then starts another, to learn when the name is back.
func (r *resolver) failure() string {
	r.mu.Lock()
	err := r.err
	r.mu.Unlock()
	if err == nil {
		return ""
	}
	r.address()
	return err.Error()
}

func (r *resolver) lookUp() {
	ctx, cancel := context.WithTimeout(context.Background(), resolveTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", r.host)

	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.pending)
	r.pending, r.err = nil, err
	if err != nil || slices.ContainsFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().String() == r.ip }) {
		return
	}
	// IPv4 first, as in Redis.
	ipv4 := slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() })
	r.ip = ips[max(ipv4, 0)].Unmap().String()
}
