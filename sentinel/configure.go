package sentinel

import (
	"context"
	"net"

	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/config"
)

// The calls in this file change this monitor's own settings. As in Sentinel, they reach no other
// monitor, and so work in a minority too.

// edit applies a change to a copy of the config, keeps it even if it ends in an error, and saves.
func (m *monitor) edit(change func(c *config.Config) error) error {
	m.editing.Lock()
	c := *m.config.Load()
	err := change(&c)
	m.config.Store(&c)
	m.editing.Unlock()
	if saveErr := m.save(); err == nil {
		return saveErr
	}
	return err
}

func (b backend) Watch(name, host, port, quorum string) error {
	if _, err := b.config.Load().NewGroup(name, host, port, quorum); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	if _, err := net.DefaultResolver.LookupHost(ctx, host); err != nil {
		return config.ErrBadHost
	}
	return b.edit(func(c *config.Config) error {
		group, err := c.NewGroup(name, host, port, quorum)
		if err != nil {
			return err
		}
		c.PutGroup(group)
		if _, removed := b.renewal.removed.Load(name); removed {
			b.renewal.renewed.Store(name, true)
		}
		seed := b.seed(group)
		seed.Requested = true
		b.addGroup(group, seed).Start(0)
		b.rebatch(c, len(c.Groups)-1)
		return nil
	})
}

func (b backend) Remove(name string) error {
	return b.edit(func(c *config.Config) error {
		g, watched := b.group(name)
		if !watched {
			return api.ErrNoSuchGroup
		}
		if b.view.Load().Leader == "" {
			b.renewal.removed.Store(name, true)
		}
		b.stopGroup(g)
		c.CurrentEpoch = max(c.CurrentEpoch, g.Memory().Epoch)
		c.RemoveGroup(name)
		b.rebatch(c, len(c.Groups)+1)
		return nil
	})
}

func (b backend) Set(name string, words []string) error {
	return b.edit(func(c *config.Config) error {
		group, configured := c.Group(name)
		g, watched := b.group(name)
		if !configured || !watched {
			return api.ErrNoSuchGroup
		}
		applied, err := c.SetOptions(&group, words)
		c.PutGroup(group)
		g.Configure(settingsOf(c, group), applied...)
		return err
	})
}

func (b backend) ConfigSet(words []string) error {
	return b.edit(func(c *config.Config) error {
		defer b.reconfigure(c)
		return c.Set(words)
	})
}

func (b backend) SetTimers(words []string) error {
	return b.edit(func(c *config.Config) error {
		defer b.reconfigure(c)
		return c.Timers.Set(words)
	})
}

// rebatch keeps the settings that follow from the number of groups in step with it.
func (m *monitor) rebatch(c *config.Config, before int) {
	if len(c.Groups)/groupsInBatch != before/groupsInBatch {
		m.reconfigure(c)
	}
}

func (m *monitor) reconfigure(c *config.Config) {
	m.options.SetLogLevel(c.Log.Level)
	m.scripts.SetTimers(scriptTimers(c))
	for _, group := range c.Groups {
		if g, watched := m.group(group.Name); watched {
			g.Configure(settingsOf(c, group))
		}
	}
}

func (b backend) ConfigGet() []api.Setting { return apiSettings(b.config.Load().Settings()) }
func (b backend) Timers() []api.Setting    { return apiSettings(b.config.Load().Timers.Settings()) }
func (b backend) FlushConfig() error       { return b.save() }

func apiSettings(settings []config.Setting) []api.Setting {
	converted := make([]api.Setting, len(settings))
	for i, setting := range settings {
		converted[i] = api.Setting(setting)
	}
	return converted
}
