package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/sandbox"
)

const floodClients = 50

var lookup = []string{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster"}

// lookups floods one monitor.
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
	}
	measure := func(name string, requests int, flood func() (rate float64)) {
		before := f.cpu(m.Process)
		f.note(name+perSecond, flood())
		f.note(name+": CPU for each (µs)", (f.cpu(m.Process)-before).Seconds()*1e6/float64(requests))
	}
	for range f.run.plan.fewRuns {
		for _, flood := range floods {
			measure(flood.name, flood.requests, func() float64 {
				output, err := f.flood(context.Background(), m.Process, flood.requests, flood.args...).Output()
				harness.Check(f.t, err)
				return f.rateIn(output)
			})
		}
		each := plain / 50 / floodClients
		measure("SENTINEL MASTERS", each*floodClients, func() float64 { return f.floodWithMasters(m, each) })
	}
}

// floodWithMasters only finds the end of each reply. The benchmark tool builds a tree of it, and would be the limit.
func (t *trial) floodWithMasters(m *harness.Monitor, each int) (rate float64) {
	failures := make([]error, floodClients)
	var clients sync.WaitGroup
	start := time.Now()
	for i := range failures {
		conn, err := t.Dial(context.Background(), "tcp", m.Addr().String())
		harness.Check(t.t, err)
		clients.Go(func() {
			defer conn.Close()
			buffer := make([]byte, 1024*len(m.Groups))
			for n := 0; n < each && failures[i] == nil; n++ {
				failures[i] = listMasters(conn, buffer, len(m.Groups))
			}
		})
	}
	clients.Wait()
	harness.Check(t.t, errors.Join(failures...))
	return float64(each*floodClients) / time.Since(start).Seconds()
}

func listMasters(conn net.Conn, buffer []byte, groups int) error {
	_, err := conn.Write(resp.Command("SENTINEL", "MASTERS"))
	var scanner resp.Scanner
	for held, size := 0, 0; size == 0 && err == nil; {
		var n int
		if n, err = io.ReadAtLeast(conn, buffer[held:], 1); err == nil {
			held += n
			size, err = scanner.Scan(buffer[:held])
		}
	}
	if listed, _ := resp.Header(buffer); err == nil && listed != groups {
		err = fmt.Errorf("the reply lists %d masters", listed)
	}
	return err
}

// flood prepares a run of the benchmark tool that came with the server. It fails on an error reply.
func (t *trial) flood(ctx context.Context, m *harness.Process, requests int, args ...string) *exec.Cmd {
	server, err := sandbox.FindServer()
	harness.Check(t.t, err)
	tool := filepath.Join(filepath.Dir(server), strings.Replace(filepath.Base(server), "server", "benchmark", 1))
	options := []string{"-h", m.Addr().Host, "-p", strconv.Itoa(m.Addr().Port), "-c", strconv.Itoa(floodClients), "-n", strconv.Itoa(requests), "--csv"}
	return exec.CommandContext(ctx, tool, slices.Concat(options, args)...)
}

func (t *trial) rateIn(output []byte) float64 { return t.figureIn(output, 1) }

// figureIn reads the last line of the tool's output, which may start with warnings.
func (t *trial) figureIn(output []byte, field int) float64 {
	output = bytes.TrimSpace(output)
	fields, err := csv.NewReader(bytes.NewReader(output[bytes.LastIndexByte(output, '\n')+1:])).Read()
	if err != nil || len(fields) <= field {
		t.t.Fatalf("found no rate in %q", output)
	}
	rate, err := strconv.ParseFloat(fields[field], 64)
	harness.Check(t.t, err)
	return rate
}
