package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/integration/growth"
	"github.com/picket-ha/picket/integration/harness"
)

const throughputKeys = 100_000

// throughput runs redis-benchmark through Picket and twemproxy in turn, over the same four servers.
func throughput(t harness.T) {
	c := harness.Prepare(t, harness.Options{Groups: 4, Nodes: 1, Monitors: harness.None, Auth: harness.NoAuth})
	picket := c.StartProxy(harness.ProxyOptions{Config: []string{"hash: murmur"}})
	port, err := c.Sandbox.FreePort()
	harness.Check(t, err)
	twemproxy := c.Twemproxy(fmt.Sprintf("pool:\n  listen: 127.0.0.1:%d\n  redis: true\n  hash: murmur\n  servers:\n    - %s\n",
		port, strings.Join(growth.Servers(c.Groups), "\n    - ")))
	fill(t, picket.Client(), throughputKeys, 100)

	const key = "key:__rand_int__"
	for _, row := range []struct {
		name     string
		requests int
		args     []string
	}{
		{"GET, pipelined by 32", 800_000, []string{"-P", "32", "GET", key}},
		{"MGET of 100 keys", 20_000, append([]string{"MGET"}, slices.Repeat([]string{key}, 100)...)},
	} {
		var ours, theirs []figures
		for range *runs {
			ours = append(ours, benchmark(t, c, picket.Process, picket.Addr().Port, row.requests, row.args))
			theirs = append(theirs, benchmark(t, c, twemproxy, port, row.requests, row.args))
		}
		a, b := median(ours), median(theirs)
		fmt.Printf("  %s: %.2fx\n    Picket    %v\n    twemproxy %v\n", row.name, a.rate/b.rate, a, b)
	}
}

// figures are requests a second, and the microseconds of CPU that each took.
type figures struct{ rate, proxy, servers, client float64 }

func (f figures) String() string {
	return fmt.Sprintf("%.0f a second; CPU a request: proxy %.2f µs, servers %.2f µs, client %.2f µs", f.rate, f.proxy, f.servers, f.client)
}

func median(all []figures) figures {
	slices.SortFunc(all, func(a, b figures) int { return cmp.Compare(a.rate, b.rate) })
	return all[len(all)/2]
}

// cpuMicros is 0 where there is no /proc.
func cpuMicros(processes ...*harness.Process) (sum float64) {
	for _, p := range processes {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID()))
		for _, path := range threads {
			var nanos float64
			text, _ := os.ReadFile(path)
			_, _ = fmt.Sscan(string(text), &nanos) // the thread may have ended
			sum += nanos / 1000
		}
	}
	return sum
}

func benchmark(t harness.T, c *harness.Cluster, proxy *harness.Process, port, requests int, args []string) figures {
	var servers []*harness.Process
	for _, g := range c.Groups {
		servers = append(servers, g.Nodes[0].Process)
	}
	proxyBefore, serversBefore := cpuMicros(proxy), cpuMicros(servers...)
	common := []string{"-h", "127.0.0.1", "-p", strconv.Itoa(port), "-c", "50", "-n", strconv.Itoa(requests), "-r", strconv.Itoa(throughputKeys), "--csv"}
	client := exec.Command("redis-benchmark", append(common, args...)...)
	out, err := client.Output()
	harness.Check(t, err)
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	fields, err := csv.NewReader(strings.NewReader(lines[len(lines)-1])).Read()
	harness.Check(t, err)
	rate, err := strconv.ParseFloat(fields[1], 64)
	harness.Check(t, err)
	n, used := float64(requests), client.ProcessState.UserTime()+client.ProcessState.SystemTime()
	return figures{rate, (cpuMicros(proxy) - proxyBefore) / n, (cpuMicros(servers...) - serversBefore) / n, float64(used.Microseconds()) / n}
}
