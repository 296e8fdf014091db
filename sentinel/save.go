package sentinel

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/quorum/link"
	"github.com/picket-ha/picket/sentinel/config"
)

const (
	// saveDelay keeps these writes from competing with Raft's during a failover.
	saveDelay    = 100 * time.Millisecond
	maxSaveDelay = 10 * time.Second
	saveRetry    = time.Second
	// recordsFile holds the records as last seen. Unlike the Raft log, it can be used with no
	// leader, and outlives the cluster.
	recordsFile = "records.json"
)

type saver struct {
	due link.Bell
	// failure is the error of the last save, if it failed.
	failure atomic.Pointer[string]

	mu      sync.Mutex
	path    string
	written []byte
}

// recall reads the remembered records. Without them a monitor asks its peers and Redis.
func (s *saver) recall(dir string, log *zap.Logger) (map[string]*failover.Record, error) {
	s.path = filepath.Join(dir, recordsFile)
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var groups map[string]*failover.Record
	if err == nil {
		groups, err = decodeRecords(data)
	}
	if _, newer := errors.AsType[newerFormatError](err); newer {
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	if err != nil {
		log.Warn("The remembered records are damaged, and will be learned again", zap.String("file", s.path), zap.Error(err))
		return nil, nil
	}
	s.written = data
	return groups, nil
}

func (m *monitor) keepSaving(ctx context.Context) {
	for delay := saveDelay; await(ctx, m.saver.due, delay); {
		// A save rewrites every group, so with many it waits for more changes to share it, and for a storm to pass.
		patience := min(time.Duration(len(m.groups.Load().sorted)/groupsInBatch)*2*time.Second, maxSaveDelay/2)
		for start := time.Now(); time.Since(start) < patience || m.load.Storm() && time.Since(start) < maxSaveDelay; {
			m.saver.due.Ring()
			if !await(ctx, m.saver.due, saveDelay) {
				return
			}
		}
		if delay = saveDelay; m.save() != nil {
			delay = saveRetry
		}
	}
}

// save writes the settings and all that has been learned. Its error is a reply for a client.
func (m *monitor) save() error {
	s := &m.saver
	s.mu.Lock()
	defer s.mu.Unlock()

	c := *m.config.Load()
	c.Groups = slices.Clone(c.Groups)
	records := map[string]*failover.Record{}
	for i := range c.Groups {
		if g, watched := m.group(c.Groups[i].Name); watched {
			memory := g.Memory()
			c.Groups[i].Learned, c.CurrentEpoch = learned(&c, memory), max(c.CurrentEpoch, memory.Epoch)
			if memory.Remembered != nil {
				brief := *memory.Remembered
				brief.History = nil
				records[g.Name()] = &brief
			}
		}
	}
	err := errors.Join(m.options.Config.Save(c, m.users.ConfigLines()), s.write(encodeRecords(records)))
	if err == nil {
		s.failure.Store(nil)
		return nil
	}
	if s.failure.Swap(new(err.Error())) == nil {
		m.log.Warn("Cannot save the configuration and state; it will be tried again", zap.Error(err))
	}
	s.due.Ring()
	return config.ErrNotSaved
}

func (s *saver) write(data []byte) error {
	if bytes.Equal(data, s.written) {
		return nil
	}
	if err := renameio.WriteFile(s.path, data, 0o600, renameio.WithTempDir(filepath.Dir(s.path))); err != nil {
		return err
	}
	s.written = data
	return nil
}

// learned puts a group's memory in the terms of a config file, which takes names only under resolve-hostnames.
func learned(c *config.Config, memory failover.Seed) config.Learned {
	unwritable := func(addr failover.Addr) bool {
		_, err := netip.ParseAddr(addr.Host)
		return addr.Port == 0 || err != nil && !c.ResolveHostnames
	}
	l := config.Learned{
		Master: memory.Master, ConfigEpoch: memory.MasterEpoch, LeaderEpoch: memory.VoteEpoch,
		Replicas: slices.DeleteFunc(memory.Replicas, unwritable),
	}
	if unwritable(l.Master) {
		l.Master.Host = cmp.Or(memory.MasterIP, l.Master.Host)
	}
	for _, id := range slices.Sorted(maps.Keys(memory.Peers)) {
		if !unwritable(memory.Peers[id]) {
			l.Peers = append(l.Peers, config.Peer{ID: id, Addr: memory.Peers[id]})
		}
	}
	return l
}
