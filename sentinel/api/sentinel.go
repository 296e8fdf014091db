package api

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/status"
)

func (c *client) checkQuorum(args []string) error {
	check, err := c.server.backend.CheckQuorum(args[0])
	if err != nil {
		return err
	}
	if lacks := namesOf(flag{noQuorumText, !check.Quorum}, flag{noMajorityText, !check.Majority}); len(lacks) > 0 {
		return refusal(fmt.Sprintf("NOQUORUM %d usable Sentinels. %s", check.Usable, strings.Join(lacks, ". ")))
	}
	c.out.Simple(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached", check.Usable))
	return nil
}

func (c *client) failover(args []string) (err error) {
	var request FailoverRequest
	for options := args[1:]; len(options) > 0; options = options[1:] {
		switch option := strings.ToLower(options[0]); {
		case option == "coordinated":
		case option == "force":
			request.Force = true
		case option == "to" && len(options) >= 3:
			if request.To, err = parseAddr(options[1], options[2]); err != nil {
				return err
			}
			options = options[2:]
		default:
			return refusal("ERR Unknown failover option specified")
		}
	}
	return c.okUnless(c.server.backend.Failover(c.server.ctx, args[0], request))
}

func parseAddr(host, portText string) (status.Addr, error) {
	port, err := parseInt(portText, "ERR Invalid port")
	if err == nil && (port < 1 || port > math.MaxUint16) {
		err = refusal("ERR Invalid port number.")
	}
	return status.Addr{Host: host, Port: int(port)}, err
}

func (c *client) askVote(args []string) error {
	port, portErr := parseInt(args[1], errNotInteger)
	epoch, epochErr := parseInt(args[2], errNotInteger)
	if portErr != nil || epochErr != nil || epoch < 0 {
		return errNotInteger
	}
	vote := c.server.backend.AskVote(status.Addr{Host: args[0], Port: int(port)}, uint64(epoch), args[3])
	c.out.Array(3)
	c.out.Int(oneIf(vote.Down))
	c.out.Bulk(cmp.Or(vote.Leader, "*"))
	c.out.Int(int64(vote.Epoch))
	return nil
}

func (c *client) watch(args []string) error {
	return c.okUnless(c.server.backend.Watch(args[0], args[1], args[2], args[3]))
}

func (c *client) remove(args []string) error { return c.okUnless(c.server.backend.Remove(args[0])) }

func (c *client) set(args []string) error {
	return c.okUnless(c.server.backend.Set(args[0], slices.Clone(args[1:])))
}

func (c *client) flushConfig([]string) error { return c.okUnless(c.server.backend.FlushConfig()) }

// reset goes on after a failure, so that one group's trouble does not keep the rest from being reset.
func (c *client) reset(args []string) error {
	var count int64
	var failure error
	for _, group := range c.server.backend.Groups() {
		if !glob.Match(args[0], group.Name) {
			continue
		}
		if err := c.server.backend.Reset(group.Name); err == nil {
			count++
		} else if failure == nil && !errors.Is(err, ErrNoSuchGroup) {
			failure = err
		}
	}
	if failure == nil {
		c.out.Int(count)
	}
	return failure
}

func (c *client) config(args []string) error {
	switch {
	case strings.EqualFold(args[0], "set") && len(args) >= 3:
		return c.okUnless(c.server.backend.ConfigSet(slices.Clone(args[1:])))
	case !strings.EqualFold(args[0], "get"):
		return refusal("ERR Only SENTINEL CONFIG GET <param> [<param> <param> ...] / " +
			"SET <param> <value> [<param> <value> ...] are supported.")
	}
	settings := c.server.backend.ConfigGet()
	reply, seen := newRecord(c.out), map[string]bool{}
	for _, pattern := range args[1:] {
		pattern = strings.ToLower(pattern)
		for _, setting := range settings {
			if !seen[setting.Name] && glob.Match(pattern, setting.Name) {
				seen[setting.Name] = true
				reply.text(setting.Name, setting.Value)
			}
		}
	}
	reply.end()
	return nil
}

func (c *client) debug(args []string) error {
	if len(args) > 0 {
		return c.okUnless(c.server.backend.SetTimers(slices.Clone(args)))
	}
	timers := c.server.backend.Timers()
	reply := newRecord(c.out)
	for _, timer := range timers {
		reply.text(strings.ToUpper(timer.Name), timer.Value)
	}
	reply.end()
	return nil
}

func (c *client) simulateFailure(args []string) error {
	const election, promotion = "crash-after-election", "crash-after-promotion"
	var afterElection, afterPromotion bool
	for _, arg := range args {
		switch strings.ToLower(arg) {
		case election:
			afterElection = true
		case promotion:
			afterPromotion = true
		case "help":
			// As in Sentinel, asking for help is also the way to call a simulation off.
			c.simulate(false, false)
			c.out.Bulks(election, promotion)
			return nil
		default:
			return refusal("ERR Unknown failure simulation specified")
		}
	}
	c.simulate(afterElection, afterPromotion)
	return c.okUnless(nil)
}

func (c *client) simulate(afterElection, afterPromotion bool) {
	c.server.backend.SimulateFailure(afterElection, afterPromotion)
	c.server.simulated.Store(oneIf(afterElection) | oneIf(afterPromotion)<<1)
}

func (c *client) pendingScripts([]string) error {
	scripts, now := c.server.backend.PendingScripts(), time.Now()
	c.out.Array(len(scripts))
	for _, script := range scripts {
		state, timer, milliseconds := "running", "run-time", since(script.At, now)
		if script.PID == 0 {
			state, timer, milliseconds = "scheduled", "run-delay", max(script.At.Sub(now).Milliseconds(), 0)
		}
		r := newRecord(c.out)
		r.key("argv").Bulks(script.Argv...)
		r.text("flags", state)
		r.number("pid", int64(script.PID))
		r.number(timer, milliseconds)
		r.number("retry-num", int64(script.Runs))
		r.end()
	}
	return nil
}
