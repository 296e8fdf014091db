package main

import (
	"fmt"
	"os"
	"testing"
)

func TestCheckRefusesListenersThatClash(t *testing.T) {
	t.Chdir(t.TempDir())
	pools := func(a, b string) string {
		const pool = "%s:\n  listen: '%s'\n  redis: true\n  servers: [127.0.0.1:1:1]\n"
		return fmt.Sprintf(pool+pool, "a", a, "b", b)
	}
	for text, clash := range map[string]string{
		"port 7\nbind 0.0.0.0 127.0.0.1":                  "port with bind 0.0.0.0 (0.0.0.0:7) and port with bind 127.0.0.1 (127.0.0.1:7)",
		"port 7\nbind ::1 0::1":                           "bind 0::1",
		"port 7\npicket-http 127.0.0.1:7":                 "picket-http",
		"port 7\npicket-http [::1]:7":                     "bind -::*",
		"port 7\nbind ::1\npicket-http :7":                "picket-http",
		"port 7\nbind 127.0.0.1\npicket-http :8":          "",
		"port 7\nbind 0.0.0.0 ::1 -192.0.2.1":             "",
		"port 7\nbind ::*\npicket-http 127.0.0.1:7":       "",
		pools("0.0.0.0:7", "127.0.0.1:7"):                 `pool "a" (0.0.0.0:7) and pool "b" (127.0.0.1:7)`,
		pools("localhost:7", "127.0.0.1:7"):               `pool "b"`,
		pools("127.0.0.1:7", "127.0.0.2:7"):               "",
		pools("0.0.0.0:7", "127.0.0.1:8"):                 "",
		pools("/run/picket/a.sock", "/run/picket/b.sock"): "",
	} {
		must(t, os.WriteFile("c", []byte(text), 0o600))
		if clash == "" {
			expectRun(t, "check c", "", 0, "valid")
		} else {
			expectRun(t, "check c", "", 1, clash, "would listen on the same address")
		}
	}
}
