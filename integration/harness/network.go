package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
)

// network is a bridge in a namespace of its own, the hub, and a namespace for each endpoint on it.
// It has no link to the machine's network. Cuts apply to what the bridge forwards, so the hub,
// where the observer sits, reaches everything.
//
// The namespaces have no names: each lasts only as long as a descriptor or a process holds it.
type network struct {
	hub       *endpoint
	endpoints []*endpoint
	cuts      []cut
}

// endpoint is a network namespace with one address.
type endpoint struct {
	namespace *os.File
	ip        string
}

// cut drops the packets from one place to another, or those of them that match an nftables expression.
type cut struct {
	from, to Place
	match    string
}

func newEndpoint(index int) (*endpoint, error) {
	namespace, err := newNamespace()
	if err != nil {
		return nil, fmt.Errorf("make a network namespace, which needs Linux and root: %w", err)
	}
	return &endpoint{namespace: namespace, ip: fmt.Sprintf("10.77.%d.%d", index/250, index%250+1)}, nil
}

func newNetwork() (*network, error) {
	hub, err := newEndpoint(0)
	if err != nil {
		return nil, err
	}
	// Without an address of its own, a bridge's changes as ports are added.
	return &network{hub: hub}, hub.configure(
		"link add hub address 02:00:00:00:00:01 type bridge",
		"address add "+hub.ip+"/16 dev hub",
		"link set hub up")
}

func (n *network) addEndpoint() (*endpoint, error) {
	e, err := newEndpoint(len(n.endpoints) + 1)
	if err != nil {
		return nil, err
	}
	n.endpoints = append(n.endpoints, e)
	port := fmt.Sprintf("port%d", len(n.endpoints))
	err = n.hub.configure(
		fmt.Sprintf("link add %s type veth peer name eth0 netns /proc/%d/fd/%d", port, os.Getpid(), e.namespace.Fd()),
		"link set "+port+" master hub up")
	if err != nil {
		return nil, err
	}
	return e, e.configure("address add "+e.ip+"/16 dev eth0", "link set eth0 up", "link set lo up")
}

// setCuts replaces all the cuts in one transaction.
func (n *network) setCuts(cuts []cut) error {
	n.cuts = cuts
	script := []string{
		"add table bridge cuts",
		"add chain bridge cuts forward { type filter hook forward priority 0; }",
		"flush chain bridge cuts forward",
	}
	for _, c := range cuts {
		if from, to := addresses(c.from), addresses(c.to); from != "" && to != "" {
			script = append(script, fmt.Sprintf("add rule bridge cuts forward ip saddr { %s } ip daddr { %s } %s drop", from, to, c.match))
		}
	}
	return n.hub.feed(exec.Command("nft", "-f", "-"), script)
}

func addresses(p Place) string {
	var ips []string
	for _, e := range p.endpoints() {
		ips = append(ips, e.ip)
	}
	return strings.Join(ips, ", ")
}

func (n *network) close() {
	for _, e := range n.endpoints {
		e.namespace.Close()
	}
	n.hub.namespace.Close()
}

// IP is the endpoint's address.
func (e *endpoint) IP() string { return e.ip }

// Enter calls f on a thread that is inside the endpoint's namespace.
func (e *endpoint) Enter(f func() error) error { return inNamespace(e.namespace, f) }

func (e *endpoint) dial(ctx context.Context, network, addr string) (conn net.Conn, err error) {
	// A name would be resolved on other threads, outside the namespace.
	if host, _, _ := net.SplitHostPort(addr); net.ParseIP(host) == nil {
		return nil, fmt.Errorf("dial %s: hosts have no DNS", addr)
	}
	err = e.Enter(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, addr)
		return err
	})
	return conn, err
}

func (e *endpoint) configure(commands ...string) error {
	return e.feed(exec.Command("ip", "-batch", "-"), commands)
}

// feed runs a command inside the namespace, with the script as its input.
func (e *endpoint) feed(cmd *exec.Cmd, script []string) error {
	cmd.Stdin = strings.NewReader(strings.Join(script, "\n") + "\n")
	return e.Enter(func() error {
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s %q: %w\n%s", cmd, script, err, output)
		}
		return nil
	})
}
