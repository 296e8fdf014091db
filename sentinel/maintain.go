package sentinel

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/api"
)

const (
	maxHostLength   = 255
	maxDrainedHosts = 256
)

func (b backend) Plan(name string, to status.Addr) (operation status.Operation, err error) {
	g, watched := b.group(name)
	if !watched {
		return operation, api.ErrNoSuchGroup
	}
	g.Update(func(s *failover.Supervisor) { operation, err = s.Plan(to) })
	return operation, asReply(err)
}

func (b backend) Pause(ctx context.Context, pattern string, length time.Duration) ([]string, error) {
	pause := &failover.Pause{}
	if length > 0 {
		pause.Until = time.Now().Add(length)
	}
	return b.changeAll(ctx, pattern, failover.Change{Kind: failover.ChangePause, Pause: pause})
}

func (b backend) Resume(ctx context.Context, pattern string) ([]string, error) {
	return b.changeAll(ctx, pattern, failover.Change{Kind: failover.ChangePause})
}

func (b backend) Drain(ctx context.Context, host string) ([]string, error) {
	if err := checkHost(host); err != nil {
		return nil, err
	}
	if len(b.drainedHosts(host)) > maxDrainedHosts {
		return nil, fmt.Errorf("%d hosts are drained already, which is the limit", maxDrainedHosts)
	}
	return b.changeAll(ctx, "*", failover.Change{Kind: failover.ChangeDrain, Host: host})
}

func (b backend) Undrain(ctx context.Context, host string) ([]string, error) {
	if err := checkHost(host); err != nil {
		return nil, err
	}
	return b.changeAll(ctx, "*", failover.Change{Kind: failover.ChangeUndrain, Host: host})
}

func checkHost(host string) error {
	if host == "" || len(host) > maxHostLength || strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' }) {
		return fmt.Errorf("%.64q is not a host name or an IP address", host)
	}
	return nil
}

// changeAll commits a change to each of the cluster's groups that match, whoever watches them.
// Proposals made together share their disk writes.
func (m *monitor) changeAll(ctx context.Context, pattern string, change failover.Change) ([]string, error) {
	if view := m.view.Load(); !view.Majority || !view.Current {
		return nil, api.ErrNoQuorum
	}
	var names []string
	for name, record := range m.records.all() {
		if record.Exists() && glob.Match(pattern, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var proposals sync.WaitGroup
	failures := make([]error, len(names))
	for i, name := range names {
		change := change
		change.Group, change.By = name, m.id
		proposals.Go(func() { failures[i] = m.propose(ctx, change) })
	}
	proposals.Wait()
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		return nil, fmt.Errorf("the change may not have reached %s and others, so send it again: %w", names[i], failures[i])
	}
	return names, nil
}

// drainedHosts lists the hosts that any group is kept off. A new group is kept off them too.
func (m *monitor) drainedHosts(besides ...string) []string {
	hosts := slices.Clone(besides)
	for _, record := range m.records.all() {
		hosts = append(hosts, record.Drained...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
