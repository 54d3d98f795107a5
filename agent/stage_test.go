package agent

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
)

var smallDesigns = []Design{{Kind: ARN, Units: 12}, {Kind: GRU, Units: 12}, {Kind: MHASConv, Units: 8, Heads: 2}}

// checkGradient compares the graph's gradient of every weight with a central
// difference of its loss.
func checkGradient(t *testing.T, stages []stage, x []float32, rows int, f objective) {
	t.Helper()
	random, outputs := rand.New(rand.NewPCG(7, 8)), stages[len(stages)-1].outputs()
	weights, targets := gaussian(random, weightCount(stages...), 0.4), make([]float32, rows*outputs)
	for row := range rows {
		targets[row*outputs+random.IntN(outputs)] = 1
	}
	g, err := newGraph(bind(weights, stages...), weights, x, targets, f)
	if err != nil {
		t.Fatal(err)
	}
	gradient := func() (all []float32) {
		for _, p := range g.parameters {
			values, _ := p.Grad()
			all = append(all, floats(values)...)
		}
		return all
	}
	run(t, gorgonia.NewTapeMachine(g.loss.Graph()))
	onTape := gradient()
	g.run() // over what the first run left behind
	got := gradient()
	if !slices.Equal(got, onTape) {
		t.Error("Gorgonia's tape machine gets another gradient from the same ops")
	}

	scale := float64(max(slices.Max(got), -slices.Min(got)))
	for i, w := range weights {
		slope := func(h float32) float64 {
			defer func() { weights[i] = w }()
			var losses [2]float64
			for side, v := range []float32{w + h, w - h} {
				weights[i] = v
				g.run()
				losses[side] = float64(scalar(valueOf(g.loss)))
			}
			return (losses[0] - losses[1]) / float64(2*h)
		}
		agrees := func(h float32) bool { return math.Abs(slope(h)-float64(got[i])) < 0.004*scale }
		// A wide step may cross the kink of a ReLU or a maximum.
		if !slices.ContainsFunc([]float32{0.01, 0.002, 0.0005}, agrees) {
			t.Fatalf("weight %d of %d has gradient %v and slope %v", i, len(weights), got[i], slope(0.002))
		}
	}
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	const steps, width = 5, 10
	for name, tested := range map[string]func() stage{
		"dense":            func() stage { return newDense(steps*width, 9, true) },
		"arn":              func() stage { return newARN(steps, width, 9) },
		"gru":              func() stage { return newGRU(steps, width, 9) },
		"convolution":      func() stage { return newConvolution(steps, width, 9, 3) },
		"even convolution": func() stage { return newConvolution(steps, width, 3, 4) },
		"pooling":          func() stage { return &pooling{steps, width} },
		"attention":        func() stage { return newAttention(steps, width, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			onEachPath(t, func(t *testing.T) {
				// The layer in front gets its gradient through the tested stage's input.
				x := gaussian(rand.New(rand.NewPCG(1, 2)), 3*2, 1)
				checkGradient(t, []stage{newDense(2, steps*width, false), tested()}, x, 3, meanSquaredError)
			})
		})
	}
	t.Run("embedding and cross-entropy", func(t *testing.T) {
		onEachPath(t, func(t *testing.T) {
			x := []float32{0.25, 3, 1.5, 4, 2, 3}
			checkGradient(t, []stage{newEmbedding(2, 5, 3*embeddingWidth), newDense(3*embeddingWidth, 4, false)}, x, 3, crossEntropy)
		})
	})
	t.Run("a batch of several chunks", func(t *testing.T) {
		const rows = 2*gradientRows + 5
		checkGradient(t, []stage{newGRU(2, 2, 3)}, gaussian(rand.New(rand.NewPCG(1, 2)), rows*4, 1), rows, meanSquaredError)
	})
}

func forward(s stage, weights, x []float32) []float32 {
	y := make([]float32, s.outputs())
	bind(weights, s)[0].forward(y, x)
	return y
}

// The example follows the ARN paper's equations 5 to 15 as they are written.
// With inputs 1 and 2, Wx = (1 -1), Wh = I/2, Wq = I, Wk swapping the two
// entries, and Wv = diag(2, 1):
//
//	step 1  X = (1 -1); h = 0, so q1 = 0 and both weights are 1/2
//	        h = v2/2 + X = (1 -0.5) + (1 -1) = (2 -1.5)
//	step 2  X = (2 -2); Wh·h = q1 = (1 -0.75); k1 = (-0.75 1); k2 = (-2 2)
//	        ah = -1.5/√2, ax = -3.5/√2, and their softmax is (0.804430 0.195570)
//	        v1 = (2 -0.75); v2 = (4 -2); h' = (2.391141 -0.994463); h = h' + X
func TestARNMatchesAWorkedExample(t *testing.T) {
	weights := []float32{1, -1, 0.5, 0, 0, 0.5, 1, 0, 0, 1, 0, 1, 1, 0, 2, 0, 0, 1}
	onEachPath(t, func(t *testing.T) {
		checkClose(t, "step 1", forward(newARN(1, 1, 2), weights, []float32{1}), []float32{2, -1.5})
		checkClose(t, "step 2", forward(newARN(2, 1, 2), weights, []float32{1, 2}), []float32{4.391141, -2.994463})
	})
}

func TestOtherStagesMatchWorkedExamples(t *testing.T) {
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	h := sigmoid(2) * math.Tanh(3)
	r, z := sigmoid(-1+4*h), sigmoid(-2+5*h)
	h = z*math.Tanh(-3+6*r*h) + (1-z)*h
	checkClose(t, "gru", forward(newGRU(2, 1, 1), []float32{1, 2, 3, 0, 0, 0, 4, 5, 6}, []float32{1, -1}), []float32{float32(h)})

	checkClose(t, "convolution", forward(newConvolution(3, 1, 1, 3), []float32{100, 10, 1, -20}, []float32{1, 2, 3}), []float32{0, 103, 210})
	checkClose(t, "pooling", forward(&pooling{3, 2}, nil, []float32{1, 5, 2, 4, -3, 6}), []float32{2, 5, -3, 6})

	// With identities for weights, each step's own score is 1/√2 and the other's 0.
	own := float32(sigmoid(1 / math.Sqrt2))
	identities := slices.Repeat([]float32{1, 0, 0, 1}, 4)
	checkClose(t, "attention", forward(newAttention(2, 2, 1), identities, []float32{1, 0, 0, 1}), []float32{1 + own, 1 - own, 1 - own, 1 + own})
}

// firstAndLast labels windows by whether the oldest and the newest state agree.
func firstAndLast(rows int, seed uint64) *Experience { return exclusiveOr(rows, ARN.Window(), seed) }

func TestEachKindLearnsFromTheWholeWindowAndSurvivesStorage(t *testing.T) {
	for _, d := range []Design{{Kind: ARN, Units: 24}, {Kind: GRU, Units: 24}, {Kind: MHASConv, Units: 16}} {
		t.Run(d.Kind.String(), func(t *testing.T) {
			s := steps(1500)
			s.Design, s.BatchSize, s.LearningRate = d, 32, 0.01
			trained, _ := train(t, firstAndLast(5000, 1), s)
			var n Network
			if err := n.UnmarshalBinary(marshal(t, trained)); err != nil {
				t.Fatal(err)
			}
			unseen, scorer, right := firstAndLast(500, 2), n.NewScorer(), 0
			alone, together := make([]float32, 500), make([]float32, 500)
			if allocations := testing.AllocsPerRun(1, func() { scorer.Score(unseen.state(0)) }); allocations != 0 {
				t.Errorf("%v allocations", allocations)
			}
			scorer.ScoreAll(together, unseen.States)
			for row, attack := range unseen.Attack {
				if alone[row] = scorer.Score(unseen.state(row)); attack == (alone[row] > 0) {
					right++
				}
			}
			if checkClose(t, "scores in a batch", together, alone); right < 475 {
				t.Errorf("%d of 500 right", right)
			}
			resumed, _, err := n.Resume(t.Context(), unseen, steps(2), nil)
			if err != nil || resumed.Design() != d.filled() {
				t.Errorf("resuming gave %v", err)
			}
		})
	}
}

// bands has three classes: the third of a number's range, moved on by a category.
func bands(rows int, seed uint64) *Examples {
	random := rand.New(rand.NewPCG(seed, 0))
	e := &Examples{Columns: []Column{{4, true}, {3, false}, {2, true}, {2, true}}, Classes: 3}
	for range rows {
		number, category := 3*random.Float32(), random.IntN(3)
		e.Values = append(e.Values, number, float32(4+category), 7+random.Float32(), 9+random.Float32())
		e.Labels = append(e.Labels, (int(number)+category)%3)
	}
	return e
}

func TestEachKindLearnsSeveralClasses(t *testing.T) {
	for _, d := range append([]Design{{}}, smallDesigns...) {
		t.Run(fmt.Sprint(d.Kind), func(t *testing.T) {
			s := steps(800)
			s.Design, s.BatchSize, s.LearningRate = d, 32, 0.01
			n, curve, err := Fit(t.Context(), bands(3000, 1), s, nil)
			if err != nil {
				t.Fatal(err)
			}
			unseen, scorer, right := bands(500, 2), n.NewScorer(), 0
			for row, label := range unseen.Labels {
				if scorer.Classify(part(unseen.Values, row, 4))[label] > 0.5 {
					right++
				}
			}
			if last := curve[len(curve)-1]; right < 470 || last.Reward < 0.5 || last.Loss > curve[0].Loss/2 {
				t.Errorf("%d of 500 right, after %+v", right, last)
			}
		})
	}
}
