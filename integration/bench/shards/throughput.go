package main

import (
	"encoding/csv"
	"fmt"
	"os/exec"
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
	c.Twemproxy(fmt.Sprintf("pool:\n  listen: 127.0.0.1:%d\n  redis: true\n  hash: murmur\n  servers:\n    - %s\n",
		port, strings.Join(growth.Servers(c.Groups), "\n    - ")))
	fill(t, picket.Client(), throughputKeys, 100)

	const key = "key:__rand_int__"
	for _, row := range []struct {
		name string
		args []string
	}{
		{"GET, pipelined by 32", []string{"-n", "600000", "-P", "32", "GET", key}},
		{"MGET of 100 keys", append([]string{"-n", "12000", "MGET"}, slices.Repeat([]string{key}, 100)...)},
	} {
		var ours, theirs []float64
		for range *runs {
			ours = append(ours, benchmark(t, picket.Addr().Port, row.args))
			theirs = append(theirs, benchmark(t, port, row.args))
		}
		slices.Sort(ours)
		slices.Sort(theirs)
		a, b := ours[len(ours)/2], theirs[len(theirs)/2]
		fmt.Printf("  %s: Picket %.0f a second, twemproxy %.0f: %.2fx (runs: %.0f and %.0f)\n", row.name, a, b, a/b, ours, theirs)
	}
}

func benchmark(t harness.T, port int, args []string) float64 {
	common := []string{"-h", "127.0.0.1", "-p", strconv.Itoa(port), "-c", "50", "-r", strconv.Itoa(throughputKeys), "--csv"}
	out, err := exec.Command("redis-benchmark", append(common, args...)...).Output()
	harness.Check(t, err)
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	fields, err := csv.NewReader(strings.NewReader(lines[len(lines)-1])).Read()
	harness.Check(t, err)
	rate, err := strconv.ParseFloat(fields[1], 64)
	harness.Check(t, err)
	return rate
}
