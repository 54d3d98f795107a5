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

	"golang.org/x/sync/errgroup"

	"icsdqn/checkpoints"
	"icsdqn/features"
	"icsdqn/internal/appliance"
	"icsdqn/internal/config"
	"icsdqn/internal/gateway"
	"icsdqn/internal/learner"
	"icsdqn/internal/rig"
	"icsdqn/internal/sim"
	"icsdqn/policy"
	"icsdqn/record"
)

const (
	// livePeriod is a cycle of the pipeline's master while people watch.
	livePeriod = 100 * time.Millisecond
	// trainingSteps is fewer than a site gets, so that the link comes soon.
	trainingSteps = 3000
	// The first attacks come at once, so that there is something to look at.
	earlyAttacks, earlyGap, attackGap = 3, 30, 120 // the gaps in cycles
)

// Serve runs the pipeline and the arm in real time, under attack and with a
// console at the address, until ctx ends.
func Serve(ctx context.Context, console netip.AddrPort, out io.Writer, progress func(stage string, done, total int)) error {
	data, err := makeFolder()
	if err != nil {
		return err
	}
	defer os.RemoveAll(data)
	p := &plant{pace: time.NewTicker(livePeriod)}
	defer p.pace.Stop()
	if p.device, err = sim.StartGasDevice(seed); err != nil {
		return err
	}
	defer p.device.Close()

	settings, err := config.OneDevice(policy.Enforce, "127.0.0.1:0", p.device.Addr)
	if err != nil {
		return err
	}
	settings.Modbus.Devices[0].Name = "pipeline controller"
	settings.Data, settings.Model = data, filepath.Join(data, "simulated.ckpt")
	cell := &liveCell{Rig: rig.New(seed, busCycle)}
	settings.Motion = config.Motion{EtherCAT: new(config.EtherCAT), Arm: cell.Wiring()}
	settings.Console.Listen = console
	if err := settings.Console.Check(); err != nil {
		return err
	}
	if err := commission(ctx, settings.Model, cell.Rig, progress); err != nil {
		return err
	}
	a, err := appliance.Open(gateway.Config{Config: settings, Wires: cell, Log: slog.New(slog.DiscardHandler)}, io.Discard)
	if err != nil {
		return err
	}
	cell.gateway = a.Gateway

	running, serving := errgroup.WithContext(ctx)
	running.Go(func() error { return a.Serve(serving) })
	running.Go(func() error {
		if err := p.runUnderAttack(serving, a.Addr()); serving.Err() == nil {
			return err
		}
		return nil
	})
	fmt.Fprintf(out, `A simulated gas pipeline and robot arm are running behind the gateway, in enforce
mode, and are attacked now and then. Open the console:

    %s

Modbus clients reach the pipeline at %s, unit %d. The operating commands
take --data %s. Ctrl-C stops it, and leaves nothing behind.
`, a.Console.OperatorLink(), a.Addr(), sim.GasUnit, data)
	return errors.Join(running.Wait(), cell.failure)
}

// commission trains on recordings from a simulated clock, which spares the
// visitor the minutes that learn mode would take.
func commission(ctx context.Context, path string, r *rig.Rig, progress func(string, int, int)) error {
	if err := errors.Join(r.PowerUp(), r.Work(armLearnCycles)); err != nil {
		return err
	}
	windows, settings := r.TakeLearned(quickSearch)
	bus, loopback := windows[0].Records, netip.MustParseAddrPort("127.0.0.1:502")
	gas := sim.GasTraffic{Seed: seed, Master: loopback, Device: loopback, Start: bus[0].Time, Period: livePeriod}
	gas.Cycles = int(r.Now.Sub(gas.Start) / livePeriod)
	var both record.Window // in order of time, as one gateway would have recorded them
	for message := range gas.Records() {
		for ; len(bus) > 0 && bus[0].Time.Before(message.Time); bus = bus[1:] {
			both.Append(&bus[0], record.Normal)
		}
		both.Append(message, record.Normal)
	}
	settings.Features.Map, settings.Agent.Steps = gasPoints(), trainingSteps
	result, err := learner.Train(ctx, []record.Window{both}, settings, progress)
	if err != nil {
		return err
	}
	return checkpoints.Save(path, &checkpoints.Checkpoint{Model: result.Model, Training: result.Training, Memory: result.Memory})
}

// gasPoints is a point map that only gives names.
func gasPoints() []features.Declaration {
	point := func(address uint32, name, unit string) features.Declaration {
		return features.Declaration{AnyUnit: true, Table: record.HoldingRegisters, Encoding: features.Encoding{Address: address}, Name: name, Unit: unit}
	}
	return []features.Declaration{
		point(sim.GasPressure, "pressure", "kPa"), point(sim.GasMode, "control mode", ""),
		point(sim.GasSetpoint, "setpoint", "kPa"), point(sim.GasGain, "gain", ""),
	}
}

// runUnderAttack plays the master, and between its cycles the attacks in turn.
func (p *plant) runUnderAttack(ctx context.Context, address string) (err error) {
	if p.master, err = sim.DialGas(address, seed); err != nil {
		return err
	}
	defer p.master.Close()
	for turn := 0; ; turn++ {
		gap := attackGap
		if turn < earlyAttacks {
			gap = earlyGap
		}
		for range gap {
			if _, err := p.cycle(ctx); err != nil {
				return err
			}
		}
		p.device.TakeLog() // or it would grow without end
		// A stride that shares no factor with their number mixes the kinds.
		if _, err := attacks[7*turn%len(attacks)].launch(p); err != nil {
			return err
		}
	}
}
