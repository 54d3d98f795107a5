package agent

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"

	"icsdqn/internal/kernel"
)

func onEachPath(t *testing.T, test func(*testing.T)) {
	for _, p := range kernel.Paths() {
		t.Run(string(p), func(t *testing.T) {
			defer kernel.Use(p)()
			test(t)
		})
	}
}

func gaussian(random *rand.Rand, n int, deviation float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(deviation * random.NormFloat64())
	}
	return values
}

// checkClose allows for rounding, relative to the largest wanted value.
func checkClose(t *testing.T, name string, got, want []float32) {
	t.Helper()
	scale := float64(max(slices.Max(want), -slices.Min(want)))
	if len(got) != len(want) || scale == 0 {
		t.Fatalf("%s: %d values against %d, which reach %v", name, len(got), len(want), scale)
	}
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= 2e-5*scale) {
			t.Fatalf("%s: value %d is %v, want %v", name, i, got[i], want[i])
		}
	}
}

// A pass is what one run forward and backward yields.
type pass struct {
	q         []float32
	loss      float32
	gradients []float32 // of all layers, in order
}

// stockPass uses none of our ops.
func stockPass(t *testing.T, layers []kernel.Layer, states, targets []float32) (p pass) {
	t.Helper()
	g := gorgonia.NewGraph()
	x := matrixNode(g, "states", slices.Clone(states), layers[0].Inputs)
	var parameters gorgonia.Nodes
	for i, l := range layers {
		n := l.Inputs * l.Outputs
		w := matrixNode(g, fmt.Sprint("w", i), slices.Clone(l.Weights[:n]), l.Outputs)
		bias := matrixNode(g, fmt.Sprint("b", i), slices.Clone(l.Weights[n:]), l.Outputs)
		parameters = append(parameters, w, bias)
		x = gorgonia.Must(gorgonia.BroadcastAdd(gorgonia.Must(gorgonia.Mul(x, w)), bias, nil, []byte{0}))
		if l.ReLU {
			x = gorgonia.Must(gorgonia.Rectify(x))
		}
	}
	var q gorgonia.Value
	gorgonia.Read(x, &q)
	miss := gorgonia.Must(gorgonia.Sub(x, matrixNode(g, "targets", slices.Clone(targets), x.Shape()[1])))
	loss := gorgonia.Must(gorgonia.Mean(gorgonia.Must(gorgonia.Square(miss))))
	if _, err := gorgonia.Grad(loss, parameters...); err != nil {
		t.Fatal(err)
	}
	run(t, gorgonia.NewTapeMachine(g, gorgonia.BindDualValues(parameters...)))
	for _, parameter := range parameters {
		gradient, err := parameter.Grad()
		if err != nil {
			t.Fatal(err)
		}
		p.gradients = append(p.gradients, floats(gradient)...)
	}
	p.q, p.loss = floats(q), scalar(loss.Value())
	return p
}

func fusedPass(t *testing.T, layers []kernel.Layer, states, targets []float32, execute func(*graph)) (p pass) {
	t.Helper()
	var stages []stage
	var weights []float32
	for _, l := range layers {
		stages, weights = append(stages, newDense(l.Inputs, l.Outputs, l.ReLU)), append(weights, l.Weights...)
	}
	g, err := newGraph(bind(weights, stages...), weights, states, targets, meanSquaredError)
	if err != nil {
		t.Fatal(err)
	}
	execute(g)
	for _, parameter := range g.parameters {
		gradient, err := parameter.Grad()
		if err != nil {
			t.Fatal(err)
		}
		p.gradients = append(p.gradients, floats(gradient)...)
	}
	p.q, p.loss = floats(valueOf(g.q)), scalar(valueOf(g.loss))
	return p
}

func run(t *testing.T, machine gorgonia.VM) {
	t.Helper()
	defer machine.Close()
	if err := machine.RunAll(); err != nil {
		t.Fatal(err)
	}
}

func TestFusedOpsAgreeWithStockGorgonia(t *testing.T) {
	for _, c := range []struct {
		rows  int
		sizes []int
	}{
		{128, slices.Concat([]int{96}, widths, []int{actions})},
		{37, slices.Concat([]int{53}, widths, []int{actions})},
		{3, []int{7, 17, 9, 3}},
		{130, []int{129, 15, 113, 31, 33, 2}},
		{16, []int{16, 16, 16, 16}}, // equal shapes tempt Gorgonia to merge nodes
	} {
		random := rand.New(rand.NewPCG(1, 2))
		var layers []kernel.Layer
		for i, outputs := range c.sizes[1:] {
			l := kernel.Layer{Inputs: c.sizes[i], Outputs: outputs, ReLU: i < len(c.sizes)-2}
			l.Weights = gaussian(random, l.Size(), math.Sqrt(2/float64(l.Inputs)))
			layers = append(layers, l)
		}
		states, targets := exclusiveOr(c.rows, c.sizes[0], 1).States, gaussian(random, c.rows*c.sizes[len(layers)], 1)

		t.Run(fmt.Sprint(c.rows, c.sizes), func(t *testing.T) {
			want := stockPass(t, layers, states, targets)
			onEachPath(t, func(t *testing.T) {
				got := fusedPass(t, layers, states, targets, (*graph).run)
				onTape := fusedPass(t, layers, states, targets, func(g *graph) { run(t, gorgonia.NewTapeMachine(g.loss.Graph())) })
				if !reflect.DeepEqual(got, onTape) {
					t.Error("Gorgonia's tape machine gets other results from the same ops")
				}
				checkClose(t, "Q", got.q, want.q)
				checkClose(t, "loss", []float32{got.loss}, []float32{want.loss})
				start := 0
				for i, l := range layers {
					checkClose(t, fmt.Sprint("gradient of layer ", i), got.gradients[start:][:l.Size()], want.gradients[start:][:l.Size()])
					start += l.Size()
				}
			})
		})
	}
}

func TestScoreAgreesWithStockGorgonia(t *testing.T) {
	const rows = 20
	for _, width := range []int{2, 7, 64, 101, 300} {
		n := newNetwork(qShape(Design{}, width))
		copy(n.weights, gaussian(rand.New(rand.NewPCG(3, 4)), len(n.weights), 0.2))
		states := exclusiveOr(rows, width, 1).States
		var layers []kernel.Layer
		for _, s := range n.stages() {
			layers = append(layers, s.layers()[0].Layer)
		}
		q := stockPass(t, layers, states, make([]float32, rows*actions)).q
		want := make([]float32, rows)
		for i := range want {
			want[i] = (q[i*actions+alert] - q[i*actions+normal]) / 2
		}
		onEachPath(t, func(t *testing.T) {
			got := make([]float32, rows)
			n.NewScorer().ScoreAll(got, states)
			checkClose(t, fmt.Sprint("width ", width), got, want)
		})
	}
}

func TestAdamAgreesWithStockGorgonia(t *testing.T) {
	const n, rate = 37, 0.01
	descend := func(t *testing.T, solver gorgonia.Solver) []float32 {
		random, g := rand.New(rand.NewPCG(5, 6)), gorgonia.NewGraph()
		weights, gradient := gaussian(random, n, 1), make([]float32, n)
		p := parameter{matrixNode(g, "weights", weights, n), matrixNode(g, "gradient", gradient, n)}
		for range 50 {
			copy(gradient, gaussian(random, n, 1))
			if err := solver.Step([]gorgonia.ValueGrad{p}); err != nil {
				t.Fatal(err)
			}
		}
		return weights
	}
	want := descend(t, gorgonia.NewAdamSolver(gorgonia.WithLearnRate(rate)))
	onEachPath(t, func(t *testing.T) { checkClose(t, "weights", descend(t, &adam{rate: rate}), want) })
}

func TestWeightDecayIsApartFromTheGradient(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		g, weights := gorgonia.NewGraph(), slices.Repeat([]float32{2}, 11)
		p := parameter{matrixNode(g, "weights", weights, 11), matrixNode(g, "gradient", make([]float32, 11), 11)}
		if err := (&adam{rate: 0.1, weightDecay: 0.5}).Step([]gorgonia.ValueGrad{p}); err != nil {
			t.Fatal(err)
		}
		checkClose(t, "weights", weights, slices.Repeat([]float32{1.9}, 11))
	})
}
