package bench

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"icsdqn/internal/guard"
	"icsdqn/internal/rig"
	"icsdqn/internal/sim"
	"icsdqn/policy"
	"icsdqn/statemonitor"
)

// cellModel is learned from 20 cycles of the simulated arm at 1 kHz, with the
// default settings.
var cellModel = sync.OnceValues(func() (*policy.Model, error) { return learnCell(sim.ArmJoints, time.Millisecond) })

func newCell(seed uint64, drives int, cycle time.Duration) *rig.Rig {
	r := rig.New(seed, cycle)
	r.AddDrives(drives - sim.ArmJoints)
	return r
}

func learnCell(drives int, cycle time.Duration) (*policy.Model, error) {
	r := newCell(1, drives, cycle)
	if err := r.PowerUp(); err != nil {
		return nil, err
	}
	if err := r.Work(20); err != nil {
		return nil, err
	}
	result, err := r.Train(context.Background(), statemonitor.DefaultSearch, nil)
	if err != nil {
		return nil, err
	}
	return result.Model, nil
}

// enforcingCell returns a cell, switched off, that does other work than was learned.
func enforcingCell(b *testing.B) *rig.Rig {
	model, err := cellModel()
	must(b, err)
	r := rig.New(2, time.Millisecond)
	must(b, r.Guard.Judge(model, policy.Enforce, guard.Options{}, nil))
	return r
}

func noAlerts(b *testing.B, r *rig.Rig) {
	b.Helper()
	if alerts := r.TakeAlerts(); len(alerts) > 0 {
		b.Fatalf("%d alerts, first by %s: %s", len(alerts), alerts[0].Verdict.Source, alerts[0].Verdict.Reason(alerts[0].Record))
	}
}

// untouched fails the benchmark if the slaves get anything but what was sent.
func untouched(b *testing.B, r *rig.Rig) {
	var sent []byte
	exchange := r.Exchange
	r.Exchange = func(at time.Time, frame []byte) error {
		sent = append(sent[:0], frame...)
		return exchange(at, frame)
	}
	r.Tap = func(frame []byte) {
		if !bytes.Equal(frame, sent) && !b.Failed() {
			b.Errorf("sent % x, and the slaves got % x", sent, frame)
		}
	}
}

// BenchmarkInspectFrame times all that the gateway does with a frame for seven
// drives and a terminal, and with its answer, which is inspected after it has
// been sent on. The network is asked only when its input has changed, which
// late frames see to.
func BenchmarkInspectFrame(b *testing.B) {
	for _, timing := range []string{"steady", "late"} {
		b.Run(timing, func(b *testing.B) {
			model, err := cellModel()
			must(b, err)
			inspect(b, model, newCell(3, sim.ArmJoints, time.Millisecond), timing == "late")
		})
	}
}

// BenchmarkInspectDrives is BenchmarkInspectFrame/steady for longer chains, with
// every drive a joint. The cycle is 4 ms, which keeps the training short.
func BenchmarkInspectDrives(b *testing.B) {
	const cycle = 4 * time.Millisecond
	for _, drives := range []int{8, 16, 32, 64} {
		b.Run(strconv.Itoa(drives), func(b *testing.B) {
			model, err := learnCell(drives, cycle)
			must(b, err)
			b.ReportMetric(inspect(b, model, newCell(3, drives, cycle), false)/float64(drives), "ns/drive")
		})
	}
}

// inspect records some of a cell's work, and has its Guard judge that again
// and again. It returns the nanoseconds for an outgoing frame.
func inspect(b *testing.B, model *policy.Model, r *rig.Rig, late bool) float64 {
	must(b, r.Guard.Judge(model, policy.Enforce, guard.Options{}, nil))
	must(b, r.PowerUp())
	var sent, answers [][]byte
	start := r.Now
	r.Exchange = func(at time.Time, frame []byte) error {
		sent = append(sent, slices.Clone(frame))
		r.Process(at, frame)
		answers = append(answers, slices.Clone(frame))
		return nil
	}
	must(b, r.Work(4))

	// The median of short stretches leaves out the times when another process ran.
	const stretch = 100
	var out, back time.Duration
	var outs, backs []time.Duration
	now, frames, send := start, 0, func() {}
	b.ReportAllocs()
	for b.Loop() {
		i := frames % len(sent)
		if frames++; late {
			now = now.Add(r.Cycle * time.Duration(101+frames%16) / 100)
		}
		now = now.Add(r.Cycle)
		start := time.Now()
		r.Guard.Outgoing(now, sent[i])
		between := time.Since(start)
		r.Guard.Returning(now, answers[i], send)
		out, back = out+between, back+time.Since(start)-between
		if frames%stretch == 0 {
			outs, backs, out, back = append(outs, out), append(backs, back), 0, 0
		}
	}
	noAlerts(b, r)
	perFrame := func(times []time.Duration) float64 { return 1e3 * median(times) / stretch }
	b.ReportMetric(perFrame(outs), "ns/frame")
	b.ReportMetric(perFrame(backs), "ns/answer")
	return perFrame(outs)
}

// BenchmarkShift runs eight simulated hours at 1 kHz over the in-memory link.
func BenchmarkShift(b *testing.B) {
	for b.Loop() {
		r := enforcingCell(b)
		untouched(b, r)
		must(b, r.PowerUp())
		start, cycles := r.Now, 0
		for ; r.Now.Sub(start) < 8*time.Hour && !b.Failed(); cycles++ {
			must(b, r.Work(1))
			noAlerts(b, r)
		}
		b.ReportMetric(float64(r.Now.Sub(start)/time.Millisecond), "frames")
		b.ReportMetric(float64(cycles), "arm-cycles")
	}
}
