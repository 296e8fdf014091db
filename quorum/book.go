package quorum

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"github.com/picket-ha/picket/quorum/store"
)

const (
	bookName = "cluster.json"
	// forgetAfter is how long a dead peer with no seat and no group is remembered.
	forgetAfter = time.Minute
	// moveAfter keeps peers that vouch for different addresses from causing a storm of dials.
	moveAfter = 100 * time.Millisecond
)

// book is where peers were last found. Losing it only means waiting for their hellos.
type book struct {
	Format int               `json:"format"`
	Peers  map[string]string `json:"peers"`
	Seats  map[string]holder `json:"seats"`
}

func (c *Cluster) loadBook() error {
	path := filepath.Join(c.opts.Dir, bookName)
	raw, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(raw, &c.book)
	}
	if c.book.Format > c.tuning.formats.Max {
		return fmt.Errorf("%w: %s has format %d, and this version of Picket supports %v",
			store.ErrFormat, path, c.book.Format, c.tuning.formats)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.opts.Log.Warn("ignoring the remembered peers", zap.String("path", path), zap.Error(err))
		c.book = book{}
	}
	return nil
}

// remember notes changes for saveBook.
func (c *Cluster) remember(f *facts) {
	now := book{Format: f.self.Format, Peers: make(map[string]string, len(f.peers)), Seats: f.holders}
	for id, p := range f.peers {
		now.Peers[id] = p.Addr
	}
	if len(now.Seats) == 0 && (c.stuck || c.cluster != "") {
		now.Seats = c.book.Seats
	}
	if !maps.Equal(now.Peers, c.book.Peers) || !maps.Equal(now.Seats, c.book.Seats) || c.bookTrouble != "" {
		c.book = now
		c.unsaved.Ring()
	}
}

func (c *Cluster) saveBook() {
	c.mu.Lock()
	saved := c.book
	c.mu.Unlock()
	path := filepath.Join(c.opts.Dir, bookName)
	raw, err := json.MarshalIndent(saved, "", "  ")
	if err == nil {
		err = renameio.WriteFile(path, append(raw, '\n'), 0o600, renameio.WithTempDir(c.opts.Dir))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bookTrouble = ""
	if err != nil {
		c.bookTrouble = fmt.Sprintf("The peers' addresses cannot be saved: %v.", err)
	}
}

// tendPeers takes in the monitors that believed peers vouch for, and drops those that are long gone.
func (c *Cluster) tendPeers(f *facts) {
	for _, s := range f.live {
		if f.self.Seated && s.Seated && !f.fellow(s) {
			continue // another cluster's members are its own affair
		}
		for id, addr := range s.Peers {
			if f.takesVouch(id, addr) {
				c.mesh.Introduce(id, addr)
			}
		}
	}
	seated := map[string]bool{}
	for _, h := range f.holders {
		seated[h.ID] = true
	}
	for id, p := range f.peers {
		dead := p.State == Silent || p.State == Refused
		if dead && !seated[id] && f.now.Sub(p.Since) > forgetAfter && !f.member(id) && !f.supervises(id) {
			c.mesh.Drop(id)
		}
	}
	c.mesh.Favour(func(id string) bool { return seated[id] })
	c.gossip.Retain(c.mesh.Knows)
}

// takesVouch never lets hearsay displace a peer that answers.
func (f *facts) takesVouch(id, addr string) bool {
	if known, ok := f.peers[id]; id == f.id || ok && known.Addr == addr {
		return false
	}
	for other, p := range f.peers {
		if other != id && p.Addr != addr {
			continue
		}
		if p.State == Alive || p.State == Unknown || !f.reached(p.Since.Add(moveAfter)) {
			return false
		}
	}
	return true
}

func (f *facts) supervises(id string) bool {
	for _, stake := range f.stakes {
		if slices.Contains(stake.Supervisors, id) {
			return true
		}
	}
	return false
}
