package integration

import (
	"fmt"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

func TestStatusHoldsWhatDoctorAndForgetDecideBy(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Nodes: 2, Monitors: 2, Quorum: 2})
	c.ChangeRights("-slaveof", "-replicaof")
	harness.Start(c.Monitors...)
	asked, other := c.Monitors[0], c.Monitors[1]
	waitReport(t, "no-slaveof", "SLAVEOF", asked)
	harness.Eventually(t, "the other monitor to be a contact", func() error {
		view, err := asked.Status()
		if err == nil && view.Contacts[other.ID()] != other.Addr() {
			return fmt.Errorf("the contacts are %v", view.Contacts)
		}
		return err
	})
}
