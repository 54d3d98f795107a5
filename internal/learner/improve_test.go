package learner

import (
	"slices"
	"testing"

	"icsdqn/agent"
	"icsdqn/policy"
	"icsdqn/record"
)

// writing returns cycles of the plant in which these setpoints are written.
func writing(p *plant, setpoints ...float64) (records []record.Record) {
	for _, v := range setpoints {
		cycle := p.cycle()
		cycle[command].Values[0] = v
		records = append(records, cycle...)
	}
	return records
}

// verdictOn returns the lesson of a verdict on writes of these setpoints.
func verdictOn(id uint64, label record.Label, setpoints ...float64) Lesson {
	l := Lesson{ID: id, Kind: "setpoint"}
	for i, r := range writing(newPlant(id, period), setpoints...) {
		if i%4 == command {
			l.Window.Append(&r, label)
		}
	}
	return l
}

func blocks(model *policy.Model, setpoint float64) bool {
	p, engine := newPlant(5, period), policy.NewEngine(model, policy.Enforce)
	judge(engine, p.window(100)[0].Records)
	return judge(engine, writing(p, setpoint))[command].Block
}

func baseline(t *testing.T) *Result {
	t.Helper()
	trained, err := aDay()
	if err != nil {
		t.Fatal(err)
	}
	return trained
}

func TestNormalVerdictGrantsNoMoreThanItCovers(t *testing.T) {
	trained := baseline(t)
	amended, contested := Amend(trained.Model, trained.Memory, []Lesson{verdictOn(1, record.Normal, 2000, 2050, 2100)})
	for setpoint, want := range map[float64]bool{2000: false, 2070: false, 1400: true, 3000: true} {
		if got := blocks(amended, setpoint); got != want || contested != nil {
			t.Errorf("a setpoint of %v: blocked is %v, and contested %v", setpoint, got, contested)
		}
	}
	if !blocks(trained.Model, 2000) {
		t.Error("the verdict changed the model that it was applied to")
	}
	if withdrawn, _ := Amend(amended, Remember(trained.Model, trained.Memory), nil); !blocks(withdrawn, 2000) {
		t.Error("a withdrawn verdict is still in force")
	}
}

func TestNormalVerdictCannotExcuseAKnownAttack(t *testing.T) {
	trained := baseline(t)
	amended, contested := Amend(trained.Model, trained.Memory, []Lesson{
		verdictOn(1, record.Attack, 3000),
		verdictOn(2, record.Normal, 2900, 3100),
		verdictOn(3, record.Normal, 2000),
	})
	if !slices.Equal(contested, []uint64{2}) || !blocks(amended, 3000) || blocks(amended, 2000) {
		t.Errorf("contested %v; blocks 3000: %v; blocks 2000: %v", contested, blocks(amended, 3000), blocks(amended, 2000))
	}
}

func TestImprovedModelKeepsItsVerdicts(t *testing.T) {
	trained := baseline(t)
	lessons := []Lesson{verdictOn(1, record.Normal, 2000, 2050, 2100), verdictOn(2, record.Attack, 3000, 3200)}
	c, err := Improve(t.Context(), trained.Model, trained.Memory, lessons, DefaultSettings(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if blocks(c.Model, 2050) || !blocks(c.Model, 3000) {
		t.Error("the candidate goes against a verdict")
	}
	if d := c.Decision; len(d.Parent.Recall) == 0 || d.Candidate.FalseAlarmRate > d.Parent.FalseAlarmRate*1.000001 {
		t.Errorf("decision %+v", d)
	}
}

func TestGuardRefusesAWorseNetwork(t *testing.T) {
	trained := baseline(t)
	if _, d := Try(trained.Model, trained.Memory, nil, trained.Model.Network); !d.Accepted {
		t.Errorf("the model's own network was refused: %s", d.Reason)
	}

	var poisoned experience
	poisoned.addAll(&trained.Memory.Rehearsal)
	clear(poisoned.Attack[1:])
	poisoned.Attack[0] = true
	s := DefaultSettings().Agent
	s.Steps = 300
	blind, _, err := agent.Train(t.Context(), &poisoned.Experience, s, func(int, int) {})
	if err != nil {
		t.Fatal(err)
	}
	if _, d := Try(trained.Model, trained.Memory, nil, blind); d.Accepted {
		t.Errorf("a network that was taught to pass attacks was accepted: %+v", d)
	}
}
