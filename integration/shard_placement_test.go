package integration

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/proxy/shard"
)

// awkwardKeys has every length up to 40, in ASCII and in any bytes, and every shape of hash tag.
func awkwardKeys() []string {
	keys := []string{"", "{}", "{}a", "a{", "a}b{", "{{a}}", "{a}{b}", "{}{b}", "x{é}y", "ключ", "鍵:1", "a$b$c", "$$c"}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 240 {
		key := make([]byte, 1+i%40)
		for j := range key {
			key[j] = byte(random.IntN(256))
		}
		keys = append(keys, string(key), fmt.Sprintf("user:{%d}:%d", i/2, i))
	}
	return keys
}

// twemproxyPools has each hash with each distribution, over named, unnamed and many servers. None has a listen line.
func twemproxyPools(c *harness.Cluster, socket string) []string {
	addr := func(i int) string { return c.Groups[i%len(c.Groups)].Nodes[0].Addr().String() }
	named, unnamed, many := "  hash_tag: \"{}\"\n  servers:\n", "  servers:\n", "  hash_tag: \"$$\"\n  servers:\n"
	for i, name := range []string{"zeta", "b", "alpha", "é"} {
		named += fmt.Sprintf("    - %s:%d %s\n", addr(i), 1+i*i, name)
		unnamed += fmt.Sprintf("    - %s:1\n", addr(i))
	}
	// With 25 servers, single precision gives each fewer points.
	for i := range 25 {
		many += fmt.Sprintf("    - %s:1 s%d\n", addr(i), i)
	}
	// The first pool has database 0, as twemproxy selects no other on a Unix socket.
	pools := []string{fmt.Sprintf("  servers:\n    - %s:2\n    - %s:1 other\n", socket, addr(1)), many}
	for i, hash := range shard.Hashes() {
		for j, distribution := range []string{shard.Ketama, shard.Modula} {
			pools = append(pools, fmt.Sprintf("  hash: %s\n  distribution: %s\n%s", hash, distribution, []string{named, unnamed}[(i+j)%2]))
		}
	}
	return pools
}

// poolsFile gives each pool a database of its own and a port.
func poolsFile(t *testing.T, c *harness.Cluster, pools []string) (yaml string, addrs []string) {
	var file strings.Builder
	for i, pool := range pools {
		port, err := c.Sandbox.FreePort()
		harness.Check(t, err)
		addrs = append(addrs, fmt.Sprint("127.0.0.1:", port))
		fmt.Fprintf(&file, "pool%d:\n  listen: %s\n  redis: true\n  redis_db: %d\n%s", i, addrs[i], i, pool)
	}
	return file.String(), addrs
}

func writeThroughTwemproxy(t *testing.T, addr string, keys []string) {
	// twemproxy closes a connection that sends HELLO, as go-redis does.
	conn, err := net.Dial("tcp", addr)
	harness.Check(t, err)
	defer conn.Close()
	harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	var request []byte
	for _, key := range keys {
		request = fmt.Appendf(request, "*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$%d\r\nv%s\r\n", len(key), key, len(key)+1, key)
	}
	_, err = conn.Write(request)
	harness.Check(t, err)
	want := strings.Repeat("+OK\r\n", len(keys))
	got := make([]byte, len(want))
	if _, err = io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("twemproxy answered %.200q: %v", got, err)
	}
}

func TestPicketFindsEveryKeyThatTwemproxyWrote(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Groups: 4, Nodes: 1, Monitors: harness.None, Auth: harness.NoAuth,
		NodeConfig: harness.Lines{harness.All: {"databases 32"}}})
	socket := filepath.Join(c.Sandbox.Dir, "socket")
	c.Nodes[0].AppendConfig("unixsocket " + socket)
	c.Nodes[0].Restart()
	pools, keys := twemproxyPools(c, socket), awkwardKeys()
	yaml, addrs := poolsFile(t, c, pools)
	c.Twemproxy(yaml)

	// Picket reads the same file, but for the ports.
	proxy := c.PrepareProxy(harness.ProxyOptions{})
	yaml, picketAddrs := poolsFile(t, c, pools)
	harness.Check(t, os.WriteFile(proxy.ConfigPath, []byte(yaml), 0o600))
	harness.Check(t, proxy.Launch())

	for db, pool := range pools {
		writeThroughTwemproxy(t, addrs[db], keys)
		client := redis.NewClient(&redis.Options{Addr: picketAddrs[db], ReadTimeout: harness.Patience})
		var values []any
		harness.Eventually(t, "Picket to serve", func() (err error) {
			values, err = client.MGet(t.Context(), keys...).Result()
			return err
		})
		client.Close()
		for i, key := range keys {
			if values[i] != "v"+key {
				t.Fatalf("%q is %v through Picket, with:\n%s", key, values[i], pool)
			}
		}
	}
}

func TestSlotsAgreeWithRedisCluster(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Nodes: 1, Monitors: harness.None})
	// The cluster bus takes the port 10,000 higher, which may be in use.
	c.Nodes[0].AppendConfig("cluster-enabled yes")
	harness.Eventually(t, "a server in cluster mode", func() error {
		c.Nodes[0].Kill()
		c.Nodes[0].Move()
		return errors.Join(c.Nodes[0].Process.Process.Start(t.Context()), c.Nodes[0].Do("PING").Err())
	})
	client := c.Nodes[0].Client()
	for _, key := range awkwardKeys() {
		want, err := client.ClusterKeySlot(t.Context(), key).Result()
		if got := shard.Slot([]byte(key)); err != nil || got != int(want) {
			t.Errorf("the slot of %q is %d, and Redis says %d (%v)", key, got, want, err)
		}
	}
}
