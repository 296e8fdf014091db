package harness

import (
	"context"
	"strconv"
	"time"
)

// Announcement is a master that a monitor hands out to clients, and the epoch that it gives for it.
type Announcement struct {
	Epoch  uint64
	Master *Node
}

// Announcements asks the monitor at every interval, across its restarts, until ctx ends.
// It calls heard with each answer, in the order in which they were given.
func (m *Monitor) Announcements(ctx context.Context, g *Group, interval time.Duration, heard func(Announcement)) {
	conn := m.connection(m.cluster.Dial, commandTimeout)
	context.AfterFunc(ctx, conn.close)
	for ; ctx.Err() == nil; time.Sleep(interval) {
		master, err := g.lookUp(conn)
		if err != nil {
			continue
		}
		// Only the record has the epoch, and only a lookup shows what the monitor vouches for.
		fields, _ := conn.do("SENTINEL", "MASTER", g.Name).Slice()
		record := newRecord(fields)
		epoch, err := strconv.ParseUint(record["config-epoch"], 10, 64)
		if again, _ := g.lookUp(conn); err == nil && again == master && record.Addr() == master.Addr().String() {
			heard(Announcement{Epoch: epoch, Master: master})
		}
	}
}
