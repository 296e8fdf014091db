package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

const subscriberCount = 5000

// subscribers times one monitor's +switch-master. The commit is taken to be the first sign of it:
// a changed lookup, asked every millisecond, or the first subscriber's event.
func (f *fleet) subscribers() {
	g, m := f.Group, f.Monitors[0]
	if g.Nodes[0].Thaw(); !g.Nodes[0].Running() {
		g.Nodes[0].Start()
	}
	g.WaitReady()
	f.stallSubscriber(m)
	heard, failures := make([]time.Time, subscriberCount), make([]error, subscriberCount)
	var listeners sync.WaitGroup
	for i := range heard {
		conn := f.subscribe(m)
		listeners.Go(func() { failures[i], heard[i] = readUntil(conn, "\n"+g.Name+" "), time.Now() })
	}
	client, old := m.Client(), g.Master()
	time.Sleep(time.Second)

	start := time.Now()
	old.Signal(syscall.SIGKILL)
	committed := start.Add(f.until(start, func() error {
		addr, err := client.Do(context.Background(), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", g.Name).StringSlice()
		if err == nil && g.NodeAt(strings.Join(addr, ":")) == old {
			return errors.New("it names the old master")
		}
		return err
	}))
	listeners.Wait()
	harness.Check(f.t, errors.Join(failures...))
	last := slices.MaxFunc(heard, time.Time.Compare)
	f.time("last of 5,000 subscribers, after the commit", last.Sub(slices.MinFunc(append(heard, committed), time.Time.Compare)))
	f.time("last of 5,000 subscribers, after the crash", last.Sub(start))
}

func (t *trial) subscribe(m *harness.Monitor) net.Conn {
	conn, err := t.Dial(context.Background(), "tcp", m.Addr().String())
	harness.Check(t.t, err)
	t.t.Cleanup(func() { conn.Close() })
	harness.Check(t.t, conn.SetDeadline(time.Now().Add(2*harness.Patience)))
	_, err = io.WriteString(conn, "SUBSCRIBE +switch-master\r\n")
	harness.Check(t.t, errors.Join(err, readUntil(conn, ":1\r\n")))
	return conn
}

// stallSubscriber adds one that never reads, and asks for more replies than the sockets hold.
func (t *trial) stallSubscriber(m *harness.Monitor) {
	conn := t.subscribe(m)
	harness.Check(t.t, conn.SetDeadline(time.Now().Add(500*time.Millisecond)))
	// Sentinel queues the replies itself, and would drop a subscriber that had 8 MB of them for long.
	_, err := io.WriteString(conn, strings.Repeat("PING "+strings.Repeat("x", 1000)+"\r\n", 8000))
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		harness.Check(t.t, err)
	}
}

func readUntil(conn net.Conn, text string) error {
	var received []byte
	for buffer := make([]byte, 256); !bytes.Contains(received, []byte(text)); {
		n, err := conn.Read(buffer)
		if err != nil {
			return err
		}
		received = append(received, buffer[:n]...)
	}
	return nil
}
