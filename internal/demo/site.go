package demo

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/config"
	"icsdqn/internal/events"
	"icsdqn/internal/fleet"
	"icsdqn/internal/gateway"
	"icsdqn/internal/learner"
	"icsdqn/internal/sim"
	"icsdqn/policy"
	"icsdqn/record"
)

// sitePeriod is a cycle of a site's master, slow enough for a busy machine to keep.
const sitePeriod = 5 * time.Millisecond

// A master is the control room of either plant.
type master interface {
	Poll() (uint16, error)
	Command() error
	Tamper(register, value uint16) error
	Close() error
}

// A site is a plant behind a gateway of the fleet.
type site struct {
	name string
	// The setting that the operator moves, and between which values.
	setting, lowest, highest uint16

	baseline iter.Seq[*record.Record]
	device   string
	dial     func(gateway string) (master, error)
	// arrived returns how many writes the device has logged since the last call.
	arrived func() int

	gateway *gateway.Gateway
	master  master
	undo    []func() error
}

func baselineTraffic() sim.GasTraffic {
	loopback := netip.MustParseAddrPort("127.0.0.1:502")
	return sim.GasTraffic{Seed: seed, Master: loopback, Device: loopback, Start: time.Unix(1e9, 0), Period: sitePeriod, Cycles: learnCycles}
}

// The live plants have another seed than their baselines, so their traffic is new.

func gasSite(name string) (*site, error) {
	device, err := sim.StartGasDevice(seed + 1)
	if err != nil {
		return nil, err
	}
	return &site{
		name: name, setting: sim.GasSetpoint, lowest: sim.GasLowestSetpoint, highest: sim.GasHighestSetpoint,
		baseline: baselineTraffic().Records(), device: device.Addr, undo: []func() error{device.Close},
		dial: func(gateway string) (master, error) { return sim.DialGas(gateway, seed+1) },
		arrived: func() int {
			return len(slices.DeleteFunc(device.TakeLog(), func(r sim.GasRequest) bool { return r.Written == nil }))
		},
	}, nil
}

func tankSite(name string) (*site, error) {
	device, err := sim.StartTankDevice(seed + 1)
	if err != nil {
		return nil, err
	}
	return &site{
		name: name, setting: sim.TankDose, lowest: sim.TankLowestDose, highest: sim.TankHighestDose,
		baseline: sim.TankTraffic(baselineTraffic()).Records(), device: device.Addr, undo: []func() error{device.Close},
		dial:    func(gateway string) (master, error) { return sim.DialTank(gateway, seed+1) },
		arrived: device.TakeWrites,
	}, nil
}

// train makes the site's own model, from its normal traffic alone.
func (s *site) train(ctx context.Context, dir string, progress func(string, int, int)) error {
	var normal record.Window
	// The live master is sometimes late, as the machine is shared. A baseline
	// that never was would let lateness be learned as a sign of the attack.
	random, late := rand.New(rand.NewPCG(seed, 0)), time.Duration(0)
	for r := range s.baseline {
		if !r.Reply && random.IntN(20) == 0 {
			late += time.Duration(random.ExpFloat64() * 3 * float64(sitePeriod))
		}
		r.Time = r.Time.Add(late)
		normal.Append(r, record.Normal)
	}
	result, err := learner.Train(ctx, []record.Window{normal}, learner.DefaultSettings().Frugal(), progress)
	if err != nil {
		return err
	}
	return checkpoints.Save(s.modelFile(dir), &checkpoints.Checkpoint{Model: result.Model, Training: result.Training, Memory: result.Memory})
}

func (s *site) modelFile(dir string) string { return filepath.Join(dir, s.name+".ckpt") }

// start puts an enforcing gateway between the master and the device.
func (s *site) start(dir string, membership *fleet.Settings) error {
	settings, err := config.OneDevice(policy.Enforce, "127.0.0.1:0", s.device)
	if err != nil {
		return err
	}
	settings.Data, settings.Model, settings.Fleet = filepath.Join(dir, s.name), s.modelFile(dir), membership
	s.gateway, err = gateway.Open(gateway.Config{Config: settings, Log: slog.New(slog.DiscardHandler), Alerts: func([]events.Event) error { return nil }})
	if err != nil {
		return err
	}
	s.undo = append(s.undo, inBackground(s.gateway.Serve))
	if s.master, err = s.dial(s.gateway.Addr()); err == nil {
		s.undo = append(s.undo, s.master.Close)
	}
	return err
}

// inBackground returns what stops serve and waits for it.
func inBackground(serve func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- serve(ctx) }()
	return func() error {
		cancel()
		return <-served
	}
}

func (s *site) stop() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// run plays cycles of a poll and a command, and returns how many requests were refused.
func (s *site) run(ctx context.Context, cycles int, command func(cycle int) error) (refusals int, err error) {
	pace := time.NewTicker(sitePeriod)
	defer pace.Stop()
	for cycle := 0; cycle < cycles && ctx.Err() == nil; cycle++ {
		<-pace.C
		_, polled := s.master.Poll()
		n, err := countRefusals(polled, command(cycle))
		if refusals += n; err != nil {
			return 0, err
		}
	}
	return refusals, ctx.Err()
}

func (s *site) runNormally(ctx context.Context, cycles int) (refusals int, err error) {
	return s.run(ctx, cycles, func(int) error { return s.master.Command() })
}

// The attack throws the setting from end to end of its usual range, and holds
// it for just long enough to look like an operator's choice each time.
const swingWrites, swingHold = 120, 3

// swing sends the attack, and returns how many of its writes reached the device.
func (s *site) swing(ctx context.Context) (landed int, err error) {
	s.arrived()
	_, err = s.run(ctx, swingWrites, func(cycle int) error {
		return s.master.Tamper(s.setting, [2]uint16{s.lowest, s.highest}[cycle/swingHold%2])
	})
	return s.arrived(), err
}
