package shard_test

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/proxy/shard"
)

func Example() {
	spec := shard.Spec{HashTag: "{}", Servers: []shard.Server{{Name: "east", Weight: 1}, {Name: "west", Weight: 1}}}
	placement, err := shard.New(spec)
	if err != nil {
		panic(err)
	}
	fmt.Println(placement.Owner([]byte("{ada}:cart")) == placement.Owner([]byte("{ada}:name")))
	// Output: true
}

func servers(weights ...int) (list []shard.Server) {
	for i, weight := range weights {
		list = append(list, shard.Server{Name: fmt.Sprint("group", i), Weight: weight})
	}
	return list
}

func must(t testing.TB, spec shard.Spec) shard.Placement {
	t.Helper()
	placement, err := shard.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return placement
}

const sample = 20000

func key(i int) []byte { return fmt.Appendf(nil, "user:%d:name", i) }

func TestAFourthServerTakesAQuarterAndNothingElseMoves(t *testing.T) {
	for _, distribution := range []string{shard.Ketama, shard.Slots} {
		three, four := shard.Spec{Distribution: distribution, Servers: servers(1, 1, 1)}, shard.Spec{Distribution: distribution, Servers: servers(1, 1, 1, 1)}
		before, after := must(t, three), must(t, four)
		if gainers := shard.Gainers(three, four); !slices.Equal(gainers, []string{"group3"}) {
			t.Errorf("%s: the gainers are %v", distribution, gainers)
		}
		moved := 0.0
		for i := range sample {
			if owner := after.Owner(key(i)); owner == 3 {
				moved++
			} else if owner != before.Owner(key(i)) {
				t.Fatalf("%s: %s moved between two old servers", distribution, key(i))
			}
		}
		if math.Abs(moved/sample-0.25) > 0.04 {
			t.Errorf("%s: %.3f of the keys moved", distribution, moved/sample)
		}
	}
}

func TestSharesFollowWeightsExceptAtRandom(t *testing.T) {
	weighted, even := []float64{0.1, 0.2, 0.7}, []float64{1. / 3, 1. / 3, 1. / 3}
	for distribution, want := range map[string][]float64{shard.Ketama: weighted, shard.Modula: weighted, shard.Slots: weighted, shard.Random: even} {
		placement := must(t, shard.Spec{Distribution: distribution, Hash: "murmur", Servers: servers(1, 2, 7)})
		shares := make([]float64, 3)
		for i := range sample {
			shares[placement.Owner(key(i))] += 1. / sample
		}
		if !slices.EqualFunc(shares, want, func(a, b float64) bool { return math.Abs(a-b) < 0.05 }) {
			t.Errorf("%s: shares are %.3f, want %.3f", distribution, shares, want)
		}
	}
}

// Data is stored by these owners, so they must never change.
func TestSlotsKeepTheirOwners(t *testing.T) {
	placement := must(t, shard.Spec{Distribution: shard.Slots, Servers: servers(1, 2, 1, 3)})
	var owners string
	for i := range 48 {
		owners += fmt.Sprint(placement.Owner(key(i)))
	}
	if want := "323103013333333133131001311333031321133213331133"; owners != want {
		t.Errorf("owners are %s, want %s", owners, want)
	}
}

func TestTheOrderOfServersDoesNotMatter(t *testing.T) {
	for _, distribution := range []string{shard.Ketama, shard.Modula, shard.Slots} {
		spec := shard.Spec{Distribution: distribution, Servers: servers(3, 1, 2)}
		reversed := shard.Spec{Distribution: distribution, Hash: shard.DefaultHash, Servers: servers(3, 1, 2)}
		slices.Reverse(reversed.Servers)
		a, b := must(t, spec), must(t, reversed)
		for i := range 500 {
			if a.Owner(key(i)) != 2-b.Owner(key(i)) || !spec.Equal(reversed) {
				t.Fatalf("%s depends on the order", distribution)
			}
		}
	}
}

func TestARangeStartsAtItsBound(t *testing.T) {
	spec := shard.Spec{Distribution: shard.Range, HashTag: "{}", Bounds: []string{"g", "n"}, Servers: servers(1, 1, 1)}
	placement := must(t, spec)
	for key, want := range map[string]int{"": 0, "fzz": 0, "g": 1, "mz": 1, "n": 2, "é": 2, "z{a}": 0} {
		if got := placement.Owner([]byte(key)); got != want {
			t.Errorf("%q is on %d, want %d", key, got, want)
		}
	}
}

func TestAServerThatIsNotLiveOwnsNothing(t *testing.T) {
	for _, spec := range []shard.Spec{{}, {Distribution: shard.Modula}, {Distribution: shard.Random},
		{Distribution: shard.Slots}, {Distribution: shard.Range, Bounds: []string{"user:3", "user:6"}}} {
		spec.Servers = servers(1, 1, 1)
		placement, err := shard.NewAmong(spec, func(i int) bool { return i != 0 })
		if err != nil {
			t.Fatal(err)
		}
		var counts [3]int
		for i := range 1000 {
			counts[placement.Owner(key(i))]++
		}
		if counts[0] > 0 || counts[1] == 0 || counts[2] == 0 {
			t.Errorf("%v: the servers own %v", spec, counts)
		}
	}
}

func TestUnsignedCharsGiveThePublishedFNV(t *testing.T) {
	placement := must(t, shard.Spec{Distribution: shard.Modula, UnsignedChars: true, Servers: servers(1, 1, 1, 1, 1, 1, 1)})
	for i := range 100 {
		key, h := fmt.Appendf(nil, "clé%d", i), fnv.New64a()
		h.Write(key)
		if got, want := placement.Owner(key), int(uint32(h.Sum64())%7); got != want {
			t.Errorf("%s is on %d, want %d", key, got, want)
		}
	}
}

func TestMemcachedsPortIsLeftOutOfAName(t *testing.T) {
	if got := shard.DefaultName("cache1", 11211); got != "cache1" {
		t.Errorf("the name is %q", got)
	}
}

func TestABadSpecIsRefusedByName(t *testing.T) {
	two := servers(1, 1)
	for want, spec := range map[string]shard.Spec{
		"there are 0 servers":     {},
		"has weight 0":            {Servers: servers(1, 0)},
		"add up to more":          {Servers: servers(math.MaxInt32, 1)},
		"two servers are named":   {Servers: append(servers(1), servers(1)...)},
		`distribution "ring"`:     {Distribution: "ring", Servers: two},
		`hash "sha1"`:             {Hash: "sha1", Servers: two},
		"not two characters":      {HashTag: "{", Servers: two},
		"slots always uses":       {Distribution: shard.Slots, HashTag: "$$", Servers: two},
		"2 servers and 0 bounds":  {Distribution: shard.Range, Servers: two},
		`"a" does not come after`: {Distribution: shard.Range, Bounds: []string{"b", "a"}, Servers: servers(1, 1, 1)},
		"bounds go with":          {Bounds: []string{"b"}, Servers: two},
	} {
		if _, err := shard.New(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func BenchmarkOwner(b *testing.B) {
	for _, distribution := range []string{shard.Ketama, shard.Modula, shard.Slots} {
		placement, key := must(b, shard.Spec{Distribution: distribution, Servers: servers(1, 1, 1, 1)}), key(123456)
		b.Run(distribution, func(b *testing.B) {
			for b.Loop() {
				placement.Owner(key)
			}
		})
	}
}

func TestGainersIncludeEveryServerThatGainsAKey(t *testing.T) {
	specs := []shard.Spec{{HashTag: "::", Servers: servers(1, 1, 1)}}
	for _, distribution := range []string{shard.Ketama, shard.Modula, shard.Slots} {
		for _, list := range [][]shard.Server{servers(1), servers(1, 1, 1), servers(1, 1, 1, 1)[1:], servers(1, 3, 1, 1)} {
			specs = append(specs, shard.Spec{Distribution: distribution, Servers: list})
		}
	}
	for _, from := range specs {
		before := must(t, from)
		for _, to := range specs {
			after, gainers := must(t, to), shard.Gainers(from, to)
			for i := range 300 {
				if name := to.Servers[after.Owner(key(i))].Name; name != from.Servers[before.Owner(key(i))].Name && !slices.Contains(gainers, name) {
					t.Fatalf("from %v to %v, %s gains %s, but the gainers are %v", from, to, name, key(i), gainers)
				}
			}
		}
	}
}
