package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/status"
)

func TestCLISwitchesOverAndPauses(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Kind: harness.Picket})
	c.GrantPause()
	picket, target := newCLI(t, c), c.Nodes[2]
	to := " --to " + target.Addr().String()
	picket.await("switchover mymaster --dry-run"+to, 0, "A switchover would move", "to "+target.Addr().String())
	harness.Check(t, c.Names(c.Nodes[0]))
	picket.expect("switchover mymaster --to 127.0.0.1:1", 1, "not a replica of this group")
	picket.expect("switchover other", 1, "no monitor watches")

	writer := c.StartWriter(harness.WriterOptions{Interval: 10 * time.Millisecond})
	picket.expect("switchover mymaster"+to, 0, "is now "+target.Addr().String())
	writer.WaitWritesOn(target)
	if lost := writer.Lost(target); len(lost) > 0 {
		t.Errorf("%d writes were lost", len(lost))
	}
	c.WaitReady()

	picket.expect("pause other*", 1, "no group matches")
	picket.expect("pause my* --for 1ms", 0, "Paused until")
	picket.await("status", 0, "ready to fail over")
	picket.expect("pause my*", 0, "Paused until resumed: mymaster")
	picket.await("doctor", 0, "no: the group is paused", "picket resume mymaster")
	target.Kill()
	harness.Eventually(t, "agreement that the master is down", func() error {
		if g, err := c.Monitors[0].GroupStatus(c.Group); err != nil || g.AgreedDownSince.IsZero() {
			return fmt.Errorf("%+v, %w", g, err)
		}
		return nil
	})
	harness.Consistently(t, time.Second, "no promotion", func() error {
		if c.Nodes[0].IsMaster() == nil || c.Nodes[1].IsMaster() == nil {
			return fmt.Errorf("a replica of %s was promoted", target)
		}
		return nil
	})
	picket.expect("resume *", 0, "Resumed: mymaster")
	c.WaitFailover(target)
}

func TestCLIDrainsAHost(t *testing.T) {
	t.Parallel()
	// The replicas are known by a name and the masters by an address, which makes two hosts of one.
	c := harness.Prepare(t, harness.Options{
		Kind: harness.Picket, Groups: 2, Nodes: 2, Auth: harness.NoAuth,
		NodeConfig:    harness.Lines{1: {"replica-announce-ip localhost"}},
		MonitorConfig: harness.Lines{harness.All: {"sentinel resolve-hostnames yes", "sentinel announce-hostnames yes"}},
	})
	harness.Start(c.Monitors...)
	picket := newCLI(t, c)
	ready := []string{"group1 1 node, 1 monitor would succeed", "mymaster 1 node, 1 monitor would succeed"}
	picket.await("doctor", 0, ready...)
	picket.expect("drain typo", 1, `no node is on "typo"`, "127.0.0.1, localhost")
	picket.await("undrain typo", 0, "was not drained")
	for _, g := range c.Groups {
		picket.expect("switchover "+g.Name, 0, "is now localhost:")
	}
	picket.await("doctor", 0, ready...)

	picket.expect("pause group1", 0)
	picket.expect("drain localhost --wait 500ms", 1, "group1: promotion, fencing and repair are paused", "may still hold")
	picket.expect("resume group1", 0)
	var done struct{ Remaining map[string]status.Addr }
	if picket.decode("drain localhost", &done); len(done.Remaining) > 0 {
		t.Errorf("masters remain: %v", done.Remaining)
	}
	for _, g := range c.Groups {
		harness.Check(t, g.Nodes[0].IsMaster())
	}
	picket.await("switchover mymaster", 1, "not drained")
	picket.expect("undrain localhost", 0, "may have masters again")
	picket.await("switchover mymaster", 0, "is now localhost:")
	picket.await("doctor", 0, ready...)
	picket.expect("drain localhost", 0, "mymaster: moved to 127.0.0.1:", "1 master moved, and none is left")
}

func TestCLIManagesAGroupOnEveryMonitor(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Kind: harness.Picket, Nodes: 2})
	picket, added := newCLI(t, c), c.AddGroup("added")
	password := filepath.Join(t.TempDir(), "password")
	harness.Check(t, os.WriteFile(password, []byte(harness.NodePassword+"\n"), 0o600))
	each := func(result string) (lines []string) {
		for _, addr := range c.MonitorAddrs() {
			lines = append(lines, addr+": "+result)
		}
		return lines
	}
	add := "group add added " + added.Nodes[0].Addr().String()
	picket.expect(add+" no-such-option 1", 1, "no-such-option", "3 of 3 monitors")
	picket.expect(add+" auth-user "+harness.MonitorUser+" --auth-pass-file "+password, 0, each("added, with quorum 2")...)
	picket.await("doctor added", 0, "added 1 node, 1 monitor would succeed")
	picket.expect(add, 0, each("already watched")...)
	picket.expect("group add added 127.0.0.1:1", 1, "whose master is")
	picket.expect("group set added down-after-milliseconds 7000", 0, each("set")...)
	picket.await("status added", 0, "down-after 7s")

	c.Monitors[2].Kill()
	picket.expect("group remove added", 1, append(each("removed")[:2], "1 of 3 monitors")...)
	c.Monitors[2].Start()
	picket.await("status added", 0)
	picket.expect("group remove added", 0, each("removed")[2], each("does not watch it")[0])
}
