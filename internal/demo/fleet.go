package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"icsdqn/internal/control"
	"icsdqn/internal/fleet"
	"icsdqn/internal/hub"
	"icsdqn/internal/pause"
	"icsdqn/internal/sim"
	"icsdqn/internal/verdicts"
)

const (
	// fleetPeriod is how often the gateways report, in place of some seconds.
	fleetPeriod = 250 * time.Millisecond
	// fleetPatience bounds the wait for the hub's network on a very busy machine.
	fleetPatience = 5 * time.Minute
	// Normal cycles before an attack, and to check a new network with.
	leadCycles, checkCycles = 200, 1000
)

// A fleetShow is one run of the fleet's demo.
type fleetShow struct {
	out  io.Writer
	hub  *hub.Hub
	a, b *site
}

// RunFleet plays two gateways and a hub, and tells it on out.
func RunFleet(ctx context.Context, out io.Writer, progress func(stage string, done, total int)) (err error) {
	dir, err := makeFolder()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &fleetShow{out: out}
	folder := hub.Folder(filepath.Join(dir, "hub"))
	settings := hub.Settings{Folder: folder, Listen: netip.MustParseAddrPort("127.0.0.1:0"), Period: fleetPeriod}
	if s.hub, err = hub.Open(ctx, settings, slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	stopHub := inBackground(func(ctx context.Context) error { s.hub.Serve(ctx); return nil })
	defer func() { err = errors.Join(err, stopHub()) }()
	if s.a, err = gasSite("A"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.a.stop()) }()
	if s.b, err = tankSite("B"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.b.stop()) }()

	s.say("Two simulated plants, each behind a real gateway, and a hub, all on this machine:\n")
	s.say("    gas pipeline  <-  gateway A  <-+")
	s.say("                                   +->  hub (NATS over TLS, %s)", s.hub.Address())
	s.say("    waterworks    <-  gateway B  <-+")
	s.say("\n1. Each gateway learns its own plant from normal traffic, enrols, and enforces.")
	for _, site := range []*site{s.a, s.b} {
		member := &fleet.Settings{Servers: fleet.Servers{URLs: []string{s.hub.Address()}}, Period: fleetPeriod}
		if err := folder.Enrol(site.name, func(c *fleet.Credential) error { member.Credential = c; return nil }); err != nil {
			return err
		}
		if err := site.train(ctx, dir, progress); err != nil {
			return err
		}
		if err := site.start(dir, member); err != nil {
			return err
		}
	}
	return s.play(ctx)
}

func (s *fleetShow) say(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *fleetShow) play(ctx context.Context) error {
	s.say("\n2. Attack both. Throw a setting from end to end of its usual range, every %d cycles:", swingHold)
	s.say("   A's setpoint between %d and %d kPa, and B's chlorine pump between %d and %d strokes.",
		sim.GasLowestSetpoint, sim.GasHighestSetpoint, sim.TankLowestDose, sim.TankHighestDose)
	_, atA, err := s.attack(ctx, s.a)
	if err != nil {
		return err
	}
	before, _, err := s.attack(ctx, s.b)
	if err != nil {
		return err
	}

	s.say("\n3. An operator confirms the attack at A. No one says anything about B.")
	request := control.VerdictRequest{Label: verdicts.Attack, Selection: atA}
	outcome, err := control.GiveVerdict.Call(control.WithUser(ctx, "demo"), control.Direct(s.a.gateway.Handler()), request)
	if err != nil {
		return err
	}
	s.say("   The verdict covers %d writes. A shares their states, which name no register or value.", outcome.Verdict.Messages)

	s.say("\n4. The hub trains a network on both sites' experience, and signs it.")
	if err := s.awaitNetwork(ctx); err != nil {
		return err
	}

	s.say("\n5. B's plant carries on, and is attacked in the same way again.")
	refused, err := s.b.runNormally(ctx, checkCycles)
	if err != nil {
		return err
	}
	s.say("   %d of %d normal requests passed.", checkCycles*requestsPerCycle-refused, checkCycles*requestsPerCycle)
	after, _, err := s.attack(ctx, s.b)
	if err != nil {
		return err
	}
	s.say("\nB blocked %d of %d attacking writes before A's verdict, and %d after it.", swingWrites-before, swingWrites, swingWrites-after)
	s.say("The counts are the controller's own. The first swings look like an operator's, so they pass.")
	s.say("\nTo run a fleet, see 'icsdqn hub --help'.")
	return nil
}

// attack tells how it went, and returns the writes that landed and what selects them all.
func (s *fleetShow) attack(ctx context.Context, at *site) (landed int, writes verdicts.Selection, err error) {
	if _, err := at.runNormally(ctx, leadCycles); err != nil {
		return 0, writes, err
	}
	writes = verdicts.Selection{From: time.Now(), Address: new(uint32(at.setting)), Requests: true}
	if landed, err = at.swing(ctx); err != nil {
		return 0, writes, err
	}
	writes.To = time.Now()
	fate := "PASSED "
	if landed < swingWrites/2 {
		fate = "BLOCKED"
	}
	s.say("   %s  at %s: %d of %d writes reached the controller.", fate, at.name, landed, swingWrites)
	return landed, writes, nil
}

// awaitNetwork tells of B's decisions, until it adopts a network or the hub has no more.
func (s *fleetShow) awaitNetwork(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, fleetPatience)
	defer cancel()
	var told fleet.Outcome
	for pause.For(waiting, fleetPeriod) {
		f := s.hub.Fleet(ctx)
		switch outcome := f.Gateways[1].Health.Offer; {
		case outcome == told:
		case outcome.Adopted:
			s.say("   B checks the signature, tries network %d on its own guard set, and adopts it:\n   %s.", outcome.Number, outcome.Reason)
			return nil
		default:
			s.say("   B refuses network %d: %s.", outcome.Number, outcome.Reason)
			if told = outcome; f.Network.Number == outcome.Number && f.Network.Attempt == hub.MaxAttempts {
				return nil
			}
		}
	}
	return fmt.Errorf("the hub's network did not reach B: %w", waiting.Err())
}
