package api

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

// benchmarkRequest times batches of one request whose reply has a fixed length.
func benchmarkRequest(b *testing.B, groups, pipeline int, request ...string) {
	var names []string
	for i := range groups {
		names = append(names, fmt.Sprint("group", i))
	}
	server := start(b, Options{Backend: newFakeBackend(names...)})
	var w resp.Writer
	w.Bulks(request...)
	c, batch := server.dial(), []byte(strings.Repeat(string(w.Bytes()), pipeline))
	must(b, c.SetDeadline(time.Time{}))
	c.do(strings.Join(request, " "))
	eventually(b, "the reply is counted", func() bool { return server.counters.bytesOut.Load() > 0 })
	replies := make([]byte, pipeline*int(server.counters.bytesOut.Load()))
	b.ReportAllocs()
	for b.Loop() {
		_, err := c.Write(batch)
		if err == nil {
			_, err = io.ReadFull(c.Conn, replies)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkLookupsPipelinedBy32(b *testing.B) {
	benchmarkRequest(b, 1, 32, "SENTINEL", "get-master-addr-by-name", "group0")
}

func BenchmarkMastersOf200Groups(b *testing.B) { benchmarkRequest(b, 200, 1, "SENTINEL", "masters") }

func BenchmarkEventTo5000Subscribers(b *testing.B) {
	server := start(b, Options{})
	subscribers := make([]*testClient, 5000)
	for i := range subscribers {
		subscribers[i] = server.dial()
		subscribers[i].do("subscribe +switch-master")
	}
	for b.Loop() {
		server.Publish("+switch-master", "m 127.0.0.1 6379 127.0.0.1 6380")
		for _, c := range subscribers {
			c.read()
		}
	}
}
