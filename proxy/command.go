package proxy

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

// maxNameBytes bounds the name of a command or a subcommand.
const maxNameBytes = 64

// command is what the proxy knows of one command, mostly from the server's COMMAND.
type command struct {
	// name is in lower case, such as "get" or "script|load".
	name string
	// id indexes a node's tallies.
	id    int
	arity int
	// write: it may change data. read: it changes nothing, so it may be sent twice.
	write, read bool
	// script: it runs code, which may fail after it has written.
	script bool
	// balanced: a replica may serve it.
	balanced bool
	blocking bool
	// noMulti: it spoils a transaction.
	noMulti bool
	specs   []keySpec
	subs    map[string]*command
	// local is set if the proxy handles it, and not the router.
	local func(*client, *request)
}

// commands is a pool's table.
type commands struct {
	byName map[string]*command
	// unknown stands for what the server did not list. It is taken for a write that may block.
	unknown *command
	// last is the command that was last found, under the spelling lastName. Pipelines repeat themselves.
	last     *command
	lastName []byte
}

var (
	scripts = []string{"eval", "evalsha", "eval_ro", "evalsha_ro", "fcall", "fcall_ro"}
	// blockingIn6 have no flag to say so in Redis 6.2.
	blockingIn6 = []string{"blpop", "brpop", "brpoplpush", "blmove", "bzpopmin", "bzpopmax", "xread", "xreadgroup"}
	// repeatable lack the flag readonly, as they touch no key.
	repeatable = []string{
		"ping", "echo", "time", "info", "role", "lastsave", "command", "pubsub", "auth", "hello", "select", "watch",
		"unwatch", "multi", "subscribe", "psubscribe", "ssubscribe", "unsubscribe", "punsubscribe", "sunsubscribe",
	}
	// masterOnly take cursors, which hold on one node alone, or concern the master's own memory.
	masterOnly = []string{"hscan", "sscan", "zscan", "touch", "object", "memory"}
)

// parseCommands reads the reply to COMMAND.
func parseCommands(reply []byte) (*commands, error) {
	table := &commands{byName: map[string]*command{}, unknown: &command{name: "unknown", arity: -1, write: true, script: true}}
	for _, entry := range resp.Elements(reply) {
		if cmd := parseCommand(entry); cmd != nil {
			table.byName[cmd.name] = cmd
		}
	}
	if len(table.byName) == 0 {
		return nil, errors.New("it lists no command")
	}
	// Redis 6.2 lists neither.
	if table.byName["quit"] == nil {
		table.byName["quit"] = &command{name: "quit", arity: -1}
	}
	for _, name := range []string{"post", "host:"} {
		table.byName[name] = &command{name: name, arity: -1}
	}
	for cmd := range table.all {
		family, _, _ := strings.Cut(cmd.name, "|")
		cmd.local = localHandler(family)
	}
	return table, nil
}

func parseCommand(entry []byte) *command {
	const specsField, subsField = 8, 9
	fields := resp.Elements(entry)
	if len(fields) < 6 {
		return nil
	}
	name, flags := strings.ToLower(string(resp.Text(fields[0]))), texts(fields[2])
	family, _, _ := strings.Cut(name, "|")
	readonly := slices.Contains(flags, "readonly")
	cmd := &command{name: name, arity: number(fields[1]), script: slices.Contains(scripts, name)}
	cmd.write = slices.Contains(flags, "write") || cmd.script && !readonly
	cmd.read = readonly || slices.Contains(repeatable, family)
	cmd.blocking = slices.Contains(flags, "blocking") || slices.Contains(blockingIn6, name)
	cmd.noMulti = slices.Contains(flags, "no_multi")
	if len(fields) <= subsField {
		cmd.specs = specsOf6(name, number(fields[3]), number(fields[4]), number(fields[5]))
	} else {
		cmd.specs, cmd.subs = parseKeySpecs(fields[specsField]), parseSubcommands(fields[subsField])
	}
	cmd.balanced = readonly && len(cmd.specs) > 0 && !cmd.script && !slices.Contains(masterOnly, family)
	return cmd
}

func parseSubcommands(reply []byte) (subs map[string]*command) {
	for _, entry := range resp.Elements(reply) {
		if sub := parseCommand(entry); sub != nil {
			if subs == nil {
				subs = map[string]*command{}
			}
			_, word, _ := strings.Cut(sub.name, "|")
			subs[word] = sub
		}
	}
	return subs
}

func (t *commands) all(yield func(*command) bool) {
	for _, cmd := range t.byName {
		for _, sub := range cmd.subs {
			if !yield(sub) {
				return
			}
		}
		if !yield(cmd) {
			return
		}
	}
	yield(t.unknown)
}

func (t *commands) find(words [][]byte) *command {
	cmd := t.last
	if cmd == nil || !bytes.Equal(words[0], t.lastName) {
		if cmd = lookUpFolded(t.byName, words[0]); cmd == nil {
			return t.unknown
		}
		t.last, t.lastName = cmd, append(t.lastName[:0], words[0]...)
	}
	if cmd.subs != nil && len(words) > 1 {
		if sub := lookUpFolded(cmd.subs, words[1]); sub != nil {
			return sub
		}
	}
	return cmd
}

func lookUpFolded(table map[string]*command, word []byte) *command {
	var lower [maxNameBytes]byte
	if len(word) > len(lower) {
		return nil
	}
	for i, b := range word {
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		lower[i] = b
	}
	return table[string(lower[:len(word)])]
}

func (c *command) accepts(words int) bool {
	return words == c.arity || c.arity < 0 && words >= -c.arity
}

// blocks reports whether these words can make the server wait.
func (c *command) blocks(words [][]byte) bool {
	if c.blocking && strings.HasPrefix(c.name, "xread") {
		return slices.ContainsFunc(words, func(word []byte) bool { return is(word, "block") })
	}
	return c.blocking
}

// is compares as Redis compares the words of its own.
func is(word []byte, keyword string) bool { return bytes.EqualFold(word, []byte(keyword)) }

func texts(reply []byte) (all []string) {
	for _, element := range resp.Elements(reply) {
		all = append(all, string(resp.Text(element)))
	}
	return all
}

func number(reply []byte) int {
	n, _ := resp.Int(reply)
	return int(n)
}

// fieldsOf reads a map, or an array of names and values in turn.
func fieldsOf(reply []byte) map[string][]byte {
	fields := map[string][]byte{}
	for pair := range slices.Chunk(resp.Elements(reply), 2) {
		fields[string(resp.Text(pair[0]))] = pair[len(pair)-1]
	}
	return fields
}
