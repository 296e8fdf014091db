package api

import (
	"errors"
	"strconv"
	"strings"
)

// refusal is an error reply word for word, its code included.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errSyntax     refusal = "ERR syntax error"
	errNotInteger refusal = "ERR value is not an integer or out of range"
	errNoAuth     refusal = "NOAUTH Authentication required."
	errMaxClients refusal = "ERR max number of clients reached"
	errInternal   refusal = "ERR internal error. Check server logs."

	errProtectedMode refusal = "DENIED Picket is running in protected mode because protected mode is enabled and no " +
		"password is set for the default user. In this mode connections are only accepted from the loopback " +
		"interface. To accept others, set a password with 'requirepass' or, on a trusted network, 'protected-mode no'."

	noQuorumText   = "Not enough available Sentinels to reach the specified quorum for this master"
	noMajorityText = "Not enough available Sentinels to reach the majority and authorize a failover"
)

// errHangUp closes the connection with no reply.
var errHangUp = errors.New("hang up")

var backendReplies = []struct {
	err   error
	reply string
}{
	{ErrNoSuchGroup, "ERR No such master with that name"},
	{ErrInProgress, "INPROG Failover already in progress"},
	{ErrNoGoodReplica, "NOGOODSLAVE No suitable replica to promote"},
	{ErrNoQuorum, "NOQUORUM " + noMajorityText},
}

// fail answers the current request with an error.
func (c *client) fail(err error) {
	if errors.Is(err, errHangUp) || errors.Is(err, ErrStale) {
		c.closing = true
		return
	}
	c.out.Error(errorReply(err))
}

func errorReply(err error) string {
	if exact, ok := errors.AsType[refusal](err); ok {
		return string(exact)
	}
	for _, known := range backendReplies {
		if !errors.Is(err, known.err) {
			continue
		}
		if detail := strings.Trim(strings.Replace(err.Error(), known.err.Error(), "", 1), ": "); detail != "" {
			return known.reply + ": " + detail
		}
		return known.reply
	}
	return "ERR " + err.Error()
}

// okUnless replies +OK if there is no error to reply with.
func (c *client) okUnless(err error) error {
	if err == nil {
		c.out.OK()
	}
	return err
}

func arityError(command string) refusal {
	return refusal("ERR wrong number of arguments for '" + command + "' command")
}

// parseInt takes only what Redis does: no plus sign and no leading zeros.
func parseInt(text string, otherwise refusal) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || strconv.FormatInt(n, 10) != text {
		return 0, otherwise
	}
	return n, nil
}

func subcommandSyntaxError(parent, subcommand string) refusal {
	return refusal("ERR unknown subcommand or wrong number of arguments for '" + subcommand + "'. Try " + parent + " HELP.")
}
