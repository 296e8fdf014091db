package sim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/failover"
)

// Script is a run that is written by hand. Servers are a (the first master), b, c and d, monitors
// m1 to m5, and m1 is the first leader. The promises are checked as in any other run.
//
//	priorities N...        before start: one server for each
//	down-after DURATION    before start
//	confirmed-replicas N   before start
//	redis-6.2              before start
//	start                  boot, until a failover could take place
//	write SERVER           one write, with WAIT 1
//	crash NAME             kill a server or a monitor
//	restart SERVER [empty] from its last snapshot, or from nothing
//	stranger SERVER        start another deployment's master at a dead server's address
//	freeze NAME
//	storm                  other groups keep every monitor busy from now on
//	isolate NAME...        cut these off from the rest
//	cut FROM TO            one direction only
//	heal                   end every freeze and cut, and restart the dead monitors
//	failover MONITOR [SERVER|force]
//	before COMMIT COMMAND  run a command when a monitor is about to propose such a change
//	run DURATION
//	converge               run until the group has one master, and all follow it
//	show                   each server's role and writes, and each monitor's answer to a lookup
type Script struct {
	w          *world
	transcript strings.Builder
	heals      []func()
}

// NewScript prepares three monitors and three servers.
func NewScript() *Script { return &Script{w: newWorld(1)} }

// Do runs lines of commands, and returns what happened.
func (s *Script) Do(lines string) (string, error) {
	s.transcript.Reset()
	for line := range strings.Lines(lines) {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		do := s.do
		if s.w.servers == nil {
			do = s.configure
		}
		if err := do(words[0], words[1:]); err != nil {
			return "", fmt.Errorf("%s: %w", strings.TrimSpace(line), err)
		}
		if s.w.violation != nil {
			return "", s.w.violation
		}
	}
	return s.transcript.String(), nil
}

var errCommand = errors.New("no such command here, or wrong arguments")

func (s *Script) configure(command string, args []string) (err error) {
	w, arg := s.w, strings.Join(args, " ")
	switch command {
	case "priorities":
		if len(args) == 0 || len(args) > maxServers {
			return errCommand
		}
		w.priorities = make([]int, len(args))
		for i := 0; i < len(args) && err == nil; i++ {
			w.priorities[i], err = strconv.Atoi(args[i])
		}
	case "down-after":
		w.settings.DownAfter, err = time.ParseDuration(arg)
	case "confirmed-replicas":
		w.settings.ConfirmedReplicas, err = strconv.Atoi(arg)
	case "redis-6.2":
		w.old = true
	case "start":
		w.start()
		w.out = &s.transcript
	default:
		return errCommand
	}
	return err
}

func (s *Script) do(command string, args []string) error {
	w, places := s.w, s.places(args)
	switch {
	case command == "run":
		d, err := time.ParseDuration(strings.Join(args, " "))
		w.run(d)
		return err
	case command == "converge":
		if !w.runUntil(func() bool { return w.divergence() == "" }, 25*ms, convergenceTime) && w.violation == nil {
			return errors.New(w.divergence())
		}
	case command == "show":
		s.show()
	case command == "storm":
		for _, m := range w.watchers {
			m.setStorm(true)
		}
	case command == "heal":
		for _, heal := range s.heals {
			heal()
		}
		s.heals = nil
	case command == "before" && len(args) > 1:
		s.before(failover.ChangeKind(args[0]), args[1], args[2:])
	case len(places) == 0:
		return errCommand
	case command == "isolate" && len(places) == len(args):
		s.heals = append(s.heals, w.isolate(places...))
	case command == "cut" && len(places) == 2:
		s.heals = append(s.heals, w.partition(places[:1], places[1:], false))
	case places[0].index < maxMonitors:
		return s.onMonitor(command, w.watchers[places[0].index], strings.Join(args[1:], " "))
	default:
		return s.onServer(command, w.servers[places[0].index-maxMonitors], strings.Join(args[1:], " "))
	}
	return nil
}

// places returns those that the first words name.
func (s *Script) places(words []string) (named []*place) {
	all := s.w.everyPlace()
	for _, word := range words {
		i := slices.IndexFunc(all, func(p *place) bool { return p.name == word })
		if i < 0 {
			break
		}
		named = append(named, all[i])
	}
	return named
}

func (s *Script) before(kind failover.ChangeKind, command string, args []string) {
	w := s.w
	w.tripwire = func(m *monitor, action failover.Action) {
		if commit, ok := action.(failover.Commit); ok && commit.Change.Kind == kind {
			w.tripwire = nil
			w.say(m.name, "is about to commit %s: %s %s", kind, command, strings.Join(args, " "))
			if err := s.do(command, args); err != nil {
				w.fail("script", "%s: %v", command, err)
			}
		}
	}
}

func (s *Script) onMonitor(command string, m *monitor, option string) error {
	w := s.w
	switch {
	case command == "crash":
		s.heals = append(s.heals, w.crashMonitor(m))
	case command == "freeze":
		s.heals = append(s.heals, w.freezeMonitor(m))
	case command == "failover" && (option == "" || option == "force"):
		w.requestFailover(m, failover.Addr{}, option == "force")
	case command == "failover":
		w.requestFailover(m, failover.Addr{Host: option, Port: serverPort}, false)
	default:
		return errCommand
	}
	return nil
}

func (s *Script) onServer(command string, target *server, option string) error {
	w := s.w
	switch command {
	case "write":
		if target.redis == nil || target.frozen || !target.writable() {
			w.say(target.name, "takes no write")
			break
		}
		w.accept(target.redis, true)
		w.run(ms)
	case "crash":
		w.crashServer(target)
	case "restart":
		if option == "empty" {
			target.disk = snapshot{}
		}
		w.restartServer(target, 0)
	case "stranger":
		w.replaceByStranger(target)
	case "freeze":
		s.heals = append(s.heals, w.freezeServer(target))
	default:
		return errCommand
	}
	return nil
}

func (s *Script) show() {
	w := s.w
	for _, server := range w.servers {
		if server.redis == nil {
			w.say(server.name, "dead")
		} else {
			w.say(server.name, "%s, holds %v", server.role(), server.data)
		}
	}
	var answers []string
	for _, m := range w.watchers {
		answer := "nothing"
		if master := m.lookup(); master != nil {
			answer = master.name
		}
		answers = append(answers, m.name+" says "+answer)
	}
	w.say("lookups", "%s", strings.Join(answers, ", "))
}
