package integration

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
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

// twemproxyPool is a pool without its listen line, and the node behind each server of its spec.
type twemproxyPool struct {
	spec  shard.Spec
	nodes []*harness.Node
	yaml  string
}

func (p *twemproxyPool) add(node *harness.Node, line, name string, weight int) {
	p.spec.Servers = append(p.spec.Servers, shard.Server{Name: name, Weight: weight})
	p.nodes = append(p.nodes, node)
	p.yaml += "    - " + line + "\n"
}

// twemproxyPools has each hash with each distribution, over named, unnamed and many servers.
func twemproxyPools(c *harness.Cluster, socket string) (pools []*twemproxyPool) {
	node := func(i int) *harness.Node { return c.Groups[i%len(c.Groups)].Nodes[0] }
	// This pool comes first because twemproxy selects no database on a Unix socket.
	local := &twemproxyPool{yaml: "  redis: true\n  servers:\n"}
	local.add(node(0), socket+":2", shard.DefaultName(socket, 0), 2)
	local.add(node(1), node(1).Addr().String()+":1 other", "other", 1)
	pools = append(pools, local)
	for _, hash := range shard.Hashes() {
		for _, distribution := range []string{shard.Ketama, shard.Modula} {
			pool := func(tag string) *twemproxyPool {
				p := &twemproxyPool{spec: shard.Spec{Distribution: distribution, Hash: hash, HashTag: tag}}
				p.yaml = fmt.Sprintf("  redis: true\n  hash: %s\n  distribution: %s\n", hash, distribution)
				if tag != "" {
					p.yaml += fmt.Sprintf("  hash_tag: %q\n", tag)
				}
				p.yaml += "  servers:\n"
				pools = append(pools, p)
				return p
			}
			named, unnamed, many := pool("{}"), pool(""), pool("$$")
			for i, name := range []string{"zeta", "b", "alpha", "é"} {
				named.add(node(i), fmt.Sprintf("%s:%d %s", node(i).Addr(), 1+i*i, name), name, 1+i*i)
			}
			for i := range c.Groups {
				addr := node(i).Addr()
				unnamed.add(node(i), addr.String()+":1", shard.DefaultName(addr.Host, addr.Port), 1)
			}
			// With 25 servers, single precision gives each fewer points.
			for i := range 25 {
				many.add(node(i), fmt.Sprintf("%s:1 s%d", node(i).Addr(), i), fmt.Sprint("s", i), 1)
			}
		}
	}
	return pools
}

// poolsFile gives each pool a database of its own and a port.
func poolsFile(t *testing.T, c *harness.Cluster, pools []*twemproxyPool) (yaml string, addrs []string) {
	var file strings.Builder
	for i, pool := range pools {
		port, err := c.Sandbox.FreePort()
		harness.Check(t, err)
		addrs = append(addrs, fmt.Sprint("127.0.0.1:", port))
		fmt.Fprintf(&file, "pool%d:\n  listen: %s\n  redis_db: %d\n%s", i, addrs[i], i, pool.yaml)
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

func TestKeysAreWhereTwemproxyPutsThem(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Groups: 4, Nodes: 1, Monitors: harness.None, Auth: harness.NoAuth,
		NodeConfig: harness.Lines{harness.All: {"databases 100"}}})
	socket := filepath.Join(c.Sandbox.Dir, "socket")
	c.Nodes[0].AppendConfig("unixsocket " + socket)
	c.Nodes[0].Restart()
	pools, keys := twemproxyPools(c, socket), awkwardKeys()
	yaml, addrs := poolsFile(t, c, pools)
	c.Twemproxy(yaml)

	for db, pool := range pools {
		writeThroughTwemproxy(t, addrs[db], keys)
		placement, err := shard.New(pool.spec)
		harness.Check(t, err)
		owned := map[*harness.Node][]string{}
		for _, key := range keys {
			node := pool.nodes[placement.Owner([]byte(key))]
			owned[node] = append(owned[node], key)
		}
		for node, keys := range owned {
			client := redis.NewClient(&redis.Options{Addr: node.Addr().String(), DB: db})
			found, err := client.Exists(t.Context(), keys...).Result()
			client.Close()
			if err != nil || int(found) != len(keys) {
				t.Errorf("%s has %d of its %d keys (%v) with:\n%s", node, found, len(keys), err, pool.yaml)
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
