package config

import (
	"strings"
	"time"
)

// Timers are the periods of SENTINEL DEBUG. They are never saved.
type Timers struct {
	InfoPeriod             time.Duration
	PingPeriod             time.Duration
	AskPeriod              time.Duration
	PublishPeriod          time.Duration
	DefaultDownAfter       time.Duration
	DefaultFailoverTimeout time.Duration
	TiltTrigger            time.Duration
	TiltPeriod             time.Duration
	ReplicaReconfTimeout   time.Duration
	MinLinkReconnectPeriod time.Duration
	ElectionTimeout        time.Duration
	ScriptMaxRuntime       time.Duration
	ScriptRetryDelay       time.Duration
}

var defaultTimers = Timers{
	InfoPeriod:             10 * time.Second,
	PingPeriod:             time.Second,
	AskPeriod:              time.Second,
	PublishPeriod:          2 * time.Second,
	DefaultDownAfter:       30 * time.Second,
	DefaultFailoverTimeout: 3 * time.Minute,
	TiltTrigger:            2 * time.Second,
	TiltPeriod:             30 * time.Second,
	ReplicaReconfTimeout:   10 * time.Second,
	MinLinkReconnectPeriod: 15 * time.Second,
	ElectionTimeout:        10 * time.Second,
	ScriptMaxRuntime:       time.Minute,
	ScriptRetryDelay:       30 * time.Second,
}

func (t *Timers) fields() []field {
	ms := func(p *time.Duration) value { return duration(p, time.Millisecond, 1) }
	return []field{
		{"info-period", ms(&t.InfoPeriod)},
		{"ping-period", ms(&t.PingPeriod)},
		{"ask-period", ms(&t.AskPeriod)},
		{"publish-period", ms(&t.PublishPeriod)},
		{"default-down-after", ms(&t.DefaultDownAfter)},
		{"default-failover-timeout", ms(&t.DefaultFailoverTimeout)},
		{"tilt-trigger", ms(&t.TiltTrigger)},
		{"tilt-period", ms(&t.TiltPeriod)},
		{"slave-reconf-timeout", ms(&t.ReplicaReconfTimeout)},
		{"min-link-reconnect-period", ms(&t.MinLinkReconnectPeriod)},
		{"election-timeout", ms(&t.ElectionTimeout)},
		{"script-max-runtime", ms(&t.ScriptMaxRuntime)},
		{"script-retry-delay", ms(&t.ScriptRetryDelay)},
	}
}

// Settings lists the timers in milliseconds, named and ordered as SENTINEL DEBUG replies.
func (t *Timers) Settings() []Setting {
	var settings []Setting
	for _, f := range t.fields() {
		settings = append(settings, Setting{strings.ToUpper(f.name), f.get()})
	}
	return settings
}

// Set applies the pairs of SENTINEL DEBUG from left to right. Those before a bad one stay applied.
func (t *Timers) Set(words []string) error {
	for ; len(words) > 0; words = words[2:] {
		f, ok := findField(t.fields(), words[0])
		if !ok || len(words) < 2 {
			return unknownOption("DEBUG", words[0])
		}
		if f.set(words[1]) != nil {
			return invalidArgument("DEBUG", words[0], words[1])
		}
	}
	return nil
}
