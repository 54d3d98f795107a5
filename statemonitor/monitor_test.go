package statemonitor_test

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	. "icsdqn/statemonitor"
)

var trainModel = sync.OnceValues(func() (*Model, error) {
	model, _, err := Train(context.Background(), []Run{sim.NewArm(1, 20).Cycles(30)}, PickAndPlace(), DefaultSearch)
	return model, err
})

// trained returns a model of the simulated arm, recorded at 20 Hz.
func trained(tb testing.TB) *Model {
	model, err := trainModel()
	if err != nil {
		tb.Fatal(err)
	}
	return model
}

// firstAlert returns the first verdict with an alert and its index, or -1.
func firstAlert(monitor *Monitor, samples []Sample) (Verdict, int) {
	for i, s := range samples {
		if v := monitor.Judge(s); v.Alert != NoAlert {
			return v, i
		}
	}
	return Verdict{}, -1
}

func wantNoAlert(t *testing.T, model *Model, monitor *Monitor, samples []Sample) {
	t.Helper()
	if v, i := firstAlert(monitor, samples); i >= 0 {
		t.Fatalf("at %.3f s: %s", samples[i].Time, model.Reason(v))
	}
}

func TestEightHourShiftRaisesNoAlert(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	model, _, err := Train(t.Context(), []Run{sim.NewArm(1, sim.ArmRate).Cycles(30)}, PickAndPlace(), DefaultSearch)
	if err != nil {
		t.Fatal(err)
	}
	arm, monitor, cycles := sim.NewArm(2, sim.ArmRate), model.NewMonitor(), 0
	for now := 0.0; now < 8*3600; cycles++ {
		samples := arm.Cycles(1).Samples
		wantNoAlert(t, model, monitor, samples)
		now = samples[len(samples)-1].Time
	}
	t.Logf("%d cycles", cycles)
}

func TestModelOf20HzJudgesAnyRate(t *testing.T) {
	for _, rate := range []float64{10, 200, 1000} {
		run, monitor, right := sim.NewArm(3, rate).Cycles(5), trained(t).NewMonitor(), 0
		for i, s := range run.Samples {
			v := monitor.Judge(s)
			if v.Alert != NoAlert {
				t.Fatalf("%g Hz: %s", rate, trained(t).Reason(v))
			}
			if v.State == run.States[i] {
				right++
			}
		}
		if right < len(run.Samples)*97/100 {
			t.Errorf("%g Hz: %d of %d states are right", rate, right, len(run.Samples))
		}
	}
}

func TestWrongOrderAlerts(t *testing.T) {
	for _, test := range []struct {
		steps  []State
		reason string
	}{
		{[]State{Approach, Place, Return}, "the transfer of state 2 -> state"},
		{[]State{Grasp, Carry}, "the transfer of state 1 -> state 3 is illegal (approach to carry), please check!"},
		{[]State{Approach, Carry}, "in state 1 (approach)"},
		{[]State{Approach, Grasp, Return}, "in state 3 (carry)"},
		{[]State{Approach, Grasp, Place}, "the gripper switched back"},
		{[]State{Approach, Grasp, Carry, Return}, "in state 3 (carry)"},
		{[]State{Approach, Grasp, Carry, Grasp, Return}, "state"},
	} {
		arm, monitor := sim.NewArm(4, 1000), trained(t).NewMonitor()
		wantNoAlert(t, trained(t), monitor, arm.Cycles(1).Samples)
		v, _ := firstAlert(monitor, arm.Perform(test.steps...).Samples)
		if got := trained(t).Reason(v); !strings.Contains(got, test.reason) {
			t.Errorf("%v: got %q, want %q", test.steps, got, test.reason)
		}
	}
}

func TestWildCommandAlertsAtOnce(t *testing.T) {
	for want, spoil := range map[Alert]func(*Sample){
		TooFast:    func(s *Sample) { s.Position[2] += 0.01 },
		OutOfRange: func(s *Sample) { s.Position[2] = -1e30 },
		NotANumber: func(s *Sample) { s.Position[0] = math.NaN() },
	} {
		for at := 1; at < 10_000; at += 1111 {
			samples := sim.NewArm(5, 1000).Cycles(2).Samples[:at+1]
			spoil(&samples[at])
			if v, i := firstAlert(trained(t).NewMonitor(), samples); i != at || v.Alert != want {
				t.Errorf("sample %d: got %+v at %d, want alert %d", at, v, i, want)
			}
		}
	}
}

func TestEnvelopeCatchesWhatEachStepHides(t *testing.T) {
	model, _, err := Train(t.Context(), []Run{{Samples: sim.NewArm(1, 20).Cycles(5).Samples}}, AnyMotion(), DefaultSearch)
	if err != nil {
		t.Fatal(err)
	}
	limits := model.Limits()[0]
	for want, course := range map[Alert]func(t float64) float64{
		TooSudden:  func(t float64) float64 { return 1.4 * limits.Speed * t },
		TooFast:    func(t float64) float64 { return 1.2 * limits.Acceleration * t * t },
		OutOfRange: func(t float64) float64 { return 0.1 * t * t },
	} {
		var samples []Sample
		for i := range 6000 {
			s := Sample{Time: float64(i) / 1000, Position: []float64{0, -0.4, 0, 1.2, 0, 0.8, 0}}
			s.Position[0] = course(max(0, s.Time-0.5))
			samples = append(samples, s)
		}
		if v, _ := firstAlert(model.NewMonitor(), samples); v.Alert != want || v.Joint != 0 {
			t.Errorf("got %+v, want alert %d", v, want)
		}
	}
}

func TestLiveConditionsRaiseNoAlert(t *testing.T) {
	testenv.Long(t)
	const countsPerRadian = 1 << 17
	inCounts := func(run Run) Run {
		for _, s := range run.Samples {
			for j, q := range s.Position {
				s.Position[j] = math.Round(q*countsPerRadian) + 2e9
			}
		}
		return run
	}
	// Frames arrive late, and after a stall in a bunch.
	jittered := func(run Run) Run {
		random, last := rand.New(rand.NewPCG(1, 2)), 0.0
		for i, s := range run.Samples {
			late := 0.0005 * random.Float64()
			if random.IntN(700) == 0 {
				late = 0.03
			}
			last = max(last, 1.8e9+s.Time+late)
			run.Samples[i].Time = last
		}
		return run
	}
	runs := []Run{jittered(inCounts(sim.NewArm(6, 1000).Cycles(12)))}
	if _, err := Label(runs, nil, HoldingUnknown); err != nil {
		t.Fatal(err)
	}
	model, _, err := Train(t.Context(), runs, PickAndPlace(), DefaultSearch)
	if err != nil {
		t.Fatal(err)
	}
	wantNoAlert(t, model, model.NewMonitor(), jittered(inCounts(sim.NewArm(7, 1000).Cycles(10))).Samples)
	wantNoAlert(t, trained(t), trained(t).NewMonitor(), jittered(sim.NewArm(7, 1000).Cycles(10)).Samples)
	for j, l := range model.Limits() {
		if want := trained(t).Limits()[j].Acceleration * countsPerRadian; l.Acceleration < want/2 || l.Acceleration > want*1.5 {
			t.Errorf("joint %d may brake at %g, want about %g", j, l.Acceleration, want)
		}
	}
}

func TestStartsGapsAndWaitsRaiseNoAlert(t *testing.T) {
	model, samples := trained(t), sim.NewArm(8, 100).Cycles(3).Samples
	for start := 0; start < 1200; start += 29 {
		wantNoAlert(t, model, model.NewMonitor(), samples[start:start+1200])
		wantNoAlert(t, model, model.NewMonitor(), slices.Concat(samples[:400], samples[500+start:2000]))
	}
	arm, monitor := sim.NewArm(9, 20), model.NewMonitor()
	cycle := arm.Cycles(1).Samples
	const wait = 600 // seconds
	for i := range wait * 20 {
		s := cycle[len(cycle)-1]
		s.Time += float64(min(i+1, 1)) / 20
		cycle = append(cycle, s)
	}
	for _, s := range arm.Cycles(1).Samples {
		s.Time += wait
		cycle = append(cycle, s)
	}
	wantNoAlert(t, model, monitor, cycle)
}

func TestJudgeAllocatesNothing(t *testing.T) {
	monitor, samples := trained(t).NewMonitor(), sim.NewArm(2, 200).Perform(Approach, Carry, Grasp).Samples
	if n := testing.AllocsPerRun(2, func() {
		for _, s := range samples {
			monitor.Judge(s)
		}
	}); n > 0 {
		t.Errorf("%g allocations", n)
	}
}

func TestLabelFindsTheSimulatedStates(t *testing.T) {
	for _, holding := range []Holding{HoldingHigh, HoldingLow} {
		run := sim.NewArm(10, 200).Cycles(6)
		truth := run.States
		for i := range run.Samples {
			if holding == HoldingLow {
				run.Samples[i].Gripper = 85 * (1 - run.Samples[i].Gripper)
			}
		}
		runs := []Run{{Samples: run.Samples}}
		if got, err := Label(runs, [][]int{run.Cycles()}, HoldingUnknown); err != nil || got != holding {
			t.Fatalf("got %v, %v; want %v", got, err, holding)
		}
		same := 0
		for i, state := range runs[0].States {
			if state == truth[i] {
				same++
			}
		}
		if same < len(truth)*97/100 || !slices.Equal(slices.Compact(runs[0].States), slices.Compact(truth)) {
			t.Errorf("%d of %d labels agree, or their order is wrong", same, len(truth))
		}
	}
}

func TestLabelKnowsAParkedGripperFromAFullOne(t *testing.T) {
	run := sim.NewArm(11, 50).Cycles(6)
	for i, s := range run.Samples { // as an opening, which shuts near home
		run.Samples[i].Gripper = 1 - 0.8*s.Gripper
		if s.Position[1] < -0.3 {
			run.Samples[i].Gripper = 0
		}
	}
	runs := []Run{{Samples: run.Samples}}
	if holding, err := Label(runs, [][]int{run.Cycles()}, HoldingUnknown); err != nil || holding != HoldingLow {
		t.Fatalf("got %v, %v", holding, err)
	}
	if got, want := slices.Compact(runs[0].States), slices.Compact(run.States); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestStoredModelJudgesTheSame(t *testing.T) {
	stored, err := trained(t).MarshalBinary()
	loaded := new(Model)
	if err != nil || loaded.UnmarshalBinary(stored) != nil {
		t.Fatal("the model does not load:", err)
	}
	a, b := trained(t).NewMonitor(), loaded.NewMonitor()
	for _, s := range sim.NewArm(2, 200).Perform(Approach, Grasp, Return, Place).Samples {
		if got, want := b.Judge(s), a.Judge(s); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
	newer := bytes.Replace(stored, []byte(`"version":1`), []byte(`"version":2`), 1)
	if err := loaded.UnmarshalBinary(newer); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("a newer model gives %v", err)
	}
}

func FuzzStoredModel(f *testing.F) {
	testenv.AddMutants(f, []byte(`{"version":1,"task":{"states":["a","b"],"tree":[{"left":[1],"right":[2]}],"transitions":[[1,2]]},`+
		`"limits":[{"max":1,"speed":1,"acceleration":1}],"scales":[{"span":1,"speed":1}],"patience":[[1,1],[1,1]],"entry":[0,0],`+
		`"machines":[{"gamma":1,"vectors":[[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]],"weights":[1]}]}`))
	f.Fuzz(func(t *testing.T, stored []byte) {
		var model Model
		if model.UnmarshalBinary(stored) != nil {
			return
		}
		monitor := model.NewMonitor()
		for i := range 30 {
			v := monitor.Judge(Sample{Time: float64(i) / 10, Position: slices.Repeat([]float64{float64(i % 3)}, model.Joints())})
			if !model.Task().Has(v.State) || (model.Reason(v) == "") != (v.Alert == NoAlert) {
				t.Fatalf("got %+v", v)
			}
		}
	})
}
