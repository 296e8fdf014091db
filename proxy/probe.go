package proxy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/proxy/config"
	"github.com/picket-ha/picket/proxy/reactor"
)

// The time between two probes of a node.
const (
	// quickProbe is where it starts while requests wait for a master. It grows to balanceProbe.
	quickProbe   = 2 * time.Millisecond
	balanceProbe = 100 * time.Millisecond
	restingProbe = time.Second
)

// probing is the state of a node's probes, of which one runs at a time.
type probing struct {
	// prober is lent to the running probe.
	prober *blockingLink
	busy   bool
	// A probe that was asked before doubtedAt proves nothing.
	askedAt, answeredAt, doubtedAt time.Duration
	// askedIn is the start of the round in which it was asked.
	askedIn time.Duration
	// learned is the process whose commands have been read.
	learned string
}

// survey is what a node says of itself.
type survey struct {
	history
	previousID              string
	master, linked, loading bool
	// followed: it has replicas.
	followed bool
	offset   int64
	latency  time.Duration
}

func (s *blockingLink) survey() (survey, error) {
	fields := map[string]string{}
	var latency time.Duration
	for _, section := range []string{"server", "persistence", "replication"} {
		began := time.Now()
		reply, err := s.do(resp.Command("INFO", section))
		if err != nil {
			return survey{}, err
		}
		if took := time.Since(began); latency == 0 || took < latency {
			latency = took
		}
		maps.Copy(fields, resp.InfoFields(reply))
	}
	offset, _ := strconv.ParseInt(fields["master_repl_offset"], 10, 64)
	return survey{
		history:    history{runID: fields["run_id"], replID: fields["master_replid"]},
		previousID: fields["master_replid2"], offset: offset, latency: latency,
		master: fields["role"] == "master", linked: fields["master_link_status"] == "up", loading: fields["loading"] == "1",
		followed: fields["connected_slaves"] != "0",
	}, nil
}

func dialAndSurvey(ctx context.Context, cfg *config.Pool, addr string) (*blockingLink, survey, error) {
	s, err := dial(ctx, cfg, addr, ownProfile(cfg, 0), false)
	if err != nil {
		return nil, survey{}, err
	}
	found, err := s.survey()
	if err != nil {
		s.close()
		return nil, survey{}, err
	}
	return s, found, nil
}

// now is for what must be ordered against events within a round.
func (*pool) now() time.Duration { return time.Since(reactor.Epoch) }

func (n *node) probe() {
	if n.busy || n.backend.closed {
		return
	}
	p := n.backend.pool
	s, cfg := n.prober, p.cfg
	n.prober, n.busy, n.askedAt, n.askedIn = nil, true, p.now(), p.loop.Now
	go func() {
		var found survey
		var err error
		if s != nil {
			found, err = s.survey()
		}
		// The old connection may only have been killed.
		if s == nil || err != nil {
			s.close()
			s, found, err = dialAndSurvey(p.ctx, cfg, n.addr)
		}
		if !p.loop.Post(func() { n.probed(s, found, err) }) {
			s.close()
		}
	}()
}

func (n *node) probed(s *blockingLink, found survey, err error) {
	b := n.backend
	if n.prober, n.busy = s, false; b.closed || b.nodes[n.addr] != n {
		s.close()
		return
	}
	if err == nil {
		n.answeredAt = b.pool.loop.Now
		n.load.Observe(found.latency)
	}
	switch {
	case n.askedAt < n.doubtedAt:
		n.probe()
	case n == b.master:
		if b.judgeMaster(found, err); !b.open {
			wait := min(max(quickProbe, (b.pool.loop.Now-b.suspendedAt)/8), balanceProbe)
			b.pool.loop.After(wait, n.probe)
		}
	default:
		b.judgeReplica(n, found, err)
	}
}

// judgeMaster opens or suspends the backend. A probe that fails suspends nothing: the links will tell.
func (b *backend) judgeMaster(found survey, err error) {
	p, n := b.pool, b.master
	if refused, ok := errors.AsType[serverError](err); ok {
		// It is up, and clients may be let in where the proxy is not. But one that was known may have restarted since.
		if p.cannotLearn(n.addr, refused); !p.cfg.Supervised() || n.history.runID == "" || strings.HasPrefix(string(refused), "BUSY") {
			b.resume()
		} else if !b.open {
			b.suspend(describe(n.addr, refused))
		}
		return
	}
	if err != nil {
		if !b.open {
			b.fail(describe(n.addr, err))
		}
		p.cannotLearn(n.addr, err)
		return
	}
	b.learnCommands(found.runID)
	supervised := p.cfg.Supervised()
	switch {
	case supervised && !found.master:
		b.suspend(n.addr + " is not a master")
	case supervised && found.loading:
		b.suspend(n.addr + " is loading its data")
	case supervised && n.history.runID != "" && found.runID != n.history.runID && !b.vouchedFor(found):
		b.suspend(n.addr + " has restarted, and the monitors have yet to judge it")
	default:
		if n.history.runID != "" && found.runID != n.history.runID {
			b.era++
		}
		n.history, b.restartedAt = &found.history, 0
		b.mark(found)
		b.resume()
	}
}

// learnCommands reads COMMAND once from each process that serves as a master.
func (b *backend) learnCommands(runID string) {
	p, n, cfg := b.pool, b.master, b.pool.cfg
	if n.learned == runID && !p.metUnknown {
		return
	}
	n.learned, p.metUnknown = runID, false
	go func() {
		var table *commands
		s, err := dial(p.ctx, cfg, n.addr, ownProfile(cfg, 0), false)
		if err == nil {
			var reply []byte
			if reply, err = s.do(resp.Command("COMMAND")); err == nil {
				table, err = parseCommands(reply)
			}
			s.close()
		}
		p.loop.Post(func() {
			if err != nil {
				n.learned = ""
				p.cannotLearn(n.addr, err)
			} else {
				p.learn(table)
			}
		})
	}()
}

// learn numbers the commands as earlier tables did, so that their tallies go on.
func (p *pool) learn(table *commands) {
	for cmd := range table.all {
		id, known := p.commandIDs[cmd.name]
		if !known {
			id = len(p.commandNames)
			p.commandIDs[cmd.name], p.commandNames = id, append(p.commandNames, cmd.name)
		}
		cmd.id = id
	}
	p.commands, p.unlearned = table, ""
}

func (p *pool) cannotLearn(addr string, err error) {
	text := describe(addr, err)
	if _, refused := errors.AsType[serverError](err); refused {
		text = fmt.Sprintf("%s refuses the proxy's INFO or COMMAND, so check redis_user and redis_auth: %v", addr, err)
		if text != p.unlearned {
			p.log.Warn(text)
		}
		p.patience = 0
	} else if p.commands != nil {
		return
	}
	p.unlearned = text
}
