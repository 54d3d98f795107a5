package agent

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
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

// oneHot has n kinds of state, each with an input of its own.
func oneHot(n int, kinds []int, attack []bool) *Experience {
	e := &Experience{Width: n, States: make([]float32, n*len(kinds)), Attack: attack}
	for row, kind := range kinds {
		e.state(row)[kind] = 1
	}
	return e
}

func TestScoreIsTheWeightedOddsOfAttack(t *testing.T) {
	e := oneHot(4, []int{0, 0, 1, 1, 2, 2, 3, 3}, []bool{true, false, true, false, true, false, true, false})
	e.Weights = []float32{0, 2, 0.1, 1.9, 1, 1, 1.5, 0.5}
	n, _ := train(t, e, steps(600))
	for kind, want := range []float32{-1, -0.9, 0, 0.5} {
		if got := n.NewScorer().Score(e.state(2 * kind)); math.Abs(float64(got-want)) > 0.04 {
			t.Errorf("kind %d scores %v, want %v", kind, got, want)
		}
	}
}

func TestDiscountAddsTheFutureUpToTheEpisodesEnd(t *testing.T) {
	e := oneHot(5, []int{0, 1, 2, 3, 4}, []bool{false, true, false, true, false})
	e.Ends = []bool{false, false, true, false, false}
	s := steps(600)
	s.Discount, s.TargetSync, s.BatchSize = 0.5, 50, 16
	n, _ := train(t, e, s)
	for row, future := range []float32{0.75, 0.5, 0, 0.5, 0} {
		for action, got := range n.NewScorer().values(e.state(row)) {
			if want := e.reward(row, action) + future; math.Abs(float64(got-want)) > 0.02 {
				t.Errorf("Q(%d, %d) is %v, want %v", row, action, got, want)
			}
		}
	}
}

func TestTheSeedFixesTheWeightsAlsoInConcurrentRuns(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		e := exclusiveOr(500, 13, 1)
		var networks [3]*Network
		var failures [3]error
		var runs sync.WaitGroup
		for i, seed := range []uint64{7, 7, 8} {
			s := steps(20)
			s.Seed = seed
			runs.Go(func() { networks[i], _, failures[i] = Train(t.Context(), e, s, nil) })
		}
		runs.Wait()
		if err := errors.Join(failures[:]...); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(networks[0].weights, networks[1].weights) {
			t.Error("one seed gave two networks")
		}
		if slices.Equal(networks[0].weights, networks[2].weights) {
			t.Error("two seeds gave one network")
		}
	})
}

func TestDefaultsMeetEveryOneOfAMillionRows(t *testing.T) {
	const rows = 1_000_000
	s := DefaultSettings()
	d, err := newDQN(nil, &Experience{Width: 1, States: make([]float32, rows), Attack: make([]bool, rows)}, s)
	if err != nil {
		t.Fatal(err)
	}
	met := make([]bool, rows)
	for _, row := range d.memory.rows {
		met[row] = true
	}
	for range s.Steps * d.actsPerStep {
		met[d.environment.next()] = true
	}
	if row := slices.Index(met, false); row >= 0 {
		t.Errorf("row %d never reaches the replay memory", row)
	}
}

func TestTrainWorksAtTheSmallestSizes(t *testing.T) {
	e, s := oneHot(1, []int{0}, []bool{true}), steps(70)
	s.BatchSize, s.ReplayCapacity, s.ExploreFraction = 1, 1, 0
	n, curve := train(t, e, s)
	if got := n.NewScorer().Score(e.States); got < 0.8 || len(curve) != 70 {
		t.Errorf("score %v after %d rounds", got, len(curve))
	}
}

func TestTrainReportsProgressAndStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var reports []int
	_, _, err := Train(ctx, exclusiveOr(100, 4, 1), steps(500), func(done, total int) {
		if reports = append(reports, done, total); done == 2 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) || !slices.Equal(reports, []int{1, 500, 2, 500}) {
		t.Errorf("got %v after reports %v", err, reports)
	}
}

func TestTrainNamesWhatIsWrong(t *testing.T) {
	nan := float32(math.NaN())
	for want, spoil := range map[string]func(*Experience, *Settings){
		"no records":               func(e *Experience, _ *Settings) { *e = Experience{} },
		"a state has 0 values":     func(e *Experience, _ *Settings) { e.Width = 0 },
		"not 2 states of width 3":  func(e *Experience, _ *Settings) { e.States = e.States[1:] },
		"value 1 of state 1 is":    func(e *Experience, _ *Settings) { e.States[4] = nan },
		"1 weights for 2":          func(e *Experience, _ *Settings) { e.Weights = []float32{1} },
		"weight of state 1 is -1":  func(e *Experience, _ *Settings) { e.Weights = []float32{1, -1} },
		"weight of state 0 is NaN": func(e *Experience, _ *Settings) { e.Weights = []float32{nan, 1} },
		"a weight of 0":            func(e *Experience, _ *Settings) { e.Weights = []float32{0, 0} },
		"1 episode marks":          func(e *Experience, _ *Settings) { e.Ends = []bool{true} },
		"diverged":                 func(e *Experience, _ *Settings) { e.States[0] = 3e38 },
		"steps is 0":               func(_ *Experience, s *Settings) { *s = Settings{} },
		"discount is 1":            func(_ *Experience, s *Settings) { s.Discount = 1 },
		"learning_rate is NaN":     func(_ *Experience, s *Settings) { s.LearningRate = math.NaN() },
	} {
		e, s := exclusiveOr(2, 3, 1), steps(5)
		spoil(e, &s)
		if _, _, err := Train(t.Context(), e, s, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
