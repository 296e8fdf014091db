package proxy

import (
	"slices"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/proxy/config"
)

const maxDiscovered = 32

// discovery lets a pool outlive the monitors in its file, as they are replaced one by one.
type discovery struct {
	// file is the pool's config without the monitors that were discovered.
	file       *config.Pool
	discovered []status.Addr
}

func (d *discovery) withDiscovered(file *config.Pool) *config.Pool {
	d.discovered = slices.DeleteFunc(d.discovered, func(addr status.Addr) bool {
		return !file.Supervised() || slices.Contains(file.Sentinels, addr)
	})
	cfg := *file
	cfg.Sentinels = slices.Concat(file.Sentinels, d.discovered)
	return &cfg
}

// discoverMonitors takes up the peers of a monitor that is current, but only while another is failing:
// the file may know them all under other names.
func (b *backend) discoverMonitors(peers []status.Addr) {
	p := b.pool
	failing := func(addr status.Addr) bool { return p.fails(slices.Index(p.cfg.Sentinels, addr)) }
	fresh := slices.DeleteFunc(slices.Clone(peers), func(addr status.Addr) bool { return slices.Contains(p.cfg.Sentinels, addr) })
	if len(fresh) == 0 || !slices.ContainsFunc(p.cfg.Sentinels, failing) {
		return
	}
	kept := slices.DeleteFunc(slices.Clone(p.discovered), func(addr status.Addr) bool { return failing(addr) && !slices.Contains(peers, addr) })
	if len(kept)+len(fresh) > maxDiscovered {
		return
	}
	p.log.Infof("Also following the monitors %v", fresh)
	p.discovered = append(kept, fresh...)
	p.configure(p.file)
}

// fails reports whether a monitor has been asked about every group, and has answered for none.
func (p *pool) fails(monitor int) bool {
	for _, b := range p.started {
		if b == nil {
			continue
		}
		if v, asked := b.views[monitor]; !asked || v.err == nil {
			return false
		}
	}
	return true
}
