package rebalance

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/proxy/config"
)

// twoGroups has the key k at the source, mymaster. The target is group1. Each has one replica.
func twoGroups(t *testing.T) (d dialer, source, target *harness.Group) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Groups: 2, Nodes: 2, Monitors: harness.None, Auth: harness.NoAuth})
	source, target = c.Groups[0], c.Groups[1]
	source.Nodes[0].Must("SET", "k", "old")
	return dialer{
		pool: &config.Pool{}, name: "carrier", replicas: map[string]int{source.Name: 1, target.Name: 1},
		locate: func(_ context.Context, group string) (string, error) {
			return map[string]*harness.Group{source.Name: source, target.Name: target}[group].Nodes[0].Addr().String(), nil
		},
	}, source, target
}

var justK = [][]byte{[]byte("k")}

func carryK(t *testing.T, d dialer) error {
	c := d.carrier("mymaster")
	defer c.close()
	_, err := c.carry(t.Context(), "group1", 0, justK)
	return err
}

func mustCarryK(t *testing.T, d dialer) {
	harness.Eventually(t, "the key to move", func() error { return carryK(t, d) })
}

// stalledCarrier has read k at the source. Resume sends its copy.
func stalledCarrier(t *testing.T, d dialer, asString bool) (resume func() (bool, error)) {
	var copying *transaction
	l := load{keys: justK}
	harness.Eventually(t, "a carrier to read the key", func() error {
		c := d.carrier("mymaster")
		c.strings = asString
		harness.Check(t, c.connect(t.Context()))
		target, err := d.dial(t.Context(), "group1")
		harness.Check(t, err)
		harness.Check(t, watch(target, l))
		copying, err = c.read(target, l)
		return err
	})
	return func() (bool, error) { return copying.commit(load{}) }
}

func expectK(t *testing.T, g *harness.Group, want string) {
	t.Helper()
	if got, _ := g.Nodes[0].Do("GET", "k").Text(); got != want {
		t.Errorf("%s has %q, want %q", g.Name, got, want)
	}
}

func TestALateCopyDoesNotBringBackADeletedKey(t *testing.T) {
	d, source, target := twoGroups(t)
	dumped, read := stalledCarrier(t, d, false), stalledCarrier(t, d, true)
	mustCarryK(t, d)
	expectK(t, target, "old")
	target.Nodes[0].Must("DEL", "k")
	for _, resume := range []func() (bool, error){dumped, read} {
		if done, _ := resume(); done {
			t.Error("the late copy went through")
		}
	}
	expectK(t, source, "")
	expectK(t, target, "")
}

func TestAHoldEndsTheCarriersOfEarlierMoves(t *testing.T) {
	d, _, target := twoGroups(t)
	resume := stalledCarrier(t, d, false)
	d.name = ""
	harness.Eventually(t, "the fence", func() error {
		return d.with(t.Context(), target.Name, func(c *conn) error { return fence(c, "carrier") })
	})
	if _, err := resume(); err == nil {
		t.Error("the stalled carrier went on")
	}
	expectK(t, target, "")
}

func TestTheSourceKeepsAKeyUntilTheTargetsReplicaHasIt(t *testing.T) {
	d, source, target := twoGroups(t)
	target.Nodes[1].Freeze()
	// The second attempt finds the first one's copy, which is no safer for that.
	for range 2 {
		if err := carryK(t, d); err == nil || !strings.Contains(err.Error(), "0 of its replicas") {
			t.Errorf("the carrier gave %v", err)
		}
		expectK(t, source, "old")
	}
	target.Nodes[1].Thaw()
	mustCarryK(t, d)
	expectK(t, source, "")
	expectK(t, target, "old")
}

func TestAnExMasterProvesNeitherAKeyNorItsAbsence(t *testing.T) {
	d, source, target := twoGroups(t)
	source.Nodes[1].Must("REPLICAOF", "NO", "ONE")
	for range 2 {
		if err := carryK(t, d); err == nil {
			t.Error("the carrier believed a master that has been replaced")
		}
		expectK(t, target, "")
		source.Nodes[0].Must("DEL", "k")
	}
}

func TestBulkyKeysTravelAlone(t *testing.T) {
	d, source, target := twoGroups(t)
	source.Nodes[0].Must("SETRANGE", "big", 8<<20, "x")
	source.Nodes[0].Must("SET", "small", 1)
	keys := [][]byte{[]byte("k"), []byte("absent"), []byte("small"), []byte("big")}
	c := d.carrier(source.Name)
	if loads, err := c.weigh(t.Context(), 0, keys); err != nil || len(loads) != 2 || len(loads[0].keys) != 2 {
		t.Fatalf("the loads are %v (%v)", loads, err)
	}
	harness.Eventually(t, "the keys to move", func() error {
		_, err := c.carry(t.Context(), target.Name, 0, keys)
		return err
	})
	if size, _ := target.Nodes[1].Must("STRLEN", "big").Int(); size != 8<<20+1 {
		t.Errorf("the target's replica has %d bytes", size)
	}
}

func TestShortcutsKeepEveryTypeValueAndExpiry(t *testing.T) {
	d, source, target := twoGroups(t)
	from, to := source.Nodes[0], target.Nodes[0]
	from.Must("SET", "empty", "")
	from.Must("SET", "binary", "\x00\r\n\xff")
	from.Must("SET", "brief", 7, "EX", 1000)
	from.Must("SETRANGE", "long", loadBytes, "x")
	from.Must("HSET", "hash", "field", "value")
	from.Must("EXPIRE", "hash", 2000)
	from.Must("MSET", "copied", "twice", "beside", "it")
	to.Must("SET", "copied", "twice") // as a carrier that was killed leaves it
	for _, names := range [][]string{{"k", "empty", "absent", "binary", "brief", "long", "hash"}, {"copied", "beside"}} {
		var keys [][]byte
		dumps, lives := map[string]string{}, map[string]int{}
		for _, name := range names {
			keys = append(keys, []byte(name))
			dumps[name], _ = from.Do("DUMP", name).Text()
			lives[name], _ = from.Must("TTL", name).Int()
		}
		harness.Eventually(t, "the keys to move", func() error {
			c := d.carrier(source.Name)
			defer c.close()
			c.shortcuts = shortcuts{light: true, strings: true}
			_, err := c.carry(t.Context(), target.Name, 0, keys)
			return err
		})
		for _, name := range names {
			dump, _ := to.Do("DUMP", name).Text()
			life, _ := to.Must("TTL", name).Int()
			if want := lives[name]; dump != dumps[name] || life > want+1 || life < want-max(want/2, 0) || want < 0 && life != want {
				t.Errorf("%s is %.40q for %d s, and was %.40q for %d s", name, dump, life, dumps[name], want)
			}
		}
	}
	if left, _ := from.Must("DBSIZE").Int(); left != 0 {
		t.Errorf("the source still has %d keys", left)
	}
}

// A mover that is suspended may wake in a later move, with batches from its old scan.
func TestAnExpiryFromBetweenTwoMovesIsKept(t *testing.T) {
	d, source, target := twoGroups(t)
	c := d.carrier(source.Name)
	defer c.close()
	carry := func(key string) {
		harness.Eventually(t, "the key to move", func() error {
			c.shortcuts = shortcuts{light: true, strings: true, lasting: true}
			_, err := c.carry(t.Context(), target.Name, 0, [][]byte{[]byte(key)})
			return err
		})
	}
	source.Nodes[0].Must("MSET", "first", 1, "second", 2)
	carry("first")
	carry("second")
	d.name = ""
	harness.Eventually(t, "the fence", func() error {
		return d.with(t.Context(), source.Name, func(c *conn) error { return fence(c, "carrier") })
	})
	source.Nodes[0].Must("EXPIRE", "k", 1000)
	carry("k")
	for key, expires := range map[string]bool{"first": false, "second": false, "k": true} {
		if life, _ := target.Nodes[0].Must("TTL", key).Int(); life == -2 || life > 0 != expires {
			t.Errorf("the TTL of %s is %d", key, life)
		}
	}
}

func TestAKeyThatIsTooLargeIsNamedAndStays(t *testing.T) {
	d, source, target := twoGroups(t)
	noise := make([]byte, 2*leastBulkLimit)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it cannot fail
	source.Nodes[0].Must("SET", "big", noise)
	c := d.carrier(source.Name)
	defer c.close()
	carry := func() error {
		c.shortcuts = shortcuts{light: true, strings: true}
		_, err := c.carry(t.Context(), target.Name, 0, [][]byte{[]byte("k"), []byte("big")})
		return err
	}
	for _, setting := range []string{"proto-max-bulk-len", "client-query-buffer-limit"} {
		target.Nodes[0].Must("CONFIG", "SET", setting, leastBulkLimit)
		harness.Eventually(t, "the carrier to give up", func() error {
			if err := carry(); !hopeless(err) || !strings.Contains(err.Error(), `"big" is too large`) || !strings.Contains(err.Error(), setting) {
				return fmt.Errorf("it gave %v", err) //nolint:errorlint // it may be nil
			}
			return nil
		})
		expectK(t, source, "old")
		target.Nodes[0].Must("CONFIG", "SET", setting, "512mb")
	}
	harness.Eventually(t, "the keys to move", carry)
	if got, _ := target.Nodes[0].Must("GET", "big").Text(); got != string(noise) {
		t.Errorf("the target has %d other bytes", len(got))
	}
}
