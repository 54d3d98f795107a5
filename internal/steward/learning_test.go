package steward

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"icsdqn/agent"
	"icsdqn/features"
	"icsdqn/internal/control"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
	"icsdqn/record"
)

func (s *site) weights() []byte {
	s.t.Helper()
	weights, err := s.Checkpoint().Model.Network.MarshalBinary()
	must(s.t, err)
	return weights
}

func TestLearnerDecidesOnceAndWithdrawalUnlearns(t *testing.T) {
	testenv.Long(t)
	c := enforcing(t)
	s := open(t, c)
	original := s.weights()
	s.say(verdicts.Normal, 800)
	s.say(verdicts.Attack, 5000)
	s.run()
	s.await("a decision", func() bool { return s.Status().Learner.Last != nil })
	d := ask(s, control.ListDecisions, control.Page{}).Items[0]
	if !slices.Equal(d.Verdicts, []uint64{1, 2}) || len(d.Parent.Recall) == 0 || len(d.Curve) == 0 || d.Accepted == bytes.Equal(s.weights(), original) {
		t.Fatalf("the decision is %+v", d)
	}
	s.work(20, 800)
	s.passes(800, true)
	s.passes(5000, false)
	s.close()

	s = open(t, c)
	if s.due(s.now.Load()) {
		t.Error("a restart has the learner try the same again")
	}
	if !d.Accepted { // the guard's word is not this test's to foretell
		_, err := s.Offer(s.Checkpoint().Model.Network, "itself")
		must(t, err)
	}
	ask(s, control.WithdrawVerdict, control.ID{ID: 1})
	if l := s.Checkpoint().Lineage; !bytes.Equal(s.weights(), original) || len(l.Taught) > 0 || !s.due(s.now.Load()) {
		t.Errorf("the network still stands on a withdrawn verdict, or will not be taught the other: %+v", l)
	}
	s.passes(800, false)
}

func TestGuardRefusesAWorseNetwork(t *testing.T) {
	s := open(t, enforcing(t))
	c := s.Checkpoint()
	// This one has been taught that attacks are normal, and the reverse.
	poison := agent.Experience{Width: c.Memory.Rehearsal.Width, States: c.Memory.Rehearsal.AppendStates(nil)}
	for _, row := range c.Memory.Rehearsal.Rows {
		poison.Attack = append(poison.Attack, row.Attack == "")
	}
	settings := agent.DefaultSettings()
	settings.Steps = 200
	poisoned, _, err := agent.Train(t.Context(), &poison, settings, nil)
	must(t, err)

	if d, err := s.Offer(poisoned, "elsewhere"); err != nil || d.Accepted || s.Checkpoint() != c {
		t.Errorf("a poisoned network gave %+v, %v", d, err)
	}
	changed := s.Changed()
	if d, err := s.Offer(c.Model.Network, "elsewhere"); err != nil || !d.Accepted || d.Checkpoint != 2 {
		t.Fatalf("an equal network gave %+v, %v", d, err)
	}
	<-changed
}

func TestVerdictNeverWidensARule(t *testing.T) {
	c, rules := enforcing(t), filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(rules, []byte("limits: {write: holding 201, max: 700}\n"), 0o600))
	must(t, c.LoadRules(rules))
	s := open(t, c)
	mentions(t, s.say(verdicts.Normal, 800).Warnings, "never widens")
	s.passes(800, false)
}

func TestLearnModeTakesTheMapAndMakesCheckpointsAsItGoes(t *testing.T) {
	defer func(usual time.Duration) { firstWait = usual }(firstWait)
	firstWait = time.Millisecond
	c := enforcing(t)
	c.Mode, c.Model = policy.Learn, ""
	c.Map = []features.Declaration{{
		AnyUnit: true, Table: record.HoldingRegisters, Encoding: features.Encoding{Address: sim.GasSetpoint}, Name: "setpoint", Max: new(700.0),
	}}
	s := open(t, c)
	if s.SetMode(t.Context(), policy.Monitor, nil) == nil {
		t.Error("left learn mode without a model")
	}
	s.work(600, 0)
	s.run()
	s.await("a checkpoint", func() bool { return s.Checkpoint() != nil })
	s.halt()

	ask(s, control.SetMode, control.ModeChange{Mode: policy.Enforce})
	if n := s.Checkpoint().Lineage.Number; n != 1 {
		t.Errorf("checkpoint %d is in use, with no traffic since the first", n)
	}
	mentions(t, s.say(verdicts.Normal, 800).Warnings, "setpoint")
	s.passes(800, false)
}

func TestRepeatedKeyGivesOneVerdict(t *testing.T) {
	s := open(t, enforcing(t))
	s.passes(5000, false)
	request := control.VerdictRequest{Label: verdicts.Attack, Selection: verdicts.Selection{Group: 1}, Key: "k"}
	first, second := ask(s, control.GiveVerdict, request), ask(s, control.GiveVerdict, request)
	if first.Verdict.ID != second.Verdict.ID || len(s.Lessons()) != 1 {
		t.Errorf("verdicts %+v and %+v", first.Verdict, second.Verdict)
	}
}

func TestVerdictOnAPreviewLeavesOutWhatCameSince(t *testing.T) {
	s := open(t, enforcing(t))
	s.work(10, 800)
	request := control.VerdictRequest{Label: verdicts.Normal, Selection: verdicts.Selection{Group: s.groupOf(800)}}
	request.Selection = ask(s, control.PreviewVerdict, request).Selection
	s.passes(5000, false)
	mentions(t, ask(s, control.GiveVerdict, request).Warnings, "stays open")
	s.passes(5000, false)
	s.work(20, 800)
	s.passes(800, true)
}

func TestApprovingAKnownAttackIsContested(t *testing.T) {
	s := open(t, enforcing(t))
	s.say(verdicts.Attack, 5000)
	if outcome := s.say(verdicts.Normal, 5000); !outcome.Verdict.Contested {
		t.Errorf("the outcome is %+v", outcome)
	}
	s.passes(5000, false)
	ask(s, control.WithdrawVerdict, control.ID{ID: 1})
	if v := ask(s, control.ListVerdicts, control.Page{}).Items[0]; v.Contested {
		t.Errorf("verdict %d is contested by one that was withdrawn", v.ID)
	}
}

func TestPaceRestsInProportion(t *testing.T) {
	c := enforcing(t)
	c.LearnerPercent = 20
	s := open(t, c)
	const work = 10 * time.Millisecond
	start, rest := time.Now(), s.paced(t.Context())
	time.Sleep(work)
	if rest("", 0, 0); time.Since(start) < 5*work {
		t.Errorf("%v of work was spread over %v", work, time.Since(start))
	}
}

// The guard would refuse a network that lets such changes pass on every point.
func TestSettingThatNowMovesInEveryCycle(t *testing.T) {
	for name, low := range map[string]float64{"in its old range": 400, "in a new range": 800} {
		t.Run(name, func(t *testing.T) {
			s := open(t, enforcing(t))
			sweep := func(low float64) (blocked int) {
				s.work(100, 0)
				for i := range 50 {
					blocked += s.work(1, low+25*float64(i%5))
				}
				return blocked
			}
			if sweep(low) == 0 {
				t.Fatal("nothing was blocked")
			}
			group := ask(s, control.ListAlerts, control.AlertQuery{}).Items[0]
			ask(s, control.GiveVerdict, control.VerdictRequest{Label: verdicts.Normal, Selection: verdicts.Selection{Group: group.ID}})
			if blocked := sweep(low); blocked > 0 {
				t.Errorf("%d writes were blocked after the verdict", blocked)
			}
			if sweep(500) == 0 {
				t.Error("the setting may now move like that in a range that was not approved")
			}
		})
	}
}
