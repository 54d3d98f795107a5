// Package gateway puts the pieces together: a proxy whose every message is
// judged or, in learn mode, recorded and learned from.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"icsdqn/internal/events"
	"icsdqn/internal/proxy"
	"icsdqn/policy"
	"icsdqn/record"
)

// lossReportPeriod is how often dropped alerts and shed records are logged.
const lossReportPeriod = 5 * time.Second

// Config is what a Gateway starts with.
type Config struct {
	// Listen and Device are host:port.
	Listen, Device string
	Mode           policy.Mode
	// Data is the folder of learn mode's pool and checkpoint.
	Data string
	// Model, if not empty, is the checkpoint to judge with in place of the one
	// in Data. Learn mode writes a copy of its checkpoint there.
	Model  string
	Alerts events.Sink
	Log    *slog.Logger

	firstCheckpoint time.Duration // in place of firstWait, for tests
}

// A Gateway stands between Modbus/TCP clients and one device.
type Gateway struct {
	log      *slog.Logger
	listener net.Listener
	device   netip.AddrPort
	alerts   *events.Queue
	learning *learning // nil unless it started in learn mode

	// engine judges, and is nil in learn mode.
	engine                     atomic.Pointer[policy.Engine]
	messages, flagged, blocked atomic.Uint64
}

// Counts is what a Gateway has seen since it started.
type Counts struct{ Messages, Flagged, Blocked uint64 }

// Open does everything that can fail at the start, and begins to listen. The
// caller must then call Serve.
func Open(c Config) (*Gateway, error) {
	g := &Gateway{log: c.Log}
	var err error
	if g.device, err = resolveDevice(c.Device); err != nil {
		return nil, err
	}
	var modelPath string
	var training *policy.Training
	if c.Mode != policy.Learn {
		if modelPath, training, err = g.loadModel(c); err != nil {
			return nil, err
		}
	}
	if g.listener, err = listen(c.Listen, g.device); err != nil {
		return nil, err
	}
	if c.Mode == policy.Learn {
		if g.learning, err = openLearning(c); err != nil {
			return nil, errors.Join(err, g.listener.Close())
		}
	}
	g.alerts = events.NewQueue(c.Alerts)
	g.log.Info("listening", "address", g.Addr(), "device", g.device, "mode", c.Mode)
	if c.Mode == policy.Learn {
		g.log.Info("all traffic is taken as normal", "data", c.Data)
	} else {
		logTraining(g.log, "judging with a checkpoint", modelPath, training)
	}
	return g, nil
}

// Addr returns the address that clients connect to.
func (g *Gateway) Addr() string { return g.listener.Addr().String() }

// Counts returns the counts so far. A message is counted before it is
// forwarded or refused.
func (g *Gateway) Counts() Counts {
	return Counts{g.messages.Load(), g.flagged.Load(), g.blocked.Load()}
}

// Switch changes the mode and the model in one step, between two messages,
// and drops no connection. Learn mode takes no model.
func (g *Gateway) Switch(mode policy.Mode, model *policy.Model) error {
	if mode == policy.Learn {
		if g.learning == nil {
			return errNoPool
		}
		if g.engine.Load() != nil {
			g.learning.pool.EndWindow()
			g.engine.Store(nil)
		}
		return nil
	}
	if model == nil {
		return fmt.Errorf("%s mode needs a model", mode)
	}
	bound, err := model.Bind(g.device.Addr())
	if err != nil {
		return err
	}
	g.engine.Store(policy.NewEngine(bound, mode))
	return nil
}

// Serve forwards until ctx ends, then releases everything. In learn mode it
// makes a last checkpoint before it returns.
func (g *Gateway) Serve(ctx context.Context) error {
	g.probeDevice(ctx) // before any client, as some devices take one connection
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() { g.reportLosses(ctx) })
	if g.learning != nil {
		background.Go(func() { g.learnPeriodically(ctx) })
	}
	err := proxy.Serve(ctx, g.listener, proxy.Config{Device: g.device.String(), Judge: g.judge, Log: g.log})
	stop()
	background.Wait()

	if lost := g.alerts.Close(); lost > 0 {
		g.log.Warn(alertsDropped, "total", lost)
	}
	if g.learning != nil {
		err = errors.Join(err, g.finishLearning(context.WithoutCancel(ctx)))
	}
	counts := g.Counts()
	g.log.Info("stopped", "messages", counts.Messages, "flagged", counts.Flagged, "blocked", counts.Blocked)
	return err
}

// judge is the forwarding path. Nothing in it may wait.
func (g *Gateway) judge(r *record.Record) (block bool) {
	g.messages.Add(1)
	engine := g.engine.Load()
	if engine == nil {
		g.learning.add(r)
		return false
	}
	verdict := engine.Judge(r)
	if verdict.Alert {
		g.flagged.Add(1)
		g.alerts.Add(r, verdict)
	}
	if verdict.Block {
		g.blocked.Add(1)
	}
	return verdict.Block
}

const alertsDropped = "alerts were dropped, because their reader is slow or gone; judging is not affected"

func (g *Gateway) reportLosses(ctx context.Context) {
	var dropped, shed uint64
	report := func(message string, total uint64, reported *uint64) {
		if total > *reported {
			g.log.Warn(message, "total", total)
			*reported = total
		}
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(lossReportPeriod):
			report(alertsDropped, g.alerts.Dropped(), &dropped)
		}
		if g.learning != nil {
			report("messages were forwarded but not recorded, because the disk is slow or full", g.learning.pool.Shed(), &shed)
		}
	}
}
