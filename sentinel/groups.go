package sentinel

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/sentinel/config"
	"github.com/picket-ha/picket/sentinel/drive"
	"github.com/picket-ha/picket/sentinel/node"
)

// maxInfoPeriod is shorter than Sentinel's: a new replica cannot be promoted until it has been seen.
const maxInfoPeriod = time.Second

// groupsInBatch is about how many groups are probed at the same instant. Larger batches cost less
// CPU, and hold up other work for longer.
const groupsInBatch = 100

// groupSet is the watched groups. It is replaced, never changed, so lookups need no lock.
type groupSet struct {
	byName map[string]*drive.Group
	sorted []*drive.Group
}

// with returns the set with a group added, or removed if g is nil.
func (s *groupSet) with(name string, g *drive.Group) *groupSet {
	next := &groupSet{byName: make(map[string]*drive.Group, len(s.byName)+1), sorted: slices.Clone(s.sorted)}
	maps.Copy(next.byName, s.byName)
	i, _ := slices.BinarySearchFunc(s.sorted, name, func(g *drive.Group, name string) int { return cmp.Compare(g.Name(), name) })
	if g == nil {
		delete(next.byName, name)
		next.sorted = slices.Delete(next.sorted, i, i+1)
	} else {
		next.byName[name] = g
		next.sorted = slices.Insert(next.sorted, i, g)
	}
	return next
}

func (m *monitor) group(name string) (*drive.Group, bool) {
	g, ok := m.groups.Load().byName[name]
	return g, ok
}

func (m *monitor) pokeAll() {
	for _, g := range m.groups.Load().sorted {
		g.Poke()
	}
}

func (m *monitor) startGroup(c config.Group, seed failover.Seed) {
	g := drive.New(drive.Options{
		ID: m.id, Name: c.Name, Settings: settingsOf(m.config.Load(), c), Seed: seed, Dialer: m.dialer, Monitor: host{m},
	})
	m.reports.mu.Lock()
	defer m.reports.mu.Unlock()
	m.groups.Store(m.groups.Load().with(c.Name, g))
	g.Update(func(s *failover.Supervisor) {
		for id, report := range m.reports.byGroup[c.Name] {
			s.SetReport(id, report)
		}
	})
}

func (m *monitor) stopGroup(g *drive.Group) {
	g.Update(func(s *failover.Supervisor) { s.PublishMaster("-monitor", "") })
	g.Close()
	m.groups.Store(m.groups.Load().with(g.Name(), nil))
	m.quorum.Publish(g.Name(), nil)
	m.quorum.DropStake(g.Name())
	m.unwatched.Ring()
}

func (m *monitor) seed(g config.Group) failover.Seed {
	seed := failover.Seed{
		Master: g.Master, MasterEpoch: g.ConfigEpoch, Replicas: g.Replicas,
		Epoch: m.config.Load().CurrentEpoch, VoteEpoch: g.LeaderEpoch, Peers: map[string]failover.Addr{},
	}
	for _, peer := range g.Peers {
		seed.Peers[peer.ID] = peer.Addr
	}
	return seed
}

// phaseOf puts a group in one of up to ten batches, which share each half second. It is the same on
// every monitor, so a server is woken once for them all.
func phaseOf(group string, groups int) time.Duration {
	batches := uint32(min(max(groups/groupsInBatch, 1), 10))
	return time.Duration(crc32.ChecksumIEEE([]byte(group))%batches) * 500 * time.Millisecond / time.Duration(batches)
}

func settingsOf(c *config.Config, g config.Group) drive.Settings {
	return drive.Settings{
		Settings: failover.Settings{
			Quorum: g.Quorum, DownAfter: g.DownAfter, FailoverTimeout: g.FailoverTimeout, ParallelSyncs: g.ParallelSyncs,
			Safety:            failover.Safety{CrashFailover: g.CrashFailover, Fencing: g.Fencing, ConfirmedReplicas: g.ConfirmedReplicas},
			AnnounceHostnames: c.AnnounceHostnames,
			PingPeriod:        c.Timers.PingPeriod, InfoPeriod: min(c.Timers.InfoPeriod, maxInfoPeriod), HelloPeriod: c.Timers.PublishPeriod,
			Thrifty: len(c.Groups) >= groupsInBatch, Phase: phaseOf(g.Name, len(c.Groups)),
		},
		Access:             node.Access{User: g.AuthUser, Password: g.AuthPass, Renamed: g.Renamed},
		NotificationScript: g.NotificationScript, ClientReconfigScript: g.ClientReconfigScript,
	}
}
