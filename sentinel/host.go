package sentinel

import (
	"context"
	"os"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/quorum"
	"github.com/picket-ha/picket/sentinel/drive"
)

// simulatedFailureStatus is Sentinel's exit status for SENTINEL SIMULATE-FAILURE.
const simulatedFailureStatus = 99

// host is the monitor as its groups see it.
type host struct{ *monitor }

func (h host) Cluster() *failover.Cluster            { return h.view.Load() }
func (h host) Record(group string) *failover.Record  { return h.records.get(group) }
func (h host) Lost() (stalled, lagged time.Duration) { return h.stalls.read() }
func (h host) Explain(text string)                   { h.log.Info(text) }
func (h host) Remember()                             { h.saver.due.Ring() }

func (h host) Propose(change failover.Change) error {
	ctx, cancel := context.WithTimeout(context.Background(), h.quorum.Patience())
	defer cancel()
	if change.Kind == failover.ChangeConfirm {
		return h.quorum.Sync(ctx)
	}
	if change.Kind == failover.ChangeRegister {
		change.Record.Drained = h.drainedHosts(change.Record.Drained...)
	}
	return h.propose(ctx, change)
}

func (h host) Announced() failover.Addr {
	c := h.config.Load()
	return failover.Addr{Host: c.AnnounceIP, Port: c.AnnouncedPort()}
}

func (h host) Gossip(group string, report failover.Report) {
	h.quorum.Publish(group, mustEncode(report))
}

func (h host) Introduce(id string, addr failover.Addr) { h.quorum.Introduce(id, addr.String()) }

func (h host) Stake(group string, settings drive.Settings, supervisors []string, subject string) {
	_, renewed := h.renewal.renewed.Load(group)
	h.quorum.SetStake(group, quorum.Stake{Quorum: settings.Quorum, Supervisors: supervisors, Subject: subject, Renewed: renewed})
}

func (h host) Publish(settings drive.Settings, event failover.Publish) {
	level := zap.InfoLevel
	if event.Notify {
		level = zap.WarnLevel
	}
	h.announce(level, event.Channel, event.Payload)
	if event.Notify && settings.NotificationScript != "" {
		h.scripts.Enqueue(settings.NotificationScript, event.Channel, event.Payload)
	}
	if channels := h.crashOn.Load(); channels != nil && slices.Contains(*channels, event.Channel) {
		h.log.Warn("Exiting, as SENTINEL SIMULATE-FAILURE asked")
		_ = h.log.Sync()
		os.Exit(simulatedFailureStatus)
	}
}

func (h host) Switched(group string, settings drive.Settings, change failover.Switch) {
	role := "observer"
	if change.Driver {
		role = "leader"
	}
	if settings.ClientReconfigScript != "" {
		h.scripts.Enqueue(settings.ClientReconfigScript, group, role, "start",
			change.From.Host, strconv.Itoa(change.From.Port), change.To.Host, strconv.Itoa(change.To.Port))
	}
}

// announce sends an event to subscribers and to the log.
func (m *monitor) announce(level zapcore.Level, channel, payload string) {
	m.server.Publish(channel, payload)
	m.log.Log(level, channel+" "+payload)
}
