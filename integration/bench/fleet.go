package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/integration/harness"
)

// fleet is a trial with many groups. Starting them is slow, so one fleet serves several measurements.
type fleet struct {
	*trial
	// unharmed are the groups that have not been failed over yet.
	unharmed []*harness.Group
}

// fleetParts are in the order in which they run: those that break groups come last.
var fleetParts = []struct {
	name    string
	measure func(*fleet)
}{
	{"idle", (*fleet).idle},
	{"lookups", (*fleet).lookups},
	{"crash", (*fleet).crashOneByOne},
	{"crashes", (*fleet).crashHalf},
	{"freezes", (*fleet).freezeHalf},
	{"subscribers", (*fleet).subscribers},
}

func partNames() (names []string) {
	for _, part := range fleetParts {
		names = append(names, part.name)
	}
	return names
}

// fleetRow has that many groups, each of a master and one replica.
func fleetRow(groups int, nodeConfig []string, parts ...string) *row {
	return &row{
		name: fmt.Sprint("fleet-", groups), start: startFleet,
		options: harness.Options{Groups: groups, Nodes: 2, DownAfter: 5 * time.Second, NodeConfig: harness.Lines{harness.All: nodeConfig}},
		fault: func(t *trial) {
			f := &fleet{trial: t, unharmed: t.Groups}
			for _, part := range fleetParts {
				if slices.Contains(parts, part.name) && slices.Contains(t.run.plan.parts, part.name) {
					part.measure(f)
				}
			}
		},
	}
}

// startFleet polls slowly and for all groups at once, since the harness's own wait would be most of the load.
func startFleet(t *trial) {
	if t.run.kind == harness.Picket {
		t.serveMetrics()
	}
	start := time.Now()
	harness.Start(t.Monitors...)
	for _, m := range t.Monitors {
		for err := readyForAll(m); err != nil; err = readyForAll(m) {
			if time.Since(start) > t.run.plan.patience {
				t.t.Fatalf("%s is not ready after %v: %v", m, t.run.plan.patience, err)
			}
			time.Sleep(max(20*time.Millisecond, time.Since(start)/20))
		}
	}
	t.time("from start to all able to fail over", time.Since(start))
}

// readyForAll returns nil if, in every group, the monitor has reached the master and knows all
// replicas and peers. A Picket must also say that it would fail over.
func readyForAll(m *harness.Monitor) error {
	client := redis.NewSentinelClient(&redis.Options{Addr: m.Addr().String(), ReadTimeout: harness.Patience, Protocol: 2})
	defer client.Close()
	reply := redis.NewMapStringStringSliceCmd(context.Background(), "SENTINEL", "MASTERS")
	if err := client.Process(context.Background(), reply); err != nil {
		return err
	}
	if listed := len(reply.Val()); listed != len(m.Groups) {
		return fmt.Errorf("it lists %d masters", listed)
	}
	replicas, peers := fmt.Sprint(len(m.Groups[0].Nodes)-1), fmt.Sprint(len(m.Groups[0].Watchers())-1)
	for _, record := range reply.Val() {
		if record["flags"] != "master" || record["num-slaves"] != replicas || record["num-other-sentinels"] != peers {
			return fmt.Errorf("it lists %v", record)
		}
	}
	if m.Kind != harness.Picket {
		return nil
	}
	state, err := m.Status()
	for _, g := range state.Groups {
		if !g.Ready {
			return fmt.Errorf("%s has the problems %+v", g.Name, g.Problems)
		}
	}
	return err
}

// take returns groups whose first node is still their master.
func (f *fleet) take(count int) []*harness.Group {
	if len(f.unharmed) < count {
		f.t.Fatalf("only %d groups are left, and %d are needed", len(f.unharmed), count)
	}
	taken := f.unharmed[:count]
	f.unharmed = f.unharmed[count:]
	return taken
}

// idle averages over the monitors, once they have had as long again to get over their start.
func (f *fleet) idle() {
	time.Sleep(f.run.plan.idle)
	before, start := f.usage(f.Monitors...), time.Now()
	time.Sleep(f.run.plan.idle)
	after, seconds, monitors := f.usage(f.Monitors...), time.Since(start).Seconds(), float64(len(f.Monitors))
	f.note("idle CPU (% of a core)", 100*(after.cpu-before.cpu).Seconds()/seconds/monitors)
	f.note("idle memory (MB)", float64(after.memory)/1e6/monitors)
	f.note("idle traffic between monitors (kB/s)", float64(after.traffic-before.traffic)/1e3/seconds)
	f.count("idle writes to disk (bytes)", after.written-before.written)
	f.count("descriptors", after.descriptors/len(f.Monitors))
}
