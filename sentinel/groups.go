package sentinel

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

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

// startGroups starts a few at a time. All at once, hundreds would keep each other's answers, and
// those of the other monitors, waiting for long enough to look dead.
func (m *monitor) startGroups() {
	const atOnce, patience = 16, 300 * time.Millisecond
	var starting errgroup.Group
	starting.SetLimit(atOnce)
	for _, g := range m.groups.Load().sorted {
		starting.Go(func() error { g.Start(patience); return nil })
	}
	_ = starting.Wait()
}

// addGroup does not start it.
func (m *monitor) addGroup(c config.Group, seed failover.Seed) *drive.Group {
	g := drive.New(drive.Options{
		ID: m.id, Name: c.Name, Settings: settingsOf(m.config.Load(), c), Seed: seed, Dialer: m.dialer, Monitor: host{m}, Load: &m.load,
	})
	m.reports.mu.Lock()
	defer m.reports.mu.Unlock()
	m.groups.Store(m.groups.Load().with(c.Name, g))
	g.Update(func(s *failover.Supervisor) {
		for id, report := range m.reports.byGroup[c.Name] {
			s.SetReport(id, report)
		}
	})
	return g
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

// phaseOf puts a group in one of up to twenty batches, which share each half second. Work with a
// longer period is spread over those half seconds. The phase is the same on every monitor, so a
// server is woken once for them all.
func phaseOf(group string, groups int) time.Duration {
	const round, rounds = 500 * time.Millisecond, 40
	batches := uint32(min(groups/groupsInBatch, 20))
	if batches == 0 {
		return 0
	}
	return time.Duration(crc32.ChecksumIEEE([]byte(group))%(batches*rounds)) * round / time.Duration(batches)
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
