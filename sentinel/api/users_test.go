package api

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
)

func TestNothingRunsBeforeLogin(t *testing.T) {
	server := start(t, Options{Users: usersWith(t, "pw")})
	c := server.dial()
	for _, cmd := range server.commands.all {
		name := strings.Split(cmd.acl.Name, "|")
		if cmd.run != nil && !cmd.is(beforeLogin) {
			c.send(strings.Join(name, " ") + strings.Repeat(" x", max(cmd.arity, -cmd.arity)-len(name)))
			c.expect("-NOAUTH Authentication required.")
		}
	}
	c.converse(`
		nosuch => -ERR unknown command 'nosuch'
		hello 3 => -NOAUTH HELLO must be called…
		auth wrong => -WRONGPASS …
		hello 3 auth default wrong => -WRONGPASS …
		hello 3 auth default pw setname app => %[…
		client getname => app
		acl log 1 => *[%[count :1 reason auth context toplevel object hello username default age-seconds ,…`)
}

func TestRequestsAreSmallUntilLogin(t *testing.T) {
	server := start(t, Options{Users: usersWith(t, "pw")})
	server.dial().converse("*11 => -ERR Protocol error: unauthenticated multibulk length => closed")
	c := server.dial()
	c.send("*1\r\n$16385")
	c.expect("-ERR Protocol error: unauthenticated bulk length", "closed")

	c, long := server.dial(), strings.Repeat("x", 20000)
	c.send("auth pw\r\n*2\r\n$4\r\nping\r\n$20000\r\n" + long)
	c.expect("+OK", long)
}

func TestRulesWrittenForSentinelCoverPicketsCommands(t *testing.T) {
	server := start(t, Options{Users: usersWith(t, "",
		"peer on nopass +sentinel|is-master-down-by-addr",
		"reader on nopass +sentinel|masters +subscribe &+switch-master",
		"other on nopass +@all -sentinel")})
	server.dial().converse(`
		auth reader x => +OK
		sentinel primaries => *[…
		picket status => {…
		picket peer => -NOPERM User reader has no permissions to run the 'picket|peer' command
		picket forget x => -NOPERM …
		subscribe +switch-master +sdown => -NOPERM No permissions to access a channel
		auth other x => +OK
		picket recover confirm => -NOPERM …
		acl dryrun reader subscribe +sdown => User reader has no permissions to access the '+sdown' channel
		acl log 1 => *[*[count :1 reason command context toplevel object picket|recover username other …
		auth peer x => +OK
		picket status => -NOPERM …
		picket peer => +OK`)
}

func TestLosingARightCutsTheConnectionsThatUseIt(t *testing.T) {
	for _, change := range []string{"acl deluser u => :1", "acl setuser u resetchannels -sentinel => +OK", "client kill user u => :2"} {
		server := start(t, Options{Users: usersWith(t, "", "u on nopass +@all &*")})
		peer := server.dial().converse("auth u x => +OK\npicket peer => +OK")
		subscriber := server.dial().converse("auth u x => +OK\npsubscribe * => …")
		admin := server.dial().converse("acl setuser u >new -ping => +OK")
		peer.converse("+echo => +echo")
		subscriber.converse("subscribe a => …")

		admin.converse(change)
		peer.expect("closed")
		subscriber.expect("closed")
	}
}

func TestChangedUsersAreReportedForSaving(t *testing.T) {
	var changes atomic.Int64
	start(t, Options{UsersChanged: func() error {
		if changes.Add(1) == 3 {
			return errors.New("disk full")
		}
		return nil
	}}).dial().converse(`
		acl setuser u on +ping (&a +subscribe) => +OK
		acl setuser u +get => -ERR Error in ACL SETUSER modifier '+get': Unknown command or category name in ACL
		acl getuser u => *[flags *[on sanitize-payload] passwords *[] commands -@all +ping keys  channels  selectors *[*[commands -@all +subscribe keys  channels &a]]]
		acl deluser nobody => :0
		acl deluser u => :1
		acl list => *[user default on nopass sanitize-payload ~* &* +@all]
		acl save => -ERR This Redis instance is not configured to use an ACL file…
		acl setuser v => -ERR disk full`)
}
