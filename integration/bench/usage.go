package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/sandbox"
)

// usage is what some monitors have used since they started, or use now. It is read from Linux's /proc.
type usage struct {
	cpu time.Duration
	// memory is resident, and traffic is what crossed their own ports. They and written are in bytes.
	memory, written, traffic int
	descriptors              int
}

func (t *trial) usage(monitors ...*harness.Monitor) (sum usage) {
	for _, m := range monitors {
		process, err := procfs.NewProc(m.PID())
		harness.Check(t.t, err)
		stat, err := process.Stat()
		harness.Check(t.t, err)
		disk, err := process.IO()
		harness.Check(t.t, err)
		descriptors, err := process.FileDescriptorsLen()
		harness.Check(t.t, err)
		sum.cpu += t.cpu(m.Process)
		sum.memory += stat.ResidentMemory()
		sum.written += int(disk.WriteBytes)
		sum.descriptors += descriptors
		sum.traffic += t.traffic(m)
	}
	return sum
}

// cpu is the scheduler's exact count. The usual one is sampled, and misses work that is aligned to the clock.
func (t *trial) cpu(m *harness.Process) (sum time.Duration) {
	threads, err := procfs.AllThreads(m.PID())
	harness.Check(t.t, err)
	for _, thread := range threads {
		stat, err := thread.Schedstat()
		harness.Check(t.t, err)
		sum += time.Duration(stat.RunningNanoseconds)
	}
	return sum
}

// traffic asks for the one section, so that its own reply adds little.
func (t *trial) traffic(m *harness.Monitor) (sum int) {
	client := m.Client()
	defer client.Close()
	stats, err := client.InfoMap(context.Background(), "stats").Result()
	harness.Check(t.t, err)
	for _, field := range []string{"total_net_input_bytes", "total_net_output_bytes"} {
		bytes, err := strconv.Atoi(stats["Stats"][field])
		harness.Check(t.t, err)
		sum += bytes
	}
	return sum
}

// serveMetrics is for Pickets that have yet to start.
func (t *trial) serveMetrics() {
	for _, m := range t.Monitors {
		port, err := t.Sandbox.FreePort()
		harness.Check(t.t, err)
		addr := net.JoinHostPort(sandbox.Loopback, strconv.Itoa(port))
		m.AppendConfig("picket-http " + addr)
		t.metrics = append(t.metrics, "http://"+addr+"/metrics")
	}
}

// metric reads a series that has no labels from one of the monitors.
func (t *trial) metric(monitor int, name string) float64 {
	response, err := http.Get(t.metrics[monitor])
	harness.Check(t.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Check(t.t, err)
	_, rest, _ := strings.Cut(string(body), "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	harness.Check(t.t, err)
	return value
}
