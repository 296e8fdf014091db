package status

import (
	"fmt"
	"net"
	"strconv"
)

// Addr is where a node or a monitor listens. Host is an IP address or a name.
type Addr struct {
	Host string
	Port int
}

// ParseAddr reads host:port, with an IPv6 host in brackets.
func ParseAddr(text string) (Addr, error) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		return Addr{}, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return Addr{}, fmt.Errorf("address %s: invalid port", text)
	}
	return Addr{Host: host, Port: int(port)}, nil
}

// IsZero reports whether the address is unset.
func (a Addr) IsZero() bool { return a == Addr{} }

func (a Addr) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// MarshalText writes host:port.
func (a Addr) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads host:port.
func (a *Addr) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddr(string(text))
	return err
}
