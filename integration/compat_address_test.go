package integration

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/status"
)

// waitReply waits until the monitor's reply has every one of the texts.
func waitReply(t *testing.T, m *harness.Monitor, command string, texts ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s to answer %s", m, command), func() error {
		reply := ask(t, m, command)
		for _, text := range texts {
			if !strings.Contains(reply, text) {
				return fmt.Errorf("no %q in %s", text, reply)
			}
		}
		return nil
	})
}

func addrFields(host string, port int) string {
	return fmt.Sprintf("$ip | $%s | $port | $%d |", host, port)
}

func TestFailoverOverIPv6(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{IPv6: true, Nodes: 2})
	m, from, to := c.Monitors[0], c.Nodes[0].Addr().Port, c.Nodes[1].Addr().Port
	events := m.Subscribe()
	failOverAndBack(t, c)
	events.Wait(fmt.Sprintf("+switch-master mymaster ::1 %d ::1 %d", from, to),
		fmt.Sprintf("+slave slave [::1]:%[1]d ::1 %[1]d @ mymaster ::1 %d", from, to))
	waitReply(t, m, "INFO sentinel", fmt.Sprintf("address=::1:%d,", to))
	m.Restart()
	waitReply(t, m, "SENTINEL REPLICAS mymaster", fmt.Sprintf("$name | $[::1]:%d | %s", from, addrFields("::1", from)))
}

func TestHostnamesAreAnnouncedThroughAFailover(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{NodeConfig: harness.Lines{harness.All: {"replica-announce-ip localhost"}, 1: {"replica-priority 1"}}})
	old, next, other := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	from, to := old.Addr().Port, next.Addr().Port
	for _, m := range c.Monitors {
		m.Config = c.MonitorConfig(status.Addr{Host: "localhost", Port: from})
		m.ResetConfig("sentinel resolve-hostnames yes", "sentinel announce-hostnames yes", "sentinel announce-ip localhost")
	}
	harness.Start(c.Monitors...)
	for _, m := range c.Monitors {
		waitReply(t, m, "INFO", "picket_groups_ready:1", "picket_seats_alive:3", fmt.Sprintf("address=localhost:%d,slaves=2,sentinels=3", from))
	}
	m := c.Monitors[0]
	waitReply(t, m, "SENTINEL SENTINELS mymaster", addrFields("localhost", c.Monitors[1].Addr().Port))

	events := m.Subscribe()
	old.Kill()
	events.Wait(fmt.Sprintf("+switch-master mymaster localhost %d localhost %d", from, to))
	waitInfo(t, other, "master_port", strconv.Itoa(to))
	waitInfo(t, other, "master_host", "localhost")

	const lookUp = "SENTINEL GET-MASTER-ADDR-BY-NAME mymaster"
	m.Stop()
	m.Start()
	waitReply(t, m, lookUp, fmt.Sprintf("*[$localhost | $%d]", to))
	m.Must("SENTINEL", "CONFIG", "SET", "announce-hostnames", "no")
	waitReply(t, m, lookUp, fmt.Sprintf("*[$127.0.0.1 | $%d]", to))
}

// natTo forwards a port on another IP address to the monitor, and counts the connections.
func natTo(t *testing.T, m *harness.Monitor, connections *atomic.Int64) status.Addr {
	t.Helper()
	listener, err := net.Listen("tcp", "[::1]:0")
	harness.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either side may hang up
		to.Close()
	}
	go func() {
		for outside, err := listener.Accept(); err == nil; outside, err = listener.Accept() {
			inside, err := net.Dial("tcp", m.Addr().String())
			if err != nil {
				outside.Close()
				continue
			}
			connections.Add(1)
			go pump(inside, outside)
			go pump(outside, inside)
		}
	}()
	return status.Addr{Host: "::1", Port: listener.Addr().(*net.TCPAddr).Port}
}

func TestPeersAndClientsAreToldTheAnnouncedAddress(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{})
	var connections atomic.Int64
	announced := map[*harness.Monitor]status.Addr{}
	for _, m := range c.Monitors {
		announced[m] = natTo(t, m, &connections)
		m.AppendConfig("sentinel announce-ip "+announced[m].Host, "sentinel announce-port "+strconv.Itoa(announced[m].Port))
	}
	harness.Start(c.Monitors...)
	for _, m := range c.Monitors {
		for _, peer := range harness.Except(c.Monitors, m) {
			waitReply(t, m, "SENTINEL SENTINELS mymaster", addrFields(announced[peer].Host, announced[peer].Port))
		}
		waitReply(t, m, "INFO picket", "picket_groups_ready:1", "picket_seats_alive:3")
	}
	if connections.Load() == 0 {
		t.Error("no peer has dialled an announced address")
	}
	c.Nodes[0].Kill()
	c.WaitFailover(c.Nodes[0])
}

func TestUnixSocketServesClientsAndSurvivesACrash(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Nodes: 1, Monitors: 1, MonitorPassword: "secret"})
	m, path := c.Monitors[0], c.Sandbox.Dir+"/s"
	m.AppendConfig("unixsocket "+strconv.Quote(path), "unixsocketperm 660")
	want := fmt.Sprintf("[-NOAUTH Authentication required. +OK *[$127.0.0.1 | $%d]]", c.Nodes[0].Addr().Port)
	for range 2 {
		m.Restart()
		m.Must("PING")
		if got := fmt.Sprint(converse(t, "unix", path, "PING", "AUTH secret", "SENTINEL GET-MASTER-ADDR-BY-NAME mymaster")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	m.Stop()
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Errorf("the socket after a shutdown: %v", err)
	}
}
