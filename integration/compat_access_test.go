package integration

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// pastEveryTimer is longer than a down-after of 2 s, and than the wait before a monitor fences.
const pastEveryTimer = 3 * time.Second

// expectUndisturbed checks that the first node has never been a replica, nor is during the period, and that no failover was begun.
func expectUndisturbed(t *testing.T, c *harness.Cluster, period time.Duration) {
	t.Helper()
	master := c.Nodes[0]
	harness.Consistently(t, period, "the master to stay one", master.IsMaster)
	if strings.Contains(master.Log(), "REPLICAOF") {
		t.Fatalf("%s was parked or repointed", master)
	}
	expectNoOperation(t, c)
}

func TestNodePasswordIsRotatedOneProcessAtATime(t *testing.T) {
	t.Parallel()
	const next = `the "next" one`
	c := harness.New(t, harness.Options{Auth: harness.RequirePass, DownAfter: 2 * time.Second})
	for _, n := range c.Nodes {
		n.Must("CONFIG", "SET", "masterauth", next)
		n.Must("CONFIG", "SET", "requirepass", next)
		n.Password = next
		n.Must("CONFIG", "REWRITE")
		reconnectAll(c)
	}
	// Only the first monitor has the new password for now, and the majority is locked out.
	for i, m := range c.Monitors {
		m.Must("SENTINEL", "SET", c.Name, "auth-pass", next)
		if i == 0 {
			expectUndisturbed(t, c, pastEveryTimer)
		}
	}
	c.WaitReady()
	expectUndisturbed(t, c, 0)
	failOverAndBack(t, c)
}

func TestMonitorPasswordIsRotatedOneRestartAtATime(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{MonitorPassword: "first-secret", DownAfter: 2 * time.Second})
	for i, m := range c.Monitors {
		m.Stop()
		text, err := os.ReadFile(m.ConfigPath)
		harness.Check(t, err)
		harness.Check(t, os.WriteFile(m.ConfigPath, []byte(strings.ReplaceAll(string(text), "first-secret", "second-secret")), 0o600))
		m.Password = "second-secret"
		m.Start()
		expectReply(t, m, "-WRONGPASS", "AUTH first-secret")
		if i < len(c.Monitors)-1 {
			// One monitor and the other two now refuse each other.
			expectUndisturbed(t, c, pastEveryTimer)
		}
	}
	c.WaitReady()
	expectUndisturbed(t, c, 0)
	failOverAndBack(t, c)
}

func TestUsersFromAnACLFileAndTheirRotation(t *testing.T) {
	t.Parallel()
	const users = "user default off\n" +
		"user admin on >admin-secret allchannels +@all\n" +
		"user app on >app-secret &+switch-master +subscribe +sentinel|get-master-addr-by-name\n" +
		"user peer on >first-secret allchannels +auth +client +ping +publish +sentinel\n"
	c := harness.Prepare(t, harness.Options{MonitorConfig: harness.Lines{harness.All: {
		"sentinel sentinel-user peer", "sentinel sentinel-pass first-secret",
	}}})
	for _, m := range c.Monitors {
		path := filepath.Join(m.DataDir, "users.acl")
		harness.Check(t, os.WriteFile(path, []byte(users), 0o600))
		m.AppendConfig("aclfile " + strconv.Quote(path))
		m.User, m.Password = "admin", "admin-secret"
	}
	harness.Start(c.Monitors...)
	c.WaitReady()

	const lookUp, asApp = "SENTINEL GET-MASTER-ADDR-BY-NAME mymaster", "AUTH app app-secret"
	m := c.Monitors[0]
	expectReply(t, m, "-NOAUTH", lookUp)
	expectReply(t, m, "*[$127.0.0.1", asApp, lookUp)
	expectReply(t, m, "*[$subscribe", asApp, "SUBSCRIBE +switch-master")
	for _, denied := range []string{"SUBSCRIBE +sdown", "SENTINEL FAILOVER mymaster", "PICKET PEER", "PICKET RECOVER"} {
		expectReply(t, m, "-NOPERM", asApp, denied)
	}

	for _, step := range [][]any{
		{"ACL", "SETUSER", "peer", ">second-secret"},
		{"SENTINEL", "CONFIG", "SET", "sentinel-pass", "second-secret"},
		{"ACL", "SETUSER", "peer", "<first-secret"},
		{"ACL", "SAVE"},
	} {
		for _, m := range c.Monitors {
			m.Must(step...)
			m.Must("CLIENT", "KILL", "USER", "peer")
		}
		c.WaitReady()
	}
	m.Restart()
	expectReply(t, m, "-WRONGPASS", "AUTH peer first-secret")
	c.WaitReady()
	expectUndisturbed(t, c, 0)
	failOverAndBack(t, c)
}

func TestFailoverWithRenamedCommands(t *testing.T) {
	t.Parallel()
	nodes, monitors := []string{`rename-command REPLICAOF ""`}, []string{`rename-command SHUTDOWN ""`, "rename-command ACL rights"}
	for _, command := range []string{"SLAVEOF", "CONFIG", "CLIENT", "SUBSCRIBE"} {
		nodes = append(nodes, "rename-command "+command+" hidden-"+command)
		monitors = append(monitors, "sentinel rename-command mymaster "+command+" hidden-"+command)
	}
	c := harness.New(t, harness.Options{
		Auth: harness.NoAuth, NodeConfig: harness.Lines{harness.All: nodes}, MonitorConfig: harness.Lines{harness.All: monitors},
	})
	expectReply(t, c.Monitors[0], "-ERR unknown command", "SHUTDOWN")
	expectReply(t, c.Monitors[0], "$default", "rights WHOAMI")
	failOverAndBack(t, c)
	c.Master().WaitLog("CONFIG REWRITE executed with success")
}

func TestSecretsStayOutOfLogsEventsAndReadableFiles(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{MonitorConfig: harness.Lines{harness.All: {"loglevel debug"}}})
	var subscribers []*harness.Events
	for _, m := range c.Monitors {
		harness.Check(t, os.Chmod(m.ConfigPath, 0o644))
		m.Start()
		subscribers = append(subscribers, m.Subscribe())
	}
	c.WaitReady()
	for _, n := range c.Nodes {
		n.Must("ACL", "SETUSER", "watcher", "on", ">node-hush", "allchannels", "+@all")
	}
	for _, m := range c.Monitors {
		m.Must("SENTINEL", "SET", c.Name, "auth-user", "watcher", "auth-pass", "mistyped-hush")
		m.WaitProblem("blind")
		m.Must("SENTINEL", "SET", c.Name, "auth-pass", "node-hush")
		m.Must("ACL", "SETUSER", "peer", "on", ">peer-hush", "allchannels", "+@all")
		m.Must("SENTINEL", "CONFIG", "SET", "sentinel-user", "peer", "sentinel-pass", "peer-hush")
		expectReply(t, m, "-WRONGPASS", "AUTH peer guessed-hush")
	}
	c.WaitReady()
	old := c.Master()
	old.Kill()
	c.WaitFailover(old)

	for i, m := range c.Monitors {
		exposed := worldReadable(t, filepath.Dir(m.ConfigPath))
		exposed["the log"], exposed["the events"] = m.Log(), fmt.Sprint(subscribers[i].Matching(""))
		for _, command := range []string{"PICKET STATUS", "INFO", "SENTINEL MASTERS", "ACL LOG", "CLIENT LIST"} {
			exposed[command] = ask(t, m, command)
		}
		for place, text := range exposed {
			if strings.Contains(text, "hush") || strings.Contains(text, fmt.Sprintf("%x", sha256.Sum256([]byte("peer-hush")))) {
				t.Errorf("%s has a secret in %s:\n%s", m, place, text)
			}
		}
	}
	m := c.Monitors[0]
	m.Restart()
	expectReply(t, m, "+OK", "AUTH peer peer-hush")
	c.WaitReady()
}

// worldReadable returns the contents of the files whose own mode lets anyone read them, by path.
func worldReadable(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	harness.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() && info.Mode()&0o004 != 0 {
			var text []byte
			text, err = os.ReadFile(path)
			files[path] = string(text)
		}
		if os.IsNotExist(err) {
			return nil // the temporary file of a save
		}
		return err
	}))
	return files
}
