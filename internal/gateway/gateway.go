// Package gateway puts the pieces together, in two halves. The links (links.go)
// carry traffic and show each message to a function. The rest is behind that
// function: it judges the message or, in learn mode, records it to learn from.
package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/events"
	"icsdqn/policy"
	"icsdqn/record"
)

// lossReportPeriod is how often dropped alerts and shed records are logged.
const lossReportPeriod = 5 * time.Second

// Config is what a Gateway starts with.
type Config struct {
	config.Config
	Alerts events.Sink
	Log    *slog.Logger

	firstCheckpoint time.Duration // in place of firstWait, for tests
}

// A Gateway stands between clients and devices.
type Gateway struct {
	log      *slog.Logger
	links    *links
	motion   *motion
	alerts   *events.Queue
	api      control.Mux
	learning *learning // nil unless it started in learn mode

	changing sync.Mutex // guards the next two, and orders the changes of engine
	settings config.Config
	stopping bool

	// engine judges, and is nil in learn mode.
	engine                     atomic.Pointer[policy.Engine]
	messages, flagged, blocked atomic.Uint64
}

// Counts is what a Gateway has seen since it started.
type Counts struct{ Messages, Flagged, Blocked uint64 }

// Open does everything that can fail at the start, and begins to listen. The
// caller must then call Serve.
func Open(c Config) (*Gateway, error) {
	loaded, err := loadModel(&c.Config)
	if err != nil {
		return nil, err
	}
	g := &Gateway{log: c.Log, settings: c.Config}
	g.links = newLinks(g.judge, c.Log)
	if g.motion, err = openMotion(g, &c.Config); err == nil {
		err = g.motion.allows(c.Motion, c.Mode, loaded.model)
	}
	if err == nil {
		err = g.links.apply(&c.Config)
	}
	if err == nil && c.Mode == policy.Learn {
		g.learning, err = openLearning(c)
	}
	if err != nil {
		g.links.close()
		g.motion.close()
		return nil, err
	}
	g.alerts = events.NewQueue(c.Alerts)
	g.use(c.Mode, loaded.model)
	g.serveRoutes()
	g.announce(loaded)
	return g, nil
}

func (g *Gateway) announce(loaded loadedModel) {
	g.links.announce(&g.settings)
	if g.settings.Mode == policy.Learn {
		g.log.Info("all traffic is taken as normal", "data", g.settings.Data)
	} else {
		logTraining(g.log, "judging with a checkpoint", loaded.path, loaded.training)
	}
	if g.settings.Mode == policy.Enforce {
		adviseEnforcing(g.log, loaded.training, g.settings.Rules)
	}
}

// Counts returns the counts so far. A message is counted before it is
// forwarded or refused.
func (g *Gateway) Counts() Counts {
	bus := g.motion.counts()
	return Counts{g.messages.Load() + bus.Records, g.flagged.Load() + bus.Flagged, g.blocked.Load() + bus.Blocked}
}

// Switch changes the mode and the model in one step, between two messages,
// and drops no connection. Learn mode takes no model.
func (g *Gateway) Switch(mode policy.Mode, model *policy.Model) (err error) {
	g.changing.Lock()
	defer g.changing.Unlock()
	switch {
	case mode == policy.Learn && g.learning == nil:
		return errNoPool
	case mode == policy.Learn:
	case model == nil:
		return fmt.Errorf("%s mode needs a model", mode)
	default:
		if model, err = bind(model, &g.settings); err != nil {
			return err
		}
	}
	if err := g.motion.allows(g.settings.Motion, mode, model); err != nil {
		return err
	}
	g.use(mode, model)
	return nil
}

// use takes a bound model.
func (g *Gateway) use(mode policy.Mode, model *policy.Model) {
	g.links.taps.expect(mode, model)
	g.motion.use(g.settings.Motion, mode, model)
	switch engine := g.engine.Load(); {
	case mode != policy.Learn:
		if engine == nil {
			engine = policy.NewEngine(model, mode)
		}
		engine.Update(model, mode, g.settings.Rules)
		g.engine.Store(engine)
	case engine != nil:
		g.learning.pool.EndWindow()
		g.engine.Store(nil)
	}
}

// Serve forwards until ctx ends, then releases everything. In learn mode it
// makes a last checkpoint before it returns.
func (g *Gateway) Serve(ctx context.Context) (err error) {
	g.links.start(ctx)
	var background sync.WaitGroup
	background.Go(func() { g.reportLosses(ctx) })
	background.Go(func() { g.motion.serve(ctx) })
	if g.learning != nil {
		background.Go(func() { g.learnPeriodically(ctx) })
	}
	<-ctx.Done()
	g.changing.Lock()
	g.stopping = true
	g.changing.Unlock()
	g.links.close()
	background.Wait()

	if lost := g.alerts.Close(); lost > 0 {
		g.log.Warn(alertsDropped, "total", lost)
	}
	if g.learning != nil {
		err = g.finishLearning(context.WithoutCancel(ctx))
	}
	counts := g.Counts()
	g.log.Info("stopped", "messages", counts.Messages, "flagged", counts.Flagged, "blocked", counts.Blocked)
	return err
}

// judge is the forwarding path. Nothing in it may wait.
func (g *Gateway) judge(r *record.Record, inline bool) (block bool) {
	g.messages.Add(1)
	engine := g.engine.Load()
	if engine == nil {
		g.learning.add(r)
		return false
	}
	verdict := engine.Judge(r)
	if verdict.Block = verdict.Block && inline; inline {
		g.motion.judge(r, &verdict)
	}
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
