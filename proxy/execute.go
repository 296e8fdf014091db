package proxy

import (
	"fmt"
	"strings"
)

// execute gives a request to the router, unless the client's state or the command calls for something else.
func (c *client) execute(r *request, words [][]byte) {
	cmd := r.cmd
	switch {
	case cmd.name == "post" || cmd.name == "host:":
		c.drop("it speaks HTTP, so a web page may be trying to send commands")
	case c.locked() && cmd.name != "auth" && cmd.name != "hello" && cmd.name != "quit" && cmd.name != "reset":
		r.fail("NOAUTH Authentication required.")
	case cmd.name == "exec" && len(words) > 1:
		c.tx = nil
		c.endWatch()
		r.fail(abortedPrefix + "wrong number of arguments for 'exec' command")
	case !cmd.accepts(len(words)):
		c.reject(r, fmt.Sprintf("ERR wrong number of arguments for '%s' command", cmd.name))
	case cmd.subs != nil && len(words) > 1 && (cmd.local != nil || c.tx != nil):
		c.reject(r, fmt.Sprintf("ERR unknown subcommand '%.128s'. Try %s HELP.", words[1], strings.ToUpper(cmd.name)))
	case c.subscriptions.count > 0 && !r.resp3() && !allowedWhileSubscribed(cmd.name):
		r.fail(fmt.Sprintf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET "+
			"are allowed in this context", cmd.name))
	case c.tx != nil && !endsQueuing(cmd.name):
		c.queue(r, words)
	case cmd.local != nil:
		cmd.local(c, r)
	default:
		c.forward(r)
	}
}

func allowedWhileSubscribed(name string) bool {
	return strings.HasSuffix(name, "subscribe") || name == "ping" || name == "quit" || name == "reset"
}

func (c *client) forward(r *request) {
	p, cmd := c.pool, r.cmd
	r.blocks = cmd.blocking && cmd.blocks(r.words())
	r.private = r.blocks || c.needsOwnLink(r)
	r.balanced = cmd.balanced && !r.private && c.watch.link == nil
	if cmd == p.commands.unknown {
		r.private, p.metUnknown = true, true
	}
	if r.blocks {
		c.block(r)
	} else {
		p.route(r)
	}
}

func (c *client) needsOwnLink(r *request) bool {
	return c.tied != nil || c.waits && r.write || len(r.raw) > bigRequestBytes
}

// localHandler returns nil for a command that is simply routed.
func localHandler(name string) func(*client, *request) {
	switch name {
	case "auth":
		return (*client).auth
	case "hello":
		return (*client).hello
	case "select":
		return (*client).selectDB
	case "reset":
		return (*client).reset
	case "quit":
		return (*client).quit
	case "ping", "echo":
		return (*client).sendAnywhere
	case "info":
		return (*client).info
	case "client":
		return (*client).clientCommand
	case "monitor":
		return (*client).tie
	case "script":
		return (*client).script
	case "multi":
		return (*client).multi
	case "exec":
		return (*client).exec
	case "discard":
		return (*client).discard
	case "watch":
		return (*client).watchKeys
	case "unwatch":
		return (*client).unwatch
	case "wait", "waitaof":
		return (*client).wait
	case "subscribe", "psubscribe", "ssubscribe", "unsubscribe", "punsubscribe", "sunsubscribe":
		return (*client).subscribe
	case "publish", "spublish", "pubsub":
		return (*client).publish
	case "sync", "psync", "replconf", "replicaof", "slaveof", "failover", "shutdown":
		return (*client).unsupported
	}
	return nil
}

func (c *client) sendAnywhere(r *request) {
	r.private = c.needsOwnLink(r) || c.subscriptions.count > 0
	r.send(c.pool.anyBackend())
}

func (c *client) script(r *request) {
	if debugsScripts(r) {
		c.unsupported(r)
	} else {
		c.forward(r)
	}
}

func debugsScripts(r *request) bool {
	return strings.HasPrefix(r.cmd.name, "script") && is(r.words()[1], "debug")
}

func (c *client) unsupported(r *request) {
	words := r.words()
	name := strings.ToUpper(string(words[0]))
	if name == "CLIENT" || name == "SCRIPT" {
		name = fmt.Sprintf("%s %.64s", name, strings.ToUpper(string(words[1])))
	}
	c.reject(r, fmt.Sprintf("ERR %s does not work through the proxy; connect to the server itself", name))
}

func (c *client) quit(r *request) {
	r.answer(okReply)
	c.leave()
}
