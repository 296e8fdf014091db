package harness

import (
	"cmp"
	"time"
)

// None asks for no monitors, where zero would mean the default.
const None = -1

// Options describe a cluster. The zero value is one group, "mymaster", of a master and two replicas
// under Sentinel's usual ACL, and three Pickets with quorum 2, all on loopback.
type Options struct {
	// Groups is how many groups there are: mymaster, group1, group2 and so on.
	Groups int
	// Nodes is how many nodes each group has. The first is its master.
	Nodes int
	// Monitors is how many monitors there are, or None.
	Monitors int
	// Kind is the kind of every monitor; the default is DefaultKind.
	Kind Kind
	// Kinds makes a mixed cluster, with one monitor for each entry.
	Kinds []Kind

	// Quorum defaults to a majority of Monitors, and to 2 with None.
	Quorum int
	// DownAfter defaults to 3 s, which a busy machine does not reach by accident.
	DownAfter time.Duration

	// NodeConfig holds extra config lines by a node's place in its group, and under All for every node.
	NodeConfig Lines
	// MonitorConfig is the same for monitors.
	MonitorConfig Lines

	// Auth is how the nodes are protected.
	Auth Auth
	// MonitorPassword is the monitors' requirepass.
	MonitorPassword string

	// Hosts puts node i of each group and monitor i on host i of a private network that can be cut.
	// It needs Linux, root, ip and nft, so tests that set it carry the build tag netns.
	Hosts bool
	// IPv6 puts every process on ::1. It does not go with Hosts.
	IPv6 bool
	// TLS makes every process speak only mutual TLS, with a certificate from this authority. It does not go with Hosts.
	TLS *Authority
}

// Lines holds config lines by the index of a process.
type Lines map[int][]string

// All is the index in Lines that stands for every process.
const All = -1

func (l Lines) of(index int) []string {
	return append(append([]string(nil), l[All]...), l[index]...)
}

func (o Options) withDefaults() Options {
	o.Groups = cmp.Or(o.Groups, 1)
	o.Nodes = cmp.Or(o.Nodes, 3)
	o.Monitors = cmp.Or(len(o.Kinds), o.Monitors, 3)
	o.Kind = cmp.Or(o.Kind, DefaultKind())
	o.DownAfter = cmp.Or(o.DownAfter, 3*time.Second)
	if o.Monitors == None {
		o.Monitors, o.Quorum = 0, cmp.Or(o.Quorum, 2)
	}
	o.Quorum = cmp.Or(o.Quorum, o.Monitors/2+1)
	return o
}

// Auth is a way to protect the nodes.
type Auth int

const (
	// UsualACL gives monitors only UsualRights, as MonitorUser. Replicas and tests log in as AdminUser.
	UsualACL Auth = iota
	// RequirePass gives the default user NodePassword, and everyone logs in with that.
	RequirePass
	// NoAuth leaves the nodes open.
	NoAuth
)

// The accounts on the nodes. NodePassword is the one that monitors use.
const (
	MonitorUser   = "sentinel"
	NodePassword  = "node-secret"
	AdminUser     = "admin"
	AdminPassword = "admin-secret"
)

// UsualRights are the rights that Redis's documentation grants to Sentinel.
const UsualRights = "resetchannels &__sentinel__:hello +ping +info +role +multi +exec +slaveof +subscribe +publish " +
	"+config|rewrite +client|setname +client|kill +script|kill"

// Admin returns the user and password with which tests reach the nodes.
func (a Auth) Admin() (user, password string) {
	switch a {
	case UsualACL:
		return AdminUser, AdminPassword
	case RequirePass:
		return "", NodePassword
	}
	return "", ""
}

func (a Auth) nodeConfig() []string {
	switch a {
	case UsualACL:
		return []string{
			"user default off resetpass",
			"user " + MonitorUser + " on >" + NodePassword + " " + UsualRights,
			"user " + AdminUser + " on >" + AdminPassword + " ~* &* +@all",
			"masteruser " + AdminUser,
			"masterauth " + AdminPassword,
		}
	case RequirePass:
		return []string{"requirepass " + NodePassword, "masterauth " + NodePassword}
	}
	return nil
}

func (a Auth) monitorConfig(group string) []string {
	password := "sentinel auth-pass " + group + " " + NodePassword
	switch a {
	case UsualACL:
		return []string{"sentinel auth-user " + group + " " + MonitorUser, password}
	case RequirePass:
		return []string{password}
	}
	return nil
}
