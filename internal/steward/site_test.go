package steward

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"icsdqn/checkpoints"
	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/learner"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/replay"
)

func TestMain(m *testing.M) {
	settleTime = 0
	goleak.VerifyTestMain(m)
}

var must = testenv.Must

var master, device = netip.MustParseAddrPort("192.0.2.1:40000"), netip.MustParseAddrPort("192.0.2.10:502")

const period = 100 * time.Millisecond

func traffic(seed uint64, start time.Time, cycles int) sim.GasTraffic {
	return sim.GasTraffic{Seed: seed, Cycles: cycles, Start: start, Period: period, Master: master, Device: device}
}

var trained = sync.OnceValues(func() ([]byte, error) {
	var w record.Window
	for r := range traffic(1, time.Unix(1e9, 0), 1500).Records() {
		w.Append(r, record.Normal)
	}
	result, err := learner.Train(context.Background(), []record.Window{w}, learner.DefaultSettings().Frugal(), nil)
	if err != nil {
		return nil, err
	}
	return (&checkpoints.Checkpoint{Model: result.Model, Training: result.Training, Memory: result.Memory}).Encode()
})

// enforcing returns the settings of a gateway in front of the gas pipeline.
func enforcing(t *testing.T) config.Config {
	t.Helper()
	c, err := config.OneDevice(policy.Enforce, "127.0.0.1:0", device.String())
	must(t, err)
	file, err := trained()
	must(t, err)
	c.Data, c.Model, c.LearnerPercent = t.TempDir(), filepath.Join(t.TempDir(), "gas.ckpt"), 100
	must(t, os.WriteFile(c.Model, file, 0o600))
	return c
}

// A site is a Steward behind a Line that has no wires, on a simulated clock.
// Its background work starts only with run.
type site struct {
	*Steward
	t      *testing.T
	engine *policy.Engine
	api    *control.Client
	clock  time.Time
	halt   func()
	close  func()
}

func open(t *testing.T, c config.Config, alsoUse ...func(policy.Mode, *policy.Model)) *site {
	t.Helper()
	s := &site{t: t, engine: policy.NewEngine(nil, policy.Learn), clock: time.Now().Add(-24 * time.Hour), halt: func() {}}
	var err error
	s.Steward, err = Open(c, Line{
		Allows: func(*config.Config, policy.Mode, *policy.Model) error { return nil },
		Use: func(c *config.Config, mode policy.Mode, model *policy.Model) {
			s.engine.Update(model, mode, c.Rules)
			for _, use := range alsoUse {
				use(mode, model)
			}
		},
		Motion: func(context.Context, *replay.Pool) (learner.Motion, error) { return learner.Motion{}, nil },
		Report: func(*control.Status) {},
	}, slog.New(slog.DiscardHandler))
	must(t, err)
	api := new(control.Mux)
	s.Serve(api)
	s.api = control.Direct(api)
	s.close = sync.OnceFunc(func() {
		s.halt()
		s.Stop()
		must(t, s.Close(context.Background()))
	})
	t.Cleanup(s.close)
	return s
}

func (s *site) run() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	s.halt = func() { cancel(); running.Wait() }
}

func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 2*time.Minute {
			s.t.Fatalf("waited in vain for %s; the status is %+v", what, s.Status())
		}
	}
}

func ask[In, Out any](s *site, route control.Route[In, Out], in In) Out {
	s.t.Helper()
	out, err := route.Call(control.WithUser(s.t.Context(), "tester"), s.api, in)
	must(s.t, err)
	return out
}

// judge does what a gateway does with a message.
func (s *site) judge(r *record.Record) (blocked bool) {
	if s.Mode() == policy.Learn {
		s.Learn(r)
		return false
	}
	v := s.engine.Judge(r)
	v.Block = v.Block && !s.Excuses(r)
	if s.Judged(r, v); v.Alert {
		s.Alert(r, v)
	}
	return v.Block
}

// work runs the plant for some cycles, with the setpoint as given unless that is
// 0, and returns how many writes were blocked.
func (s *site) work(cycles int, setpoint float64) (blocked int) {
	for r := range traffic(2, s.clock, cycles).Records() {
		write := !r.Reply && r.Op.Changes
		if write && setpoint != 0 {
			r.Values[sim.GasSetpoint-sim.GasMode] = setpoint
		}
		if s.judge(r) && write {
			blocked++
		}
	}
	s.clock = s.clock.Add(time.Duration(cycles) * period)
	return blocked
}

func (s *site) passes(setpoint float64, want bool) {
	s.t.Helper()
	if got := s.work(1, setpoint) == 0; got != want {
		s.t.Fatalf("a setpoint of %v passes: %v; the alerts are %+v", setpoint, got, ask(s, control.ListAlerts, control.AlertQuery{}).Items)
	}
}

// say has a setpoint blocked, and gives a verdict on its group.
func (s *site) say(label verdicts.Label, setpoint float64) control.Outcome {
	s.t.Helper()
	s.work(20, 0)
	if blocked := s.work(10, setpoint); blocked != 10 {
		s.t.Fatalf("a setpoint of %v was blocked %d times of 10", setpoint, blocked)
	}
	return ask(s, control.GiveVerdict, control.VerdictRequest{Label: label, Selection: verdicts.Selection{Group: s.groupOf(setpoint)}})
}

func (s *site) groupOf(setpoint float64) uint64 {
	s.t.Helper()
	for _, g := range ask(s, control.ListAlerts, control.AlertQuery{}).Items {
		if !g.Reply && g.Values.High == setpoint {
			return g.ID
		}
	}
	s.t.Fatalf("no open group has a setpoint of %v", setpoint)
	return 0
}

func mentions(t *testing.T, texts []string, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(texts, "\n"), want) {
		t.Errorf("%q is not in %q", want, texts)
	}
}
