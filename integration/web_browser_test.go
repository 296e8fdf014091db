//go:build browser

package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

// The browser kills the master, then switches over, pauses and resumes. PICKET_SCREENSHOTS names a directory for pictures.
func TestDashboardInABrowserThroughAFailover(t *testing.T) {
	c, url := startWithHTTP(t, harness.Options{
		Kind: harness.Picket, MonitorPassword: "sécret",
		MonitorConfig: harness.Lines{0: {"user viewer on >look +sentinel|masters"}},
	})
	chromium, err := exec.LookPath("chromium")
	harness.Check(t, err)
	old := c.Master()
	writer := c.StartWriter(harness.WriterOptions{})

	ctx, cancel := context.WithTimeout(t.Context(), 5*harness.Patience)
	defer cancel()
	browser := exec.CommandContext(ctx, "node", "../sentinel/web/browser/tour.js")
	browser.Env = append(os.Environ(), "CHROMIUM="+chromium, "DASHBOARD="+url, "PASSWORD="+c.Options.MonitorPassword,
		"MASTER="+old.Addr().String(), fmt.Sprint("MASTER_PID=", old.PID()),
		fmt.Sprint("MONITOR_PID=", c.Monitors[0].PID()))
	output, err := browser.CombinedOutput()
	writer.Stop()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Logf("%s", output)

	harness.Eventually(t, "another monitor to know what the browser did", func() error {
		group, err := c.Monitors[1].GroupStatus(c.Group)
		if err != nil {
			return err
		}
		var promotions []string
		for _, op := range group.History {
			if op.Outcome == "promoted" {
				promotions = append(promotions, op.Kind)
			}
		}
		if fmt.Sprint(promotions) != "[failover switchover]" || group.Paused {
			return fmt.Errorf("it has the promotions %v, and paused is %v", promotions, group.Paused)
		}
		return nil
	})
}
