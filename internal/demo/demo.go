// Package demo shows the real gateway at work on a simulated gas pipeline and arm.
// Every outcome that it prints is taken from the device's own log or from
// what the master received.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"icsdqn/internal/control"
	"icsdqn/internal/events"
	"icsdqn/internal/sim"
	"icsdqn/policy"
)

const (
	learnCycles = 5000
	// learnTime cuts learning short on a machine too busy to keep the pace.
	learnTime = 20 * time.Second
	// Normal cycles in enforce mode: before the attacks, and after each.
	openingCycles = 300
	quietCycles   = 50
)

// A show is one run of the demo.
type show struct {
	*plant
	out      io.Writer
	progress func(stage string, done, total int)

	// Normal requests in enforce mode.
	sent, refused int
}

// Run plays the demo and tells it on out.
func Run(ctx context.Context, out io.Writer, progress func(stage string, done, total int)) (err error) {
	s := &show{out: out, progress: progress}
	if s.plant, err = startPlant(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()

	s.say("A simulated gas pipeline, behind the real gateway, all on this machine:\n")
	s.say("    master  ->  icsdqn %s  ->  controller %s\n", s.gateway.Addr(), s.device.Addr)
	s.say("The master reads the pressure and writes the settings. Now and then an")
	s.say("operator moves the setpoint between %d and %d kPa.", sim.GasLowestSetpoint, sim.GasHighestSetpoint)
	for _, act := range []func(context.Context) error{s.learn, s.enforce, s.attack, s.arm} {
		if err := act(ctx); err != nil {
			return err
		}
	}
	s.say("\nTo stand in front of a real device, see 'icsdqn run --help'.")
	return nil
}

func (s *show) say(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *show) learn(ctx context.Context) error {
	s.say("\n1. Learn, from normal traffic alone: no register map, no labelled attacks.")
	start := time.Now()
	for cycle := 0; cycle < learnCycles && time.Since(start) < learnTime; cycle++ {
		s.progress("watching", cycle, learnCycles)
		if _, err := s.cycle(ctx); err != nil {
			return err
		}
	}
	s.say("   Recorded %d messages in %.1f s.", s.gateway.Counts().Messages, time.Since(start).Seconds())

	start = time.Now()
	if err := s.gateway.Steward().SetMode(control.WithUser(ctx, "demo"), policy.Enforce, s.progress); err != nil {
		return err
	}
	s.say("   Trained the deep Q-network on them in %.1f s.", time.Since(start).Seconds())
	return nil
}

func (s *show) enforce(ctx context.Context) error {
	s.say("\n2. Enforce, while the plant carries on.")
	if err := s.runNormally(ctx, openingCycles); err != nil {
		return err
	}
	s.say("   %d of %d normal requests passed.", s.sent-s.refused, s.sent)
	return nil
}

// runNormally runs the plant for some cycles, and owns up to false alarms.
func (s *show) runNormally(ctx context.Context, cycles int) error {
	refused := 0
	for range cycles {
		n, err := s.cycle(ctx)
		if err != nil {
			return err
		}
		refused += n
	}
	s.sent += cycles * requestsPerCycle
	s.refused += refused
	if alert := s.firstNewAlert(); alert != nil {
		s.say("\n   FALSE ALARM on normal traffic (requests refused: %d)\n            %s", refused, why(alert))
	}
	return nil
}

func (s *show) attack(ctx context.Context) error {
	s.say("\n3. Attack, from the master's own machine, between normal cycles.")
	blocked := 0
	for _, a := range attacks {
		s.device.TakeLog()
		landed, err := a.launch(s.plant)
		if err != nil {
			return fmt.Errorf("%s: %w", a.goal, err)
		}
		if landed {
			s.say("\n   PASSED   %s", a.goal)
		} else {
			s.say("\n   BLOCKED  %s", a.goal)
			blocked++
		}
		if alert := s.firstNewAlert(); alert != nil {
			s.say("            %s", why(alert))
		} else {
			s.say("            no alert: %s", cmp.Or(a.excuse, "the model missed it"))
		}
		if err := s.runNormally(ctx, quietCycles); err != nil {
			return err
		}
	}
	s.say("\nBlocked %d of %d attacks, and %d of %d normal requests.", blocked, len(attacks), s.refused, s.sent)
	s.say("An attack counts as blocked only if the controller's own log shows that it never")
	s.say("arrived or, for a forged reading, if the master never got it.")
	return nil
}

func why(alert *events.Event) string {
	return alert.Verdict.Source.String() + ": " + alert.Verdict.Reason(alert.Record)
}
