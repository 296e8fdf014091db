package integration

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

// In these, K stands for a key and N for a small number. No reply depends on time or on a hash table's seed.
// No login fails, as a server may leave out the reply to one that is pipelined.
var randomCommands = strings.Split(`GET K;GET K;SET K N;set K N NX;SETRANGE K N x;APPEND K N;INCR K;INCRBYFLOAT K 0.5;DEL K K
EXISTS K K;TYPE K;MGET K K K;MSET K N K N;RENAME K K;COPY K K;GETDEL K;LPUSH K N N;RPOP K;LRANGE K 0 -1;SORT K ALPHA STORE K
LMOVE K K LEFT RIGHT;RPUSH queue N|BLPOP queue 0;HSET K N N;HGETALL K;SADD K N;SMEMBERS K;ZADD K N N;ZSCORE K N
ZRANGE K 0 -1 WITHSCORES;ZUNION 2 K K;XADD K N-1 f N;XRANGE K - +;XREAD STREAMS K 0;PFADD K N;OBJECT ENCODING K;OBJECT NOPE;DBSIZE
EVAL return(redis.call('incr',KEYS[1])) 1 K;EVAL return{1,'a',{true}} 0;SCRIPT LOAD return(1);PING;PING N;ECHO N
MULTI;MULTI;EXEC;EXEC;EXEC;EXEC N;DISCARD;WATCH K;WATCH K K;UNWATCH;SELECT 0;SELECT 1;SELECT 99;MOVE K 1;GET;NOPE N;PUBLISH K N
DISCARD|HELLO 2;DISCARD|HELLO 3;DISCARD|CLIENT SETNAME nN;DISCARD|CLIENT GETNAME;DISCARD|AUTH reader secret
DISCARD|AUTH default x;DISCARD|SUBSCRIBE news|PING|GET K|PSUBSCRIBE nN*|UNSUBSCRIBE|PUNSUBSCRIBE;RESET`, "\n")

func randomSequence(random *rand.Rand, length int) (commands []string) {
	templates := strings.Split(strings.Join(randomCommands, ";"), ";")
	for len(commands) < length {
		for command := range strings.SplitSeq(templates[random.IntN(len(templates))], "|") {
			commands = append(commands, placeholder.ReplaceAllStringFunc(command, func(what string) string {
				if what == "K" {
					return "k" + strconv.Itoa(random.IntN(6))
				}
				return strings.TrimSuffix(what, "N") + strconv.Itoa(random.IntN(9))
			}))
		}
	}
	return commands
}

var (
	placeholder = regexp.MustCompile(`\bK\b|\bn?N\b`)
	// connectionID is in the reply to HELLO.
	connectionID = regexp.MustCompile(`id :\d+`)
	// Redis 6.2 words the errors that the proxy makes itself differently, and finds some only in EXEC.
	olderWording = regexp.MustCompile(`^-(ERR unknown command|ERR Can't execute).*`)
)

func TestProxyGivesTheSameRepliesAsTheServer(t *testing.T) {
	t.Parallel()
	options := lone
	options.Groups, options.NodeConfig = 2, harness.Lines{harness.All: {"user reader on >secret ~* &* +@all"}}
	c := harness.New(t, options)
	direct, behind := c.Groups[0].Nodes[0], c.Groups[1].Nodes[0]
	p := c.StartProxy(harness.ProxyOptions{Servers: []string{behind.Addr().String() + ":1"}})
	old := direct.BeforeRedis7()
	blur := func(reply string) string {
		if old {
			reply = olderWording.ReplaceAllString(reply, "$1")
		}
		return connectionID.ReplaceAllString(reply, "")
	}
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		// Two clients take turns, so that one can spoil the other's WATCH.
		want, got := []*harness.Plain{direct.Connect(), direct.Connect()}, []*harness.Plain{p.Connect(), p.Connect()}
		for turn := range 40 {
			commands := randomSequence(random, 1+random.IntN(30))
			want[turn%2].Send(commands...)
			got[turn%2].Send(commands...)
			for i, command := range commands {
				if want, got := blur(want[turn%2].Receive()), blur(got[turn%2].Receive()); got != want {
					t.Fatalf("seed %d, turn %d: %s gave\n%q, want\n%q, after %s", seed, turn, command, got, want, fmt.Sprintf("%q", commands[:i]))
				}
			}
		}
	}
}
