package gateway

import (
	"testing"

	"icsdqn/internal/control"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
)

func ask[In, Out any](t *testing.T, s *site, route control.Route[In, Out], in In) Out {
	t.Helper()
	out, err := route.Call(control.WithUser(t.Context(), "tester"), control.Direct(s.Handler()), in)
	must(t, err)
	return out
}

func (s *site) arrives(setpoint uint16) bool {
	s.device.TakeLog()
	_ = s.master.Tamper(sim.GasSetpoint, setpoint) // the device's log tells
	return len(s.device.TakeLog()) > 0
}

func TestOnlyAVerdictWidensWhatPasses(t *testing.T) {
	s := startSite(t, setup{Mode: policy.Enforce, Model: trainedFile(t)})
	// The master writes each setpoint for a while, as it does in its usual work.
	expect := func(when string, want bool, setpoints ...uint16) {
		t.Helper()
		for _, setpoint := range setpoints {
			for range 50 {
				if s.arrives(setpoint) != want {
					t.Fatalf("%s, a setpoint of %d arrives: %v; the alerts are %+v", when, setpoint, !want, ask(t, s, control.ListAlerts, control.AlertQuery{}))
				}
			}
		}
	}
	s.cycles(t, 100)
	expect("at first", false, 800, 825, 850, 875, 900)
	group := ask(t, s, control.ListAlerts, control.AlertQuery{}).Items[0]
	ask(t, s, control.GiveVerdict, control.VerdictRequest{Label: verdicts.Normal, Selection: verdicts.Selection{Group: group.ID}})
	expect("after the verdict", true, 800, 850, 900, 825, 500)
	expect("after the verdict", false, 700, 1000, 5000)

	repeats := 100_000
	if testing.Short() {
		repeats = 1000
	}
	for range repeats / 50 {
		expect("being repeated", false, 5000)
	}
	var highest uint16
	for creeping := uint16(900); creeping < 1200; creeping++ {
		for range 10 {
			if s.arrives(creeping) {
				highest = creeping
			}
		}
	}
	if highest > 910 { // the approved range, and a tenth of it
		t.Errorf("a creep got as far as %d", highest)
	}

	testenv.Await(t, "the learner to decide", func() bool { return s.steward.Status().Learner.Last != nil })
	expect("after the learner", false, 700, 1000, 5000)
	if l := s.steward.Checkpoint().Lineage; l.Number > 3 {
		t.Errorf("traffic without a verdict has made a checkpoint: %+v", l)
	}
}
