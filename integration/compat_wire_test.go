package integration

import (
	"bufio"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// wireReply is a reply with the types that it had on the wire, which a client library would hide.
type wireReply struct {
	kind  byte
	text  string
	items []wireReply
}

func (r wireReply) String() string {
	if r.items == nil {
		return string(r.kind) + r.text
	}
	items := make([]string, len(r.items))
	for i, item := range r.items {
		items[i] = item.String()
	}
	return string(r.kind) + "[" + strings.Join(items, " | ") + "]"
}

func readWireReply(from *bufio.Reader) (wireReply, error) {
	line, err := from.ReadString('\n')
	if err != nil {
		return wireReply{}, err
	}
	r := wireReply{kind: line[0], text: strings.TrimSuffix(line[1:], "\r\n")}
	size, _ := strconv.Atoi(r.text) // only the kinds below have one
	switch {
	case size < 0:
		r.text = "(null)"
	case r.kind == '$' || r.kind == '=':
		body := make([]byte, size+2)
		_, err = io.ReadFull(from, body)
		r.text = string(body[:size])
	case strings.ContainsRune("*~>%", rune(r.kind)):
		if r.kind == '%' {
			size *= 2
		}
		r.text, r.items = "", make([]wireReply, size)
		for i := 0; i < size && err == nil; i++ {
			r.items[i], err = readWireReply(from)
		}
	}
	return r, err
}

// converse sends inline requests on a new connection, each once the one before has been answered.
// It returns the replies, of which a request may have any number, and notes a hang-up.
func converse(t *testing.T, network, addr string, requests ...string) (replies []wireReply) {
	t.Helper()
	conn, err := net.Dial(network, addr)
	harness.Check(t, err)
	defer conn.Close()
	harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	from := bufio.NewReader(conn)
	for _, request := range requests {
		// An unknown command is refused as such in any state, also before AUTH.
		const last = "that-is-all"
		_, err = io.WriteString(conn, request+"\r\n"+last+"\r\n")
		for err == nil {
			var reply wireReply
			if reply, err = readWireReply(from); err != nil || strings.Contains(reply.text, last) {
				break
			}
			replies = append(replies, reply)
		}
		if err != nil {
			return append(replies, wireReply{kind: '!', text: "closed"})
		}
	}
	return replies
}

// ask sends one inline command to a monitor, after any others that prepare the connection, and returns its reply.
func ask(t *testing.T, m *harness.Monitor, commands ...string) string {
	t.Helper()
	replies := converse(t, "tcp", m.Addr().String(), commands...)
	return replies[len(replies)-1].String()
}

func expectReply(t *testing.T, m *harness.Monitor, prefix string, commands ...string) {
	t.Helper()
	if got := ask(t, m, commands...); !strings.HasPrefix(got, prefix) {
		t.Errorf("%s answered %q with %q, want %q", m, commands, got, prefix)
	}
}

var wholeNumbers = regexp.MustCompile(`\b[0-9a-f]{40}\b|\b\d+\b`)

// anonymizer returns a function that puts each process's name in the place of its port and its id,
// so that what two clusters say can be compared.
func anonymizer(t *testing.T, c *harness.Cluster) func(string) string {
	t.Helper()
	names := map[string]string{}
	for _, n := range c.Nodes {
		info, err := n.Info()
		harness.Check(t, err)
		names[strconv.Itoa(n.Addr().Port)], names[info["run_id"]] = n.Name, n.Name+"-id"
	}
	for _, m := range c.Monitors {
		names[strconv.Itoa(m.Addr().Port)], names[m.ID()] = m.Name, m.Name+"-id"
	}
	return func(text string) string {
		return wholeNumbers.ReplaceAllStringFunc(text, func(word string) string {
			if name, known := names[word]; known {
				return "<" + name + ">"
			}
			return word
		})
	}
}
