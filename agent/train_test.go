package agent

import (
	"math/rand/v2"
	"testing"
)

// exclusiveOr labels states, about half zeros, by a rule that no linear model
// can learn.
func exclusiveOr(rows, width int, seed uint64) *Experience {
	random := rand.New(rand.NewPCG(seed, 1))
	e := &Experience{Width: width, States: make([]float32, rows*width), Attack: make([]bool, rows)}
	for i := range e.States {
		if random.IntN(2) == 1 {
			e.States[i] = 0.5 + random.Float32()/2
		}
	}
	for row := range rows {
		state := e.state(row)
		e.Attack[row] = (state[0] > 0) != (state[width-1] > 0)
	}
	return e
}

func steps(n int) Settings {
	s := DefaultSettings()
	s.Steps = n
	return s
}

func train(tb testing.TB, e *Experience, s Settings) (*Network, []Round) {
	tb.Helper()
	n, curve, err := Train(tb.Context(), e, s, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return n, curve
}

func TestTrainLearnsARuleThatHoldsOnNewStates(t *testing.T) {
	n, curve := train(t, exclusiveOr(30000, 21, 1), steps(600))
	unseen, scorer := exclusiveOr(1000, 21, 2), n.NewScorer()
	for row := range unseen.Attack {
		if got, want := scorer.Score(unseen.state(row)), unseen.reward(row, alert); got*want < 0.5 {
			t.Fatalf("state %d scores %v, want about %v", row, got, want)
		}
	}
	first, last := curve[0], curve[len(curve)-1]
	if len(curve) != rounds || last.Step != 600 || first.Reward > 0.3 || last.Reward < 0.9 || first.Loss < 0.5 || last.Loss > 0.01 {
		t.Errorf("%d rounds from %+v to %+v", len(curve), first, last)
	}
}
