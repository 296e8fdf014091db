package process

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/picket-ha/picket/sentinel/config"
)

// Endpoint holds the arguments of net.Listen, and the setting that they come from.
type Endpoint struct {
	Setting, Network, Address string
}

// CheckEndpoints fails if two of them could not be opened side by side. It opens none, and resolves no name.
func CheckEndpoints(endpoints []Endpoint) error {
	for i, e := range endpoints {
		for _, other := range endpoints[:i] {
			if e.covers(other) || other.covers(e) {
				return fmt.Errorf("%s (%s) and %s (%s) would listen on the same address", other.Setting, other.Address, e.Setting, e.Address)
			}
		}
	}
	return nil
}

// MonitorEndpoints lists the TCP addresses that a monitor cannot start without.
func MonitorEndpoints(c *config.Config) (endpoints []Endpoint) {
	add := func(setting string, port int) {
		for _, bind := range c.Network.Bind {
			// An optional address may not exist on this host, but a wildcard does.
			if network, address, optional := bindAddress(bind, port); port != 0 && (!optional || strings.HasSuffix(bind, "*")) {
				endpoints = append(endpoints, Endpoint{setting + " with bind " + bind, network, address})
			}
		}
	}
	add("port", c.Network.Port)
	add("tls-port", c.Network.TLSPort)
	if c.HTTP.Addr != "" {
		endpoints = append(endpoints, Endpoint{"picket-http", "tcp", c.HTTP.Addr})
	}
	return endpoints
}

// covers reports whether e takes the other's address. A wildcard on the network "tcp" takes both IPv4 and IPv6.
func (e Endpoint) covers(other Endpoint) bool {
	if e.Network == "unix" || other.Network == "unix" {
		return e.Address == other.Address
	}
	host, port := e.split()
	otherHost, otherPort := other.split()
	switch {
	case port != otherPort:
		return false
	case host == "0.0.0.0" || host == "::":
		return e.Network == "tcp" || strings.Contains(host, ":") == strings.Contains(otherHost, ":")
	}
	return host == otherHost
}

// split spells each host in one way.
func (e Endpoint) split() (host, port string) {
	host, port, _ = net.SplitHostPort(strings.ToLower(e.Address))
	switch ip, err := netip.ParseAddr(host); {
	case err == nil:
		host = ip.Unmap().String()
	case host == "":
		host = "0.0.0.0"
	case host == "localhost":
		host = "127.0.0.1"
	}
	return host, port
}
