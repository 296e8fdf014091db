package integration

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/status"
)

// newDecoy listens where an outsider would have the monitors send their credentials.
func newDecoy(t *testing.T, c *harness.Cluster) (*net.TCPListener, status.Addr) {
	t.Helper()
	port, err := c.Sandbox.FreePort()
	harness.Check(t, err)
	addr := status.Addr{Host: c.Seed.Addr().Host, Port: port}
	decoy, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(addr.Host), Port: port})
	harness.Check(t, err)
	t.Cleanup(func() { decoy.Close() })
	return decoy, addr
}

// startOutsider runs a monitor that knows the ids and addresses of the others, and announces the decoy as its own.
// It has none of their passwords, and watches a server of its own under their group's name.
func startOutsider(t *testing.T, c *harness.Cluster, decoy status.Addr) {
	t.Helper()
	own := harness.Prepare(t, crashOnly(harness.Options{Nodes: 1, Monitors: harness.None, Auth: harness.NoAuth}))
	lines := []string{fmt.Sprintf("sentinel announce-port %d", decoy.Port), "sentinel config-epoch mymaster 9"}
	for _, m := range c.Monitors {
		lines = append(lines, fmt.Sprintf("sentinel known-sentinel mymaster %s %d %s", m.Addr().Host, m.Addr().Port, m.ID()))
	}
	own.AddMonitor(harness.MonitorOptions{Config: lines})
}

func TestOutsiderOnThePortGetsNoSeatAndNoCredentials(t *testing.T) {
	t.Parallel()
	for name, password := range map[string]string{"with a password": "monitor-secret", "with an open port": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t, crashOnly(harness.Options{MonitorPassword: password}))
			id, master := waitOneCluster(t, c.Monitors...), c.Master()
			decoy, at := newDecoy(t, c)
			startOutsider(t, c, at)

			hello := fmt.Sprintf("%s,%d,%s,9,mymaster,%[1]s,%[2]d,9", at.Host, at.Port, strings.Repeat("a", 40))
			for _, m := range c.Monitors {
				m.Password = ""
				m.Do("PUBLISH", "__sentinel__:hello", hello)
				if password != "" {
					for _, command := range [][]any{{"PICKET", "PEER"}, {"SENTINEL", "MONITOR", "bait", at.Host, at.Port, 1}} {
						if err := m.Do(command...).Err(); !strings.HasPrefix(fmt.Sprint(err), "NOAUTH") {
							t.Errorf("%v with no password: %v", command, err)
						}
					}
				}
				m.Password = password
			}

			harness.Check(t, decoy.SetDeadline(time.Now().Add(3*time.Second)))
			if _, err := decoy.Accept(); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("a monitor dialled the outsider's address, or: %v", err)
			}
			harness.Check(t, c.Names(master))
			waitListing(t, c.Group, "SENTINELS", 2)
			expectSameCluster(t, id, c.Monitors...)
			expectAbleCluster(t, c, 0)
		})
	}
}
