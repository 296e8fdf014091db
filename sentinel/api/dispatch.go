package api

import (
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/sentinel/acl"
)

// maxEchoedBytes bounds how much of an unknown request comes back in its error.
const maxEchoedBytes = 128

// execute answers one request. A panic costs only this connection.
func (c *client) execute(words []string) {
	start := -1
	defer func() {
		if cause := recover(); cause != nil {
			c.server.logPanic(cause)
			if start >= 0 {
				c.out.Truncate(start)
			}
			c.fail(errInternal)
			c.closing = true
		}
	}()
	silent := c.replies.next()
	cmd, args, err := c.authorize(words)
	if err == nil && !cmd.is(handshake) && c.server.pause.current.Load() != nil {
		// The user's rights may change while it waits.
		if err = c.sitOutPause(); err == nil {
			cmd, args, err = c.authorize(words)
		}
	}
	start = c.out.Len()
	if err == nil {
		if !cmd.is(quick) {
			c.prepareToWait()
		}
		c.commandsRun++
		err = cmd.run(c, args)
	}
	if err != nil {
		c.fail(err)
	}
	if silent && (err != nil || !cmd.is(neverSilent)) {
		c.out.Truncate(start)
	}
}

func (s *Server) logPanic(cause any) {
	s.log.Error("Closing a connection after a panic", zap.Any("cause", cause), zap.Stack("stack"))
}

// authorize finds the command, and makes Redis's checks in Redis's order.
func (c *client) authorize(words []string) (*command, []string, error) {
	cmd, args, err := c.recent.find(c.server.commands, words)
	if c.onProbation && (err != nil || !cmd.is(handshake)) {
		c.turnAway(errMaxClients)
		return nil, nil, errHangUp
	}
	if err != nil {
		if strings.EqualFold(words[0], "post") || strings.EqualFold(words[0], "host:") {
			c.server.warnOfHTTP(c)
			return nil, nil, errHangUp
		}
		return nil, nil, err
	}
	if c.lastCommand.Load() != cmd {
		c.lastCommand.Store(cmd)
	}
	if !cmd.accepts(len(words)) {
		return nil, nil, arityError(cmd.acl.Name)
	}
	if !cmd.is(beforeLogin) {
		if c.needsLogin() {
			return nil, nil, errNoAuth
		}
		user := c.user.Load()
		if denial := user.Check(&cmd.acl, args); denial.Denied() {
			return nil, nil, c.deny(user, denial)
		}
	}
	if c.onlyListens() && !cmd.is(whileSubscribed) {
		return nil, nil, refusal("ERR Can't execute '" + cmd.acl.Name +
			"': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
	}
	return cmd, args, nil
}

// onlyListens reports a subscriber in RESP2, which could not tell a reply from an event.
func (c *client) onlyListens() bool { return !c.out.RESP3 && c.subscriptions.count() > 0 }

func (c *client) deny(user *acl.User, denial acl.Denial) error {
	c.server.users.Log().Add(denial, user.Name(), c.describe(), time.Now())
	if denial.Reason == acl.ReasonChannel {
		return refusal("NOPERM No permissions to access a channel")
	}
	return refusal("NOPERM " + explainDenial(user, denial))
}

func explainDenial(user *acl.User, denial acl.Denial) string {
	if denial.Reason == acl.ReasonChannel {
		return fmt.Sprintf("User %s has no permissions to access the '%s' channel", user.Name(), denial.Object)
	}
	return fmt.Sprintf("User %s has no permissions to run the '%s' command", user.Name(), denial.Object)
}

// warnOfHTTP reports a request that a web page may have made a browser send, with commands as its body.
func (s *Server) warnOfHTTP(c *client) {
	now, last := time.Now().Unix(), s.warnedOfHTTP.Load()
	if now-last >= 60 && s.warnedOfHTTP.CompareAndSwap(last, now) {
		s.log.Warn("Closing a connection that speaks HTTP: possibly a cross-protocol attack",
			zap.Stringer("client", c.conn.RemoteAddr()))
	}
}

func unknownCommand(words []string) error {
	text := "ERR unknown command '" + clip(words[0], maxEchoedBytes) + "'"
	var echo string
	for _, word := range words[1:] {
		if len(echo) >= maxEchoedBytes {
			break
		}
		echo += "'" + clip(word, maxEchoedBytes-len(echo)) + "' "
	}
	if echo != "" {
		text += ", with args beginning with: " + echo
	}
	return refusal(text)
}

func clip(text string, length int) string { return text[:min(len(text), length)] }

// recentCommand spares a client that repeats a subcommand the search for it.
type recentCommand struct {
	name, subcommand string
	cmd              *command
}

func (r *recentCommand) find(commands *commandSet, words []string) (*command, []string, error) {
	if r.cmd != nil && len(words) > 1 && words[0] == r.name && words[1] == r.subcommand {
		return r.cmd, words[2:], nil
	}
	cmd, args, err := commands.find(words)
	if err == nil && len(args) == len(words)-2 {
		*r = recentCommand{name: words[0], subcommand: words[1], cmd: cmd}
	}
	return cmd, args, err
}

// wordCache turns requests into strings. A word that repeats the previous request's costs no allocation.
type wordCache []string

func (w *wordCache) strings(request [][]byte) []string {
	if len(request) > cap(*w) {
		*w = make([]string, len(request))
	}
	*w = (*w)[:len(request)]
	for i, word := range request {
		if (*w)[i] != string(word) {
			(*w)[i] = string(word)
		}
	}
	return *w
}

// trim forgets a large request, which an idle connection should not keep alive.
func (w *wordCache) trim() {
	const keptWords, keptBytes = 16, 1024
	size := 0
	for _, word := range (*w)[:cap(*w)] {
		size += len(word)
	}
	if cap(*w) > keptWords || size > keptBytes {
		*w = nil
	}
}
