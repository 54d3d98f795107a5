package armeval

import (
	"math"
	"slices"
	"testing"

	"icsdqn/internal/armlog"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/statemonitor"
)

func TestAttacksJumpOrBlend(t *testing.T) {
	run := sim.NewArm(1, 100).Cycles(3)
	envelope, _, err := statemonitor.Train(t.Context(), []statemonitor.Run{run}, statemonitor.AnyMotion(), statemonitor.DefaultSearch)
	if err != nil {
		t.Fatal(err)
	}
	jumps := func(samples []statemonitor.Sample, _ int) bool {
		for i := 1; i < len(samples); i++ {
			for j, l := range envelope.Limits() {
				if math.Abs(samples[i].Position[j]-samples[i-1].Position[j]) > 1.5*l.Speed*(samples[i].Time-samples[i-1].Time) {
					return true
				}
			}
		}
		return false
	}
	kinds := map[Kind]bool{}
	for _, a := range attacksOn(run, statemonitor.PickAndPlace()) {
		kinds[a.Kind] = true
		if !jumps(a.play(nil)) || jumps(a.play(envelope.Limits())) {
			t.Errorf("%v: the abrupt attack must jump, and the blended one must not", a.Kind)
		}
	}
	if len(kinds) != 20 {
		t.Errorf("got %d kinds, want each state overwritten by each other", len(kinds))
	}
}

func TestUR3e(t *testing.T) {
	testenv.Long(t)
	s := Settings{Task: statemonitor.PickAndPlace(), Search: statemonitor.DefaultSearch, Folds: 3, Progress: func(string, int, int) {}}
	recordings, err := armlog.Load([]string{testenv.Data(t, "arm/ur3e-cycles.csv.gz")}, armlog.Options{}, &s.Task)
	if err != nil {
		t.Fatal(err)
	}
	if s.Faults, err = armlog.Load([]string{testenv.Data(t, "arm/ur3e-missed-grasps.csv.gz")}, armlog.Options{}, nil); err != nil {
		t.Fatal(err)
	}
	r, err := Evaluate(t.Context(), recordings, s)
	if err != nil {
		t.Fatal(err)
	}
	if r.Accuracy < 0.98 || r.FalseAlerts.Rate > 0.02 || r.LateStartAlerts.Rate > 0.02 || r.Attacks.Rate < 0.98 || r.Faults.Rate < 0.95 ||
		r.FalseAlerts.Total != 123 || r.Faults.Total != 60 {
		t.Errorf("short of the targets:\n%s", r.summary())
	}
	for _, kind := range table3 {
		i := slices.IndexFunc(r.Kinds, func(k KindResult) bool { return k.Kind == kind })
		if i < 0 || min(r.Kinds[i].Abrupt.Rate, r.Kinds[i].Blended.Rate) < 0.98 {
			t.Errorf("%v is missed:\n%s", kind, r.kinds())
		}
	}
}
