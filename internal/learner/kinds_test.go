package learner

import (
	"cmp"
	"slices"
	"testing"

	"icsdqn/agent"
	"icsdqn/internal/testenv"
	"icsdqn/record"
)

func small(d agent.Design) Settings {
	s := DefaultSettings()
	s.Agent.Design, s.Agent.Steps, s.Agent.BatchSize, s.foldStates = d, 600, 32, 3000
	return s
}

func TestEachNetworkGuardsAndGoesOnLearning(t *testing.T) {
	testenv.Long(t)
	for _, kind := range []agent.Kind{agent.ARN, agent.GRU, agent.MHASConv} {
		t.Run(kind.String(), func(t *testing.T) {
			s := small(agent.Design{Kind: kind, Units: 16})
			trained, err := Train(t.Context(), newPlant(1, period).window(1500), s, nil)
			if err != nil {
				t.Fatal(err)
			}
			// A gateway's own settings name no design, and must not change it.
			lessons := []Lesson{verdictOn(1, record.Normal, 2000, 2050, 2100), verdictOn(2, record.Attack, 3000, 3200)}
			c, err := Improve(t.Context(), trained.Model, trained.Memory, lessons, small(agent.Design{}), nil)
			if err != nil {
				t.Fatal(err)
			}
			if got := c.Model.Network.Design(); got != trained.Model.Network.Design() || got.Kind != kind {
				t.Errorf("the candidate is %v", got)
			}
			if !blocks(trained.Model, 2050) || blocks(c.Model, 2050) || !blocks(c.Model, 3000) {
				t.Error("the candidate goes against a verdict")
			}
			if recall := c.Decision.Candidate.Recall["drilled reading"]; recall < 0.7 {
				t.Errorf("the network catches %.2f of the drilled readings that it never saw", recall)
			}
		})
	}
}

func TestSearchNeedsNoAttackLabels(t *testing.T) {
	testenv.Long(t)
	s := small(agent.Design{})
	s.Search = true
	trained, err := Train(t.Context(), newPlant(1, period).window(1500), s, nil)
	if err != nil {
		t.Fatal(err)
	}
	found, used := trained.Training.Search, trained.Training.Agent
	best := slices.MaxFunc(found, func(a, b agent.Candidate) int { return cmp.Compare(a.F1, b.F1) })
	if len(found) != 9 || best.F1 < 0.7 || used.LearningRate != best.LearningRate || used.WeightDecay != best.WeightDecay {
		t.Errorf("trained with %+v after %+v", used, found)
	}
}
