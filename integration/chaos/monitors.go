package main

import (
	"context"
	"fmt"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func (r *round) killMonitor() string { return r.stopMonitor(pick(r, r.Monitors), true) }

func (r *round) freezeMonitor() string { return r.stopMonitor(pick(r, r.Monitors), false) }

func (r *round) stopMonitor(m *harness.Monitor, kill bool) string {
	switch {
	case !m.Up():
		return ""
	case kill:
		m.Kill()
	default:
		m.Freeze()
	}
	r.disturbed = true
	return m.Name
}

func (r *round) switchOver() string {
	m := pick(r, r.Monitors)
	if !m.Up() {
		return ""
	}
	reply, err := m.Do("SENTINEL", "FAILOVER", r.Name).Text()
	if err != nil {
		reply = err.Error()
	}
	return fmt.Sprintf("%s answers %.80s", m.Name, reply)
}

// driverSteps are events that only the driver of an operation publishes.
var driverSteps = []string{"+elected-leader", "+selected-slave", "+failover-state-wait-promotion", "+promoted-slave"}

// stopDriver provokes an operation, and kills or freezes the first monitor to reach a step of it.
func (r *round) stopDriver() string {
	step, kill, byCrash := pick(r, driverSteps), r.random.IntN(2) == 0, r.random.IntN(2) == 0
	if len(harness.Up(r.Monitors)) < len(r.Monitors) {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.downAfter+2*time.Second)
	defer cancel()
	driver := r.firstToPublish(ctx, step)

	// The reply to a request may never come, so nothing waits for it.
	cause := "a request"
	if master := r.announced.latest(); byCrash && r.crash(master) != "" {
		cause = "a crash of " + master.Name
	} else {
		go pick(r, r.Monitors).Do("SENTINEL", "FAILOVER", r.Name)
	}
	select {
	case m := <-driver:
		return fmt.Sprintf("%s at %s, after %s (killed: %v)", r.stopMonitor(m, kill), step, cause, kill)
	case <-ctx.Done():
		r.record("provoke an operation in vain", cause)
		return ""
	}
}

func (r *round) firstToPublish(ctx context.Context, channel string) <-chan *harness.Monitor {
	first := make(chan *harness.Monitor, len(r.Monitors))
	for _, m := range r.Monitors {
		client := m.Client()
		subscription := client.Subscribe(ctx, channel)
		context.AfterFunc(ctx, func() { subscription.Close(); client.Close() })
		if _, err := subscription.Receive(ctx); err != nil {
			continue
		}
		go func() {
			if _, err := subscription.ReceiveMessage(ctx); err == nil {
				first <- m
			}
		}()
	}
	return first
}

// chooseAmnesiac picks the monitor that loses its disk in this round; nil if one already has.
func (r *round) chooseAmnesiac() *harness.Monitor {
	if r.amnesiac != nil {
		return nil
	}
	r.amnesiac, r.disturbed = pick(r, r.Monitors), true
	return r.amnesiac
}

func (r *round) wipeMonitor() string {
	m := r.chooseAmnesiac()
	if m == nil {
		return ""
	}
	hit, rebuildConfig := m.Name, r.random.IntN(2) == 0
	m.Kill()
	if rebuildConfig {
		m.ResetConfig()
		hit += ", and its config"
	}
	r.startWiped(m)
	return hit
}

// wipeMostMonitors has a round to itself, as the monitors forget what they were doing.
func (r *round) wipeMostMonitors() {
	monitors := r.Monitors
	if spared := pick(r, monitors); r.random.IntN(2) == 0 {
		monitors = harness.Except(monitors, spared)
	}
	r.record("wipe most monitors' disks", fmt.Sprint(monitors))
	harness.Kill(monitors...)
	for _, m := range monitors {
		r.startWiped(m)
	}
}

// startWiped starts a monitor that is down as a newcomer, which cannot know what it announced before.
func (r *round) startWiped(m *harness.Monitor) {
	r.announced.forget(m)
	m.Wipe()
	m.Start()
	r.announced.watch(m)
}

func (r *round) replaceMonitor() string {
	old := r.chooseAmnesiac()
	if old == nil {
		return ""
	}
	r.RemoveMonitor(old)
	r.announced.forget(old)
	m := r.AddMonitor(harness.MonitorOptions{Host: old.Host})
	r.announced.watch(m)
	r.replaced = true
	return fmt.Sprintf("%s by %s", old.Name, m)
}
