package proxy

// single sends everything to a pool's only backend.
type single struct{ backend *backend }

func (s single) route(r *request) { r.send(s.backend) }

// place gives the pool its router, at the start and after each reload.
func (p *pool) place() {
	if len(p.cfg.Servers) > 1 {
		p.unplaced = "the pool has more than one server"
		return
	}
	b := p.backendFor(p.cfg.Servers[0])
	p.setRouter(single{b}, []*backend{b}, nil)
}

// failed is told of each failure to reach a backend's master.
func (*pool) failed(*backend) {}

// unplace is called when the loop has ended. It may block for a moment.
func (*pool) unplace() {}
