package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/sandbox"
)

var lookup = []string{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster"}

// lookups floods one monitor from 50 clients.
func (f *fleet) lookups() {
	plain, m := f.run.plan.lookups, f.Monitors[0]
	floods := []struct {
		name     string
		requests int
		args     []string
	}{
		{"lookups pipelined by 32", 10 * plain, append([]string{"-P", "32"}, lookup...)},
		{"plain lookups", plain, lookup},
		{"lookups with a connection each", plain / 8, append([]string{"-k", "0"}, lookup...)},
		{"SENTINEL MASTERS", plain / 200, []string{"SENTINEL", "MASTERS"}},
	}
	for range f.run.plan.fewRuns {
		for _, flood := range floods {
			before := f.cpu(m)
			output, err := f.flood(context.Background(), m, flood.requests, flood.args...).Output()
			harness.Check(f.t, err)
			f.note(flood.name+perSecond, f.rateIn(output))
			f.note(flood.name+": CPU for each (µs)", (f.cpu(m)-before).Seconds()*1e6/float64(flood.requests))
		}
	}
}

// flood prepares a run of the benchmark tool that came with the server. It fails on an error reply.
func (t *trial) flood(ctx context.Context, m *harness.Monitor, requests int, args ...string) *exec.Cmd {
	server, err := sandbox.FindServer()
	harness.Check(t.t, err)
	tool := filepath.Join(filepath.Dir(server), strings.Replace(filepath.Base(server), "server", "benchmark", 1))
	options := []string{"-h", m.Addr().Host, "-p", strconv.Itoa(m.Addr().Port), "-c", "50", "-n", strconv.Itoa(requests), "--csv"}
	return exec.CommandContext(ctx, tool, slices.Concat(options, args)...)
}

// rateIn reads the last line of the tool's output, which may start with warnings.
func (t *trial) rateIn(output []byte) float64 {
	output = bytes.TrimSpace(output)
	fields, err := csv.NewReader(bytes.NewReader(output[bytes.LastIndexByte(output, '\n')+1:])).Read()
	if err != nil || len(fields) < 2 {
		t.t.Fatalf("found no rate in %q", output)
	}
	rate, err := strconv.ParseFloat(fields[1], 64)
	harness.Check(t.t, err)
	return rate
}
