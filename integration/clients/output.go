package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// output is what a client's program has printed so far.
type output struct {
	version string
	acked   harness.Ledger
	// remarks are all the other lines: failed writes, and whatever the library logs.
	remarks []string
}

// parseOutput reads the lines "version VERSION" and "ack UNIX-MILLISECONDS VALUE".
func parseOutput(text string) output {
	var out output
	for line := range strings.Lines(text) {
		line, whole := strings.CutSuffix(line, "\n")
		if !whole {
			break // a value that is cut short would read as another
		}
		var millis int64
		var value int
		if version, ok := strings.CutPrefix(line, "version "); ok {
			out.version = version
		} else if _, err := fmt.Sscanf(line, "ack %d %d", &millis, &value); err == nil {
			out.acked = append(out.acked, harness.Write{Value: value, Acked: time.UnixMilli(millis)})
		} else {
			out.remarks = append(out.remarks, line)
		}
	}
	return out
}

// since returns the writes that were acknowledged after the moment.
func (o output) since(moment time.Time) harness.Ledger {
	return o.acked.Where(func(w harness.Write) bool { return w.Acked.After(moment) })
}

// lastRemarks is enough of the remarks to explain a failure.
func (o output) lastRemarks() string {
	return strings.Join(o.remarks[max(0, len(o.remarks)-15):], "\n")
}

// missing returns the writes whose values are not among the members.
func missing(writes harness.Ledger, members []string) harness.Ledger {
	return writes.Where(func(w harness.Write) bool { return !slices.Contains(members, strconv.Itoa(w.Value)) })
}
