// Package rig puts the simulated arm behind a real Guard, for the demo, the
// tests and the benchmarks.
package rig

import (
	"context"
	"sync"
	"time"

	"icsdqn/internal/bridge"
	"icsdqn/internal/events"
	"icsdqn/internal/guard"
	"icsdqn/internal/learner"
	"icsdqn/internal/sim"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/replay"
	"icsdqn/statemonitor"
)

// A Rig is a Cell whose frames pass through a Guard, over an in-memory link
// unless its Exchange is changed.
type Rig struct {
	*sim.Cell
	Guard *guard.Guard
	// Pool, if not nil, records what is judged, as a gateway's does.
	Pool *replay.Pool

	mu      sync.Mutex // guards the rest, for a Guard on a real bridge
	learned record.Window
	alerts  []events.Event
}

// New returns a Rig in learn mode, with the cell switched off.
func New(seed uint64, cycle time.Duration) *Rig {
	r := &Rig{Cell: sim.NewCell(seed, cycle)}
	r.Reboot()
	return r
}

// Reboot replaces the Guard by a new one, in learn mode.
func (r *Rig) Reboot() {
	r.Guard = guard.New(nil, guard.Hooks{
		Learn: func(learned *record.Record) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.learned.Append(learned, record.Normal)
		},
		Alert: func(flagged *record.Record, v policy.Verdict) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.alerts = append(r.alerts, events.Event{Record: new(flagged.Clone()), Verdict: v})
		},
		Judged: func(judged *record.Record, _ policy.Verdict) {
			if r.Pool != nil {
				r.Pool.Add(judged, replay.Mark{})
			}
		},
		Changed: func() {},
	})
	r.Exchange = bridge.Link{Inspector: r.Guard, Slaves: r.Process}.Exchange
}

// Work plays normal cycles of the arm.
func (r *Rig) Work(cycles int) error {
	for range cycles {
		if err := r.Play(r.Arm.Cycles(1).Samples); err != nil {
			return err
		}
	}
	return nil
}

// Train makes a model of what the Guard has seen in learn mode. Progress may be nil.
func (r *Rig) Train(ctx context.Context, search statemonitor.Search, progress func(stage string, done, total int)) (*learner.Result, error) {
	windows, settings := r.TakeLearned(search)
	return learner.Train(ctx, windows, settings, progress)
}

// TakeLearned returns what Train would train on, and how.
func (r *Rig) TakeLearned(search statemonitor.Search) ([]record.Window, learner.Settings) {
	settings := learner.DefaultSettings().Frugal()
	settings.Motion = learner.Motion{Image: r.Guard.Status().Image, Arm: r.Wiring(), Search: search}
	r.mu.Lock()
	defer r.mu.Unlock()
	windows := []record.Window{r.learned}
	r.learned = record.Window{}
	return windows, settings
}

// TakeAlerts returns the alerts since the last call.
func (r *Rig) TakeAlerts() []events.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	alerts := r.alerts
	r.alerts = nil
	return alerts
}
