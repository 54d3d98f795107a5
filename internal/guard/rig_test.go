package guard_test

import (
	"context"
	"flag"
	"strings"
	"sync"
	"testing"
	"time"

	"icsdqn/ethercat"
	"icsdqn/internal/guard"
	"icsdqn/internal/rig"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/policy"
	"icsdqn/statemonitor"
)

// cycle is slower than most buses', to keep the tests quick.
var cycle time.Duration

func TestMain(m *testing.M) {
	flag.DurationVar(&cycle, "cycle", 8*time.Millisecond, "the simulated bus's cycle")
	_ = flag.Set("rapid.seed", "1") // the command line, which is parsed later, can still choose another
	m.Run()
}

var trained = sync.OnceValues(func() (*policy.Model, error) {
	r := rig.New(1, cycle)
	if err := r.PowerUp(); err != nil {
		return nil, err
	}
	if err := r.Work(12); err != nil {
		return nil, err
	}
	result, err := r.Train(context.Background(), statemonitor.Search{Particles: 3, Rounds: 2, Seed: 1}, nil)
	if err != nil {
		return nil, err
	}
	return result.Model, nil
})

// A bench is a rig in a test.
type bench struct {
	*rig.Rig
	*testing.T
	model *policy.Model
}

// A setup changes a bench before its bus starts.
type setup func(*bench, *guard.Options)

func withoutMonitor(b *bench, _ *guard.Options) {
	model := *b.model
	model.Arm, b.model = nil, &model
}

// enforcing returns a cell that has started and enabled its drives behind a
// Guard in enforce mode.
func enforcing(t *testing.T, setups ...setup) *bench {
	t.Helper()
	model, err := trained()
	b := &bench{rig.New(2, cycle), t, model}
	b.must(err)
	var options guard.Options
	for _, s := range setups {
		s(b, &options)
	}
	b.must(b.Guard.Judge(b.model, policy.Enforce, options, nil))
	b.must(b.PowerUp())
	b.quiet()
	return b
}

func (b *bench) must(err error) { b.Helper(); testenv.Must(b, err) }

func (b *bench) refused(err error, want string) {
	b.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		b.Fatalf("got error %v, want one with %q", err, want)
	}
}

func (b *bench) quiet() {
	b.Helper()
	for _, e := range b.TakeAlerts() {
		b.Errorf("false alert by %s: %s", e.Verdict.Source, e.Verdict.Reason(e.Record))
	}
}

// blockedBy requires the first alert to be a block for the given reason.
func (b *bench) blockedBy(source policy.Source, reason string) {
	b.Helper()
	alerts := b.TakeAlerts()
	if len(alerts) == 0 {
		b.Fatal("no alert")
	}
	e := alerts[0]
	if got := e.Verdict.Reason(e.Record); !e.Verdict.Block || e.Verdict.Source != source || !strings.Contains(got, reason) {
		b.Fatalf("alert by %s, block %v: %s; want a block by %s with %q", e.Verdict.Source, e.Verdict.Block, got, source, reason)
	}
}

func (b *bench) held() bool { return !b.Guard.Status().HeldSince.IsZero() }

// halfWay plays the first half of the way to the tray, which ends at speed, and
// returns the rest of the cycle.
func (b *bench) halfWay() []statemonitor.Sample {
	b.Helper()
	samples := b.Arm.Cycles(1).Samples
	i := 0
	for samples[i].Position[0] < 0.45 {
		i++
	}
	b.must(b.Play(samples[:i]))
	b.quiet()
	if b.Slaves[0].Drive.Speed < int32(cycle/(8*time.Microsecond)) {
		b.Fatalf("the arm moves by only %d counts a cycle", b.Slaves[0].Drive.Speed)
	}
	return samples[i:]
}

func object(index uint16) ethercat.Object { return ethercat.NewObject(index, 0) }

var target = object(ethercat.TargetPosition)

// jumpSize keeps a joint within its range.
const jumpSize = sim.CountsPerRadian / 4

// hold makes the arm jump in mid-motion, and waits until it stands.
func (b *bench) hold() {
	b.Helper()
	b.halfWay()
	b.Set(0, target, b.Get(0, target)-jumpSize)
	b.must(b.Idle(3 * time.Second))
	if b.TakeAlerts(); !b.held() {
		b.Fatal("the arm is not held")
	}
}

// stands checks that the joints do not move while something is done.
func (b *bench) stands(while func()) {
	b.Helper()
	var before [sim.ArmJoints]int32
	for j := range before {
		before[j], b.Slaves[j].Drive.Fastest = b.Slaves[j].Drive.Position, 0
	}
	while()
	for j, was := range before {
		if d := b.Slaves[j].Drive; d.Position != was || d.Fastest != 0 {
			b.Fatalf("drive %d moved from %d to %d, by up to %d a cycle", j, was, d.Position, d.Fastest)
		}
	}
}

// gentle checks that no drive was ever asked for more than normal work asks of
// it, that all are enabled and at rest, and that no watchdog has tripped.
func (b *bench) gentle() {
	b.Helper()
	seconds := b.Cycle.Seconds()
	for j, brake := range b.model.Bus.Brakes {
		d := b.Slaves[j].Drive
		if float64(d.Fastest) > 2*brake.Speed*seconds || d.Speed != 0 || !d.Enabled() {
			b.Errorf("drive %d: %+v, with %+v", j, *d, brake)
		}
	}
	for i, s := range b.Slaves {
		if s.WatchdogTrips > 0 || s.State() != ethercat.Op {
			b.Errorf("slave %d is in %s after %d watchdog trips", i, s.State(), s.WatchdogTrips)
		}
	}
}

func (b *bench) release() {
	b.Helper()
	b.Adopt()
	b.must(b.Idle(10 * b.Cycle))
	b.must(b.Guard.Release(b.Now))
	b.TakeAlerts()
}
