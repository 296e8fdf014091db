package web

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// connections keeps a place free under maxConnections. Otherwise idle ones, which need no password,
// would hold back the health checks, and a load balancer would drop a good master.
type connections struct {
	mu   sync.Mutex
	open int
	// waiting holds those that have no request under way, the one that has waited longest first.
	waiting []net.Conn
}

// track is an http.Server's ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = slices.DeleteFunc(c.waiting, func(other net.Conn) bool { return other == conn })
	// Closing may wait for a TLS client, so it is done aside.
	switch state {
	case http.StateNew:
		if c.open++; c.open >= maxConnections && len(c.waiting) > 0 {
			go c.waiting[0].Close()
			c.waiting = slices.Delete(c.waiting, 0, 1)
		}
		c.waiting = append(c.waiting, conn)
	case http.StateIdle:
		if c.open >= maxConnections {
			go conn.Close()
		} else {
			c.waiting = append(c.waiting, conn)
		}
	case http.StateClosed, http.StateHijacked:
		c.open--
	case http.StateActive:
	}
}
