// Package shard says which server holds a key. It does no I/O, so a program that partitions
// its keys on the client side can import it and agree with a proxy.
//
// With ketama and modula, every key is where twemproxy 0.5.0 puts it. No placement depends on
// the platform, and only range depends on the order in which the servers are listed.
package shard

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Placement maps keys to servers. It is safe for concurrent use.
type Placement interface {
	// Owner returns the index in Spec.Servers of the server that holds key.
	Owner(key []byte) int
}

// The distributions.
const (
	Ketama = "ketama" // consistent hashing, with virtual nodes in proportion to weight
	Modula = "modula" // the hash modulo the total weight
	Random = "random" // any server, whatever the key
	Slots  = "slots"  // Redis Cluster's slots, dealt out by weight
	Range  = "range"  // ordered bounds
)

// DefaultHash is twemproxy's.
const DefaultHash = "fnv1a_64"

// MaxServers is the most servers that a placement may have.
const MaxServers = 1024

// Spec describes a placement. Its JSON names are part of what monitors store.
type Spec struct {
	// Distribution is Ketama if empty.
	Distribution string `json:"distribution,omitempty"`
	// Hash serves Ketama and Modula. It is DefaultHash if empty.
	Hash string `json:"hash,omitempty"`
	// HashTag is empty or two bytes, such as "{}". If a key has text between them, only that counts.
	HashTag string `json:"hash_tag,omitempty"`
	// UnsignedChars hashes bytes over 127 as twemproxy does on ARM Linux, and not as on x86.
	UnsignedChars bool `json:"unsigned_chars,omitempty"`
	// Bounds serves Range: Bounds[i] is the first key of Servers[i+1].
	Bounds  []string `json:"bounds,omitempty"`
	Servers []Server `json:"servers"`
}

// Server is one shard. Keys follow its name, so its address may change.
type Server struct {
	Name   string `json:"name"`
	Weight int    `json:"weight"`
}

// DefaultName is what twemproxy calls a server that has no name. For a Unix socket, host is its path and port is 0.
func DefaultName(host string, port int) string {
	const memcachedPort = 11211
	switch port {
	case memcachedPort:
		return host
	case 0:
		return host + ":"
	}
	return host + ":" + strconv.Itoa(port)
}

// member is a server with its index in the spec.
type member struct {
	Server
	index int
}

// New checks spec and returns its placement.
func New(spec Spec) (Placement, error) {
	return NewAmong(spec, func(int) bool { return true })
}

// NewAmong is New, but gives the keys of the servers that are not live to the others.
func NewAmong(spec Spec, live func(index int) bool) (Placement, error) {
	spec = spec.withDefaults()
	if err := spec.Check(); err != nil {
		return nil, err
	}
	var members []member
	for i, server := range spec.Servers {
		if live(i) {
			members = append(members, member{server, i})
		}
	}
	switch {
	case len(members) == 0:
		return nil, errors.New("no server is live")
	case len(members) == 1:
		return single(members[0].index), nil
	case spec.Distribution == Slots:
		return newSlots(byName(members)), nil
	case spec.HashTag != "":
		return tagged{spec.distribute(members), spec.HashTag[0], spec.HashTag[1]}, nil
	}
	return spec.distribute(members), nil
}

func (s Spec) distribute(members []member) Placement {
	hash := hasher{hashes[s.Hash], signed}
	if s.UnsignedChars {
		hash.widen = unsigned
	}
	switch s.Distribution {
	case Modula:
		return newModula(byName(members), hash)
	case Random:
		return random(members)
	case Range:
		return newRanges(members, s.Bounds)
	}
	return newKetama(byName(members), hash)
}

// byName sorts as twemproxy does: shorter names first.
func byName(members []member) []member {
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
	})
	return members
}

func (s Spec) withDefaults() Spec {
	s.Distribution, s.Hash = cmp.Or(s.Distribution, Ketama), cmp.Or(s.Hash, DefaultHash)
	return s
}

// Names lists the servers' names in order.
func (s Spec) Names() []string {
	names := make([]string, len(s.Servers))
	for i, server := range s.Servers {
		names[i] = server.Name
	}
	return names
}

// Equal reports whether two specs have the same settings and the same servers, in any order that does not matter.
func (s Spec) Equal(other Spec) bool {
	s, other = s.withDefaults(), other.withDefaults()
	if s.Distribution != Range {
		order := func(a, b Server) int { return strings.Compare(a.Name, b.Name) }
		s.Servers = slices.SortedFunc(slices.Values(s.Servers), order)
		other.Servers = slices.SortedFunc(slices.Values(other.Servers), order)
	}
	return s.Distribution == other.Distribution && s.Hash == other.Hash && s.HashTag == other.HashTag &&
		s.UnsignedChars == other.UnsignedChars && slices.Equal(s.Bounds, other.Bounds) && slices.Equal(s.Servers, other.Servers)
}

// String names the distribution and the servers, with the weights that are not 1.
func (s Spec) String() string {
	names := s.Names()
	for i, server := range s.Servers {
		if server.Weight != 1 {
			names[i] += ":" + strconv.Itoa(server.Weight)
		}
	}
	return s.withDefaults().Distribution + " over " + strings.Join(names, ", ")
}

// Check returns the error that New would.
func (s Spec) Check() error { return errors.Join(s.checkServers(), s.withDefaults().checkRules()) }

func (s Spec) checkServers() error {
	if len(s.Servers) == 0 || len(s.Servers) > MaxServers {
		return fmt.Errorf("there are %d servers, and there must be 1 to %d", len(s.Servers), MaxServers)
	}
	seen, total := map[string]bool{}, 0
	for _, server := range s.Servers {
		switch {
		case server.Name == "":
			return errors.New("a server has no name")
		case seen[server.Name]:
			return fmt.Errorf("two servers are named %q", server.Name)
		case server.Weight < 1:
			return fmt.Errorf("server %q has weight %d, and the least is 1", server.Name, server.Weight)
		case server.Weight > math.MaxInt32-total:
			return fmt.Errorf("the weights add up to more than %d", math.MaxInt32)
		}
		seen[server.Name], total = true, total+server.Weight
	}
	return nil
}

func (s Spec) checkRules() error {
	distributions := []string{Ketama, Modula, Random, Slots, Range}
	switch {
	case !slices.Contains(distributions, s.Distribution):
		return fmt.Errorf("distribution %q is not one of %s", s.Distribution, strings.Join(distributions, ", "))
	case hashes[s.Hash] == nil:
		return fmt.Errorf("hash %q is not one of %s", s.Hash, strings.Join(Hashes(), ", "))
	case len(s.HashTag) != 0 && len(s.HashTag) != 2:
		return fmt.Errorf(`hash_tag %q is not two characters, such as "{}"`, s.HashTag)
	case s.Distribution == Slots && s.HashTag != "" && s.HashTag != "{}":
		return fmt.Errorf(`hash_tag is %q, but distribution slots always uses "{}"`, s.HashTag)
	case s.Distribution == Range:
		return checkBounds(s.Bounds, len(s.Servers))
	case len(s.Bounds) > 0:
		return fmt.Errorf("bounds go with distribution range, not %s", s.Distribution)
	}
	return nil
}

// Hashes lists the names that Spec.Hash accepts.
func Hashes() []string { return slices.Sorted(maps.Keys(hashes)) }

type single int

func (s single) Owner([]byte) int { return int(s) }

// tagged places a key by its tag.
type tagged struct {
	Placement
	opening, closing byte
}

func (t tagged) Owner(key []byte) int { return t.Placement.Owner(tagOf(key, t.opening, t.closing)) }

// tagOf returns the text between the first opening byte and the next closing one. If there is none, it returns key.
func tagOf(key []byte, opening, closing byte) []byte {
	if start := bytes.IndexByte(key, opening) + 1; start > 0 {
		if length := bytes.IndexByte(key[start:], closing); length > 0 {
			return key[start : start+length]
		}
	}
	return key
}
