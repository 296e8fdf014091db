package proxy

import (
	"cmp"
	"fmt"
	"strconv"
	"unique"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/config"
)

// identity is the state of a connection that clients can share, as it can be set up again on any node.
type identity struct {
	credentials
	resp3 bool
	db    int
	// inherited: db was selected by an earlier user, the chooser. This one may have no right to SELECT.
	inherited bool
	chooser   credentials
}

type credentials struct {
	user, password string
	loggedIn       bool
}

// in returns the identity after SELECT.
func (i identity) in(db int) identity {
	return identity{credentials: i.credentials, resp3: i.resp3, db: db}
}

// as returns the client's identity after a login.
func (c *client) as(user, password string) identity {
	i := c.profile.Value()
	chooser := i.credentials
	if i.inherited {
		chooser = i.chooser
	}
	next := identity{credentials: credentials{user, password, true}, resp3: i.resp3, db: i.db}
	if i.db != c.pool.cfg.RedisDB && cmp.Or(chooser.user, "default") != cmp.Or(user, "default") {
		next.inherited, next.chooser = true, chooser
	}
	return next
}

// profile makes comparing identities cheap.
type profile = unique.Handle[identity]

func newProfile(cfg *config.Pool) profile { return unique.Make(identity{db: cfg.RedisDB}) }

func ownProfile(cfg *config.Pool, db int) profile {
	return unique.Make(identity{credentials: credentials{cfg.RedisUser, cfg.RedisAuth, cfg.RedisAuth != ""}, db: db})
}

func (c credentials) authCommand() []byte {
	if c.user == "" {
		return resp.Command("AUTH", c.password)
	}
	return resp.Command("AUTH", c.user, c.password)
}

// session is all that a client's commands have set, and RESET clears.
type session struct {
	profile profile
	name    string
	// tx is nil outside MULTI. mayMulti: the server has let this user begin a transaction.
	tx       *transaction
	mayMulti bool
	watch    watch
	// waits: it has used WAIT, which counts only the writes on its own link.
	waits         bool
	subscriptions subscriptions
	// tied is a link with state that cannot move, such as tracking. The client ends with it.
	tied *link
}

// locked reports whether the client has yet to log in. As in twemproxy, redis_auth requires that.
func (c *client) locked() bool { return c.pool.cfg.RedisAuth != "" && !c.profile.Value().loggedIn }

func (c *client) auth(r *request) {
	switch words := r.words(); len(words) {
	case 2:
		c.become(r, c.as("", string(words[1])), r.raw, nil)
	case 3:
		c.become(r, c.as(string(words[1]), string(words[2])), r.raw, nil)
	default:
		r.fail("ERR syntax error")
	}
}

func (c *client) selectDB(r *request) {
	db, refusal := c.database(r.words()[1])
	if refusal != "" {
		r.fail(refusal)
		return
	}
	c.become(r, c.profile.Value().in(db), selectCommand(db), nil)
}

func selectCommand(db int) []byte { return resp.Command("SELECT", strconv.Itoa(db)) }

// database reads SELECT's argument. With redis_db, as in twemproxy, clients see only that one, as 0.
func (c *client) database(word []byte) (db int, refusal string) {
	db, err := strconv.Atoi(string(word))
	switch only := c.pool.cfg.RedisDB; {
	case err != nil || strconv.Itoa(db) != string(word):
		return 0, "ERR value is not an integer or out of range"
	case only != 0 && db != 0:
		return 0, "ERR DB index is out of range"
	default:
		return db + only, ""
	}
}

func (c *client) hello(r *request) {
	words, want, name := r.words(), c.profile.Value(), c.name
	command, resp3 := []string{"HELLO"}, want.resp3
	if len(words) > 1 {
		version := string(words[1])
		if version != "2" && version != "3" {
			r.fail("NOPROTO unsupported protocol version")
			return
		}
		resp3, command = version == "3", append(command, version)
	}
	for i := 2; i < len(words); i++ {
		switch left := len(words) - i - 1; {
		case is(words[i], "auth") && left >= 2:
			want = c.as(string(words[i+1]), string(words[i+2]))
			command = append(command, "AUTH", want.user, want.password)
			i += 2
		case is(words[i], "setname") && left >= 1:
			name = string(words[i+1])
			i++
		default:
			r.fail(fmt.Sprintf("ERR Syntax error in HELLO option '%.64s'", words[i]))
			return
		}
	}
	switch want.resp3 = resp3; {
	case c.locked() && !want.loggedIn:
		r.fail("NOAUTH HELLO must be called with the client already authenticated, or with its AUTH option")
	case !validName(name):
		r.fail(badNameError)
	default:
		c.become(r, want, resp.Command(command...), func() { c.name = name })
	}
}

// become has a server judge a command that changes the client's identity. It runs on a link that has the new
// identity already, where it changes nothing, unless the client has a link whose state must be kept.
func (c *client) become(r *request, want identity, raw []byte, accepted func()) {
	c.alone(r, func() {
		next, b := unique.Make(want), c.pool.anyBackend()
		var part *request
		part = r.part(raw, func(reply []byte) {
			if !resp.IsError(reply) {
				if c.assume(next, part.link); accepted != nil {
					accepted()
				}
			}
			r.answer(reply)
		})
		part.login = r.cmd.name != "select" && want.loggedIn
		if kept := c.statefulLink(); kept != nil {
			part.private, b = true, kept.node.backend
		} else {
			part.profile = next
		}
		part.send(b)
	})
}

func (c *client) statefulLink() *link {
	if watched := c.watch.link; watched != nil && watched.usable() {
		return watched
	}
	return c.tied
}

// assume takes on a profile that a command on the link has set.
func (c *client) assume(next profile, l *link) {
	if l.owner != nil {
		l.profile = next
	}
	c.mayMulti = c.mayMulti && next.Value().user == c.profile.Value().user
	c.profile = next
	c.spreadSubscriptions()
}

func (c *client) reset(r *request) {
	c.alone(r, func() {
		c.session = session{profile: newProfile(c.pool.cfg)}
		delete(c.pool.subscribers, c)
		c.dropOwnLinks(nil)
		r.answer([]byte("+RESET\r\n"))
	})
}

// tie runs a command whose effect lives in the server's connection and cannot be set up again.
func (c *client) tie(r *request) {
	if len(c.pool.backends) > 1 {
		c.unsupported(r)
		return
	}
	words := r.words()
	lasts := len(words) == 1 || len(words) > 2 && !is(words[2], "off")
	r.private = true
	r.after = func(reply []byte) {
		if l := r.link; lasts && !resp.IsError(reply) {
			c.tied, l.monitoring = l, l.monitoring || r.cmd.name == "monitor"
			if l.spent {
				c.lost(l)
			}
		}
	}
	c.alone(r, func() { r.send(c.pool.anyBackend()) })
}

// lost is told when a link of the client's own goes out of use.
func (c *client) lost(l *link) {
	if l == c.tied {
		// A client with a cache empties it when it is disconnected.
		c.leave()
	}
}
