package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

const minimal = "cache:\n  listen: 127.0.0.1:22121\n  redis: true\n  servers: [127.0.0.1:6379:1 a]\n"

const twemproxyFile = `beta:
  listen: /tmp/beta.sock 0660
  hash: murmur
  hash_tag: "{}"
  distribution: modula
  auto_eject_hosts: true
  timeout: 400
  backlog: 1024
  preconnect: true
  tcpkeepalive: true
  client_connections: 0
  server_connections: 2
  server_retry_timeout: 2000
  server_failure_limit: 3
  redis: true
  redis_auth: 007
  redis_db: 2
  servers:
   - 127.0.0.1:6380:1 server1
   - ::1:6381:2
   - /tmp/redis.sock:3`

func TestTwemproxysFileLoadsHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{twemproxyFile, "\ufeff" + strings.ReplaceAll(twemproxyFile, "\n", "\r\n") + "\r\n"} {
		pools, err := parse([]byte(text), "")
		if err != nil {
			t.Fatal(err)
		}
		p := pools[0]
		got := []any{p.Name, p.Listen, p.Servers, p.Placement.Names(), p.Timeout, p.RedisAuth, p.Hold, p.ClientConnections}
		want := []any{
			"beta", Listen{"unix", "/tmp/beta.sock", 0o660, 1024},
			[]Server{{"127.0.0.1", 6380, 1, "server1"}, {"::1", 6381, 2, ""}, {"/tmp/redis.sock", 0, 3, ""}},
			[]string{"server1", "::1:6381", "/tmp/redis.sock:"}, 400 * time.Millisecond, "007", time.Duration(0), defaultClients,
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	const supervised = minimal + "  sentinels: [127.0.0.1:26379]\n"
	for text, want := range map[string]string{
		"":                                 "defines no pool",
		"- a\n":                            "expected keys",
		minimal + "---\n" + minimal:        "more than one YAML document",
		minimal + "other" + minimal[5:]:    `pool "cache" has the same name or listen`,
		minimal + "  confirms: 1\n":        "line 5: cache.confirms: unknown key; did you mean confirm?",
		minimal + "  redis: true\n":        "set twice",
		minimal + "  redis_auth:\n":        "has no value",
		minimal + "  confirm: -1\n":        "not a whole number",
		minimal + "  hold: soon\n":         "not a time",
		minimal + "  max_request: 9999gb":  "not a size",
		minimal + "  hash_tag: {}\n":       "needs quotes",
		minimal + "  hash: sha1\n":         `hash "sha1" is not one of`,
		minimal + "  reads: random\n":      "need sentinels",
		minimal + "  tls: {}\n":            "cert and key are missing",
		minimal + "  server_tls: {ca: x}":  "cache.server_tls.ca: open x",
		supervised + "  reads: nearest\n":  "not master, random",
		supervised + "  max-lag: 1\n":      "at least 300ms",
		supervised + "  weights: {a: 1}\n": `"a" is not host:port, or master`,

		supervised + "  auto_eject_hosts: true\n":                "does not go with sentinels",
		supervised + "  classes: [{name: a, commands: [get]}]\n": "needs either nodes or reads: master",
		strings.Replace(supervised, ":1 a", ":1", 1):             "needs its group's name",
		strings.Replace(minimal, ":1 a", "", 1):                  "is not host:port:weight",
		strings.Replace(minimal, "  redis: true\n", "", 1):       "memcached",
		strings.Repeat("#", maxFileBytes+1):                      "over 4 MiB",
	} {
		if _, err := parse([]byte(text), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.300q gave %v, want %q", text, err, want)
		}
	}
}

func TestAPoolCanMergeAnother(t *testing.T) {
	pools, err := parse([]byte(strings.Replace(minimal, ":", ": &base", 1)+"other:\n  <<: *base\n  listen: 127.0.0.1:1\n"), "")
	if err != nil || pools[1].Listen.Address != "127.0.0.1:1" || len(pools[1].Servers) != 1 {
		t.Errorf("got %v, %v", pools, err)
	}
}
