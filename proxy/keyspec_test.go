package proxy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/config"
)

const keyedCommands = `GET a;MSET a 1 b 2;BLPOP a b 0;EVAL x 2 a b c;EVALSHA x 0 c;ZUNIONSTORE a 2 b c WEIGHTS 1 2;ZDIFF 2 a b
XREAD COUNT 1 STREAMS a b 0 0;XREADGROUP GROUP streams c STREAMS a >;OBJECT ENCODING a;MEMORY USAGE a;XGROUP CREATE a g $
SORT a BY store GET # STORE b;GEORADIUS a 0 0 1 km STORE b;MIGRATE h 1 a 0 5;MIGRATE h 1  0 5 COPY KEYS a b;BITOP AND a b c
LMPOP 2 a b LEFT;FCALL f 1 a b;MSETEX 2 a 1 b 2 EX 5;SINTERCARD 2 a b LIMIT 1;DBSIZE;PUBLISH a b`

func TestKeysAreThoseThatTheServerFinds(t *testing.T) {
	c := harness.New(t, harness.Options{Nodes: 1, Monitors: harness.None, Auth: harness.NoAuth})
	cfg := new(config.Pool)
	server, err := dial(t.Context(), cfg, c.Nodes[0].Addr().String(), newProfile(cfg), false)
	harness.Check(t, err)
	defer server.close()
	reply, err := server.doWithin(harness.Patience, resp.Command("COMMAND"))
	harness.Check(t, err)
	table, err := parseCommands(reply)
	harness.Check(t, err)

	for _, line := range strings.FieldsFunc(keyedCommands, func(r rune) bool { return r == ';' || r == '\n' }) {
		words := bytes.Split([]byte(line), []byte(" "))
		// A server that lacks the command, or finds no key, answers with an error.
		reply, _ := server.doWithin(harness.Patience, resp.Command(append([]string{"COMMAND", "GETKEYS"}, strings.Split(line, " ")...)...))
		got := strings.Fields(strings.Trim(fmt.Sprintf("%s", table.find(words).appendKeys(nil, words)), "[]"))
		if want := texts(reply); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	// Too few words, or a count that is wrong, must not take the search out of bounds.
	for cmd := range table.all {
		for _, filler := range []string{"", "-1", "9223372036854775807", "streams", "keys", "store"} {
			for count := 1; count < 9; count++ {
				if keys := cmd.appendKeys(nil, slices.Repeat([][]byte{[]byte(filler)}, count)); len(keys) > 2*count {
					t.Errorf("%s has %d keys in %d words", cmd.name, len(keys), count)
				}
			}
		}
	}
}
