// Package gateway puts the pieces together. The links (links.go) carry traffic
// and show each message to a function, which judges it. All that may wait, from
// the disk to the learner, is left to a steward.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/events"
	"icsdqn/internal/fleet"
	"icsdqn/internal/pause"
	"icsdqn/internal/steward"
	"icsdqn/policy"
	"icsdqn/record"
)

// lossReportPeriod is how often dropped alerts are logged.
const lossReportPeriod = 5 * time.Second

// Config is what a Gateway starts with.
type Config struct {
	config.Config
	Alerts events.Sink
	Log    *slog.Logger
	// Timed, if not nil, is told how long some of the messages were kept. It is
	// called on the forwarding path.
	Timed func(record.Protocol, time.Duration)
	// Wires, if not nil, stands in for the EtherCAT interfaces.
	Wires Wires
}

// A Gateway stands between clients and devices.
type Gateway struct {
	log     *slog.Logger
	timed   func(record.Protocol, time.Duration)
	links   *links
	motion  *motion
	steward *steward.Steward
	alerts  *events.Queue
	member  *fleet.Member // nil outside a fleet
	api     control.Mux
	socket  *control.Server // nil if it could not be made

	// engine judges, and is nil in learn mode.
	engine                     atomic.Pointer[policy.Engine]
	messages, flagged, blocked atomic.Uint64
}

// Counts is what a Gateway has seen since it started.
type Counts = control.Counts

// Open does everything that can fail at the start, and begins to listen. The
// caller must then call Serve.
func Open(c Config) (_ *Gateway, err error) {
	g := &Gateway{log: c.Log, timed: c.Timed}
	g.links = newLinks(g.judge, c.Log)
	if g.motion, err = openMotion(g, &c.Config, c.Wires); err == nil {
		err = g.links.apply(&c.Config)
	}
	if err == nil {
		g.steward, err = steward.Open(c.Config, steward.Line{Allows: g.allows, Use: g.use, Motion: g.motion.training, Report: g.report}, c.Log)
	}
	if err == nil && c.Fleet != nil {
		if g.member, err = fleet.Open(*c.Fleet, filepath.Join(c.Data, "fleet"), g.steward, &g.api, c.Log); err != nil {
			err = errors.Join(err, g.steward.Close(context.Background()))
		}
	}
	if err != nil {
		g.links.close()
		g.motion.close()
		return nil, err
	}
	g.alerts = events.NewQueue(c.Alerts)
	g.serveRoutes()
	if g.socket, err = control.Listen(c.Data, &g.api); err != nil {
		g.log.Error("traffic is judged and forwarded, but no command can reach the gateway until it is restarted", "error", err)
	}
	g.announce(c.Config)
	return g, nil
}

func (g *Gateway) announce(c config.Config) {
	c.Mode = g.steward.Mode()
	g.links.announce(&c)
	g.steward.Announce()
}

// Steward returns the half that keeps the mode, the model and the verdicts.
func (g *Gateway) Steward() *steward.Steward { return g.steward }

// Counts returns the counts so far. A message is counted before it is
// forwarded or refused.
func (g *Gateway) Counts() Counts {
	bus := g.motion.counts()
	return Counts{Messages: g.messages.Load() + bus.Records, Flagged: g.flagged.Load() + bus.Flagged, Blocked: g.blocked.Load() + bus.Blocked}
}

func (g *Gateway) report(s *control.Status) {
	health := g.Health()
	s.Counts, s.Devices, s.Passive = g.Counts(), health.Devices, health.Passive
	if g.motion.state().hold() != nil {
		s.Troubles = append(s.Troubles, control.ArmHeld)
	}
	if g.member != nil {
		s.Troubles = append(s.Troubles, g.member.Troubles()...)
	}
}

func (g *Gateway) allows(c *config.Config, mode policy.Mode, model *policy.Model) error {
	return g.motion.allows(c.Motion, mode, model)
}

// use changes the mode and the model between two messages, and drops no connection.
func (g *Gateway) use(c *config.Config, mode policy.Mode, model *policy.Model) {
	g.links.taps.expect(mode, model)
	g.motion.use(c.Motion, mode, model)
	var engine *policy.Engine
	if mode != policy.Learn {
		if engine = g.engine.Load(); engine == nil {
			engine = policy.NewEngine(model, mode)
		}
		engine.Update(model, mode, c.Rules)
	}
	g.engine.Store(engine)
}

// Serve forwards until ctx ends, then releases everything. In learn mode it
// makes a last checkpoint before it returns.
func (g *Gateway) Serve(ctx context.Context) (err error) {
	g.links.start(ctx)
	var background sync.WaitGroup
	background.Go(func() { g.reportLosses(ctx) })
	background.Go(func() { g.motion.serve(ctx) })
	background.Go(func() { g.keepFrames(ctx) })
	background.Go(func() { g.steward.Run(ctx) })
	if g.member != nil {
		background.Go(func() { g.member.Run(ctx) })
	}
	<-ctx.Done()
	g.steward.Stop()
	g.links.close()
	if g.socket != nil {
		err = g.socket.Close()
	}
	background.Wait()
	g.motion.save() // a hold may have begun with the very last message

	if lost := g.alerts.Close(); lost > 0 {
		g.log.Warn(alertsDropped, "total", lost)
	}
	err = errors.Join(err, g.steward.Close(context.WithoutCancel(ctx)))
	counts := g.Counts()
	g.log.Info("stopped", "messages", counts.Messages, "flagged", counts.Flagged, "blocked", counts.Blocked)
	return err
}

// judge is the forwarding path. Nothing in it may wait.
func (g *Gateway) judge(r *record.Record, inline bool) (block bool) {
	if g.messages.Add(1)%timedEvery == 0 && inline && g.timed != nil {
		defer func() { g.timed(r.Op.Protocol, time.Since(r.Time)) }()
	}
	engine := g.engine.Load()
	if engine == nil {
		g.steward.Learn(r)
		return false
	}
	verdict := engine.Judge(r)
	if verdict.Block = verdict.Block && inline && !g.steward.Excuses(r); inline {
		g.motion.judge(r, &verdict)
	}
	if g.steward.Judged(r, verdict); verdict.Alert {
		g.flagged.Add(1)
		g.alert(r, verdict)
	}
	if verdict.Block {
		g.blocked.Add(1)
	}
	return verdict.Block
}

func (g *Gateway) alert(r *record.Record, v policy.Verdict) {
	g.steward.Alert(r, v)
	g.alerts.Add(r, v)
}

const alertsDropped = "alerts were dropped, because their reader is slow or gone; judging is not affected"

func (g *Gateway) reportLosses(ctx context.Context) {
	for reported := uint64(0); pause.For(ctx, lossReportPeriod); {
		if total := g.alerts.Dropped(); total > reported {
			g.log.Warn(alertsDropped, "total", total)
			reported = total
		}
	}
}
