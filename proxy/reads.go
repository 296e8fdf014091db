package proxy

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/proxy/balance"
	"github.com/picket-ha/picket/proxy/config"
)

// reading is what a backend needs to send reads to its replicas.
type reading struct {
	// marks are the master's offsets within max_lag, oldest first.
	marks []mark
	// rotas has one entry for each class, and a last for all other reads. It is nil when it must be rebuilt.
	rotas []rota
}

// mark says that every write which was answered before the time lies before the offset.
type mark struct {
	at     time.Duration
	offset int64
}

// rota is the nodes that share a kind of read.
type rota struct {
	policy  balance.Policy
	nodes   []*node
	choices []balance.Choice
}

func (b *backend) mark(master survey) {
	at := b.master.askedIn
	b.marks = slices.DeleteFunc(b.marks, func(m mark) bool { return at-m.at > b.pool.cfg.MaxLag })
	b.marks = append(b.marks, mark{at, master.offset})
}

func (b *backend) judgeReplica(n *node, found survey, err error) {
	if err != nil || found.master || !found.linked || found.loading || found.replID != b.master.history.replID {
		n.freshAt = 0
		return
	}
	for _, m := range b.marks {
		if m.offset <= found.offset {
			n.freshAt = m.at
		}
	}
}

func (b *backend) forgetReplicas() {
	b.reading = reading{}
	for _, n := range b.nodes {
		n.freshAt = 0
	}
}

func (b *backend) listReplicas(addrs []string) {
	for _, addr := range addrs {
		b.node(addr)
	}
	for addr, n := range b.nodes {
		if listed := n != b.master && slices.Contains(addrs, addr); listed != n.listed {
			n.listed, b.rotas = listed, nil
		}
	}
}

// readable reports whether a node may serve a client whose last write was answered at that time.
func (n *node) readable(wroteAt time.Duration) bool {
	b := n.backend
	if n == b.master {
		return b.open
	}
	return n.listed && n.freshAt > wroteAt && b.pool.loop.Now-n.freshAt <= b.pool.cfg.MaxLag
}

// reader chooses the node for a read. A class whose nodes are all out falls back on those of the other reads.
// If none is fit either, it returns nil, and the read is the master's.
func (b *backend) reader(r *request, wroteAt time.Duration) *node {
	if b.master == nil {
		return nil
	}
	if b.rotas == nil {
		b.buildRotas()
	}
	classes := b.pool.cfg.Classes
	if class := slices.IndexFunc(classes, r.belongsTo); class >= 0 {
		if n := b.rotas[class].pick(wroteAt); n != nil || classes[class].Reads == balance.Master {
			return n
		}
	}
	return b.rotas[len(classes)].pick(wroteAt)
}

func (r *request) belongsTo(class config.Class) bool {
	if len(class.Commands) > 0 && !slices.Contains(class.Commands, r.cmd.name) {
		return false
	}
	if len(class.Prefixes) == 0 {
		return true
	}
	keys := r.keys()
	return len(keys) > 0 && slices.ContainsFunc(class.Prefixes, func(prefix string) bool {
		return len(keys[0]) >= len(prefix) && string(keys[0][:len(prefix)]) == prefix
	})
}

func (ro *rota) pick(wroteAt time.Duration) *node {
	for i, n := range ro.nodes {
		ro.choices[i].Fit = n.readable(wroteAt)
	}
	if i := balance.Pick(ro.policy, ro.choices); i >= 0 {
		return ro.nodes[i]
	}
	return nil
}

// buildRotas keeps other reads off a node that a class names by its address.
func (b *backend) buildRotas() {
	cfg := b.pool.cfg
	b.rotas = make([]rota, len(cfg.Classes)+1)
	rest := &b.rotas[len(cfg.Classes)]
	rest.policy = cfg.Reads
	for _, addr := range slices.SortedFunc(maps.Keys(b.nodes), strings.Compare) {
		n, role, weight := b.nodes[addr], config.Replicas, 1
		if listed, ok := cfg.Weights[addr]; ok {
			weight = listed
		}
		if n == b.master {
			role, weight = config.Master, cfg.Weights[config.Master]
		}
		reserved := slices.ContainsFunc(cfg.Classes, func(class config.Class) bool { return slices.Contains(class.Nodes, addr) })
		for i, class := range cfg.Classes {
			b.rotas[i].policy = class.Reads
			if slices.Contains(class.Nodes, addr) || slices.Contains(class.Nodes, role) && (!reserved || n == b.master) {
				b.rotas[i].add(n, cmp.Or(weight, 1))
			}
		}
		if weight > 0 && (!reserved || n == b.master) {
			rest.add(n, weight)
		}
	}
}

func (ro *rota) add(n *node, weight int) {
	ro.nodes, ro.choices = append(ro.nodes, n), append(ro.choices, balance.Choice{Load: &n.load, Weight: weight})
}
