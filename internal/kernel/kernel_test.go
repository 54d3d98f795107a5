package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func onEachPath(t *testing.T, test func(*testing.T)) {
	for _, p := range Paths() {
		t.Run(string(p), func(t *testing.T) {
			defer Use(p)()
			test(t)
		})
	}
}

// fenced returns n values between NaNs, and checks at the end of the test that
// those are intact. About half of the values are zero, and the others are small
// integers, whose sums are exact in any order.
func fenced(t *rapid.T, random *rand.Rand, n int) []float32 {
	const fence = 17
	all := slices.Repeat([]float32{float32(math.NaN())}, n+2*fence)
	values := all[fence : fence+n : fence+n]
	for i := range values {
		values[i] = float32(random.IntN(2) * (random.IntN(9) - 4))
	}
	t.Cleanup(func() {
		if slices.ContainsFunc(slices.Concat(all[:fence], all[fence+n:]), func(v float32) bool { return !math.IsNaN(float64(v)) }) {
			t.Error("wrote outside a slice")
		}
	})
	return values
}

func TestLayerMatchesItsDefinitionAtAnySize(t *testing.T) {
	onEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		size := rapid.OneOf(rapid.IntRange(1, 150), rapid.SampledFrom([]int{8, 16, 32, 64, 112, 128}))
		rows, in, out := rapid.IntRange(0, 41).Draw(t, "rows"), size.Draw(t, "inputs"), size.Draw(t, "outputs")
		l := Layer{Inputs: in, Outputs: out, ReLU: rapid.Bool().Draw(t, "relu")}
		l.Weights = fenced(t, random, l.Size())
		x, dz := fenced(t, random, rows*in), fenced(t, random, rows*out)

		wantY, wantDX, wantDW := make([]float32, rows*out), make([]float32, rows*in), make([]float32, l.Size())
		for r := range rows {
			for j := range out {
				sum := l.Weights[in*out+j]
				wantDW[in*out+j] += dz[r*out+j]
				for i := range in {
					sum += x[r*in+i] * l.Weights[i*out+j]
					wantDX[r*in+i] += dz[r*out+j] * l.Weights[i*out+j]
					wantDW[i*out+j] += dz[r*out+j] * x[r*in+i]
				}
				if sum > 0 || !l.ReLU {
					wantY[r*out+j] = sum
				}
			}
		}

		check := func(name string, want []float32, compute func(got []float32)) {
			got := fenced(t, random, len(want))
			if compute(got); !slices.Equal(got, want) {
				t.Errorf("%s gives %v, want %v", name, got, want)
			}
		}
		check("Forward", wantY, func(y []float32) { l.Forward(y, x) })
		check("WeightGradient", wantDW, func(dw []float32) { l.WeightGradient(dw, x, dz) })
		check("Transposed", wantDX, func(dx []float32) { new(l.Transposed(fenced(t, random, in*out))).Forward(dx, dz) })
		check("Row", wantY, func(y []float32) {
			for r := range rows {
				l.Row(y[r*out:], x[r*in:], make([]int32, in))
			}
		})
		wantGated := slices.Clone(dz)
		for i, y := range wantY {
			if y <= 0 {
				wantGated[i] = 0
			}
		}
		check("Gate", wantGated, func(gated []float32) { Gate(gated, dz, wantY) })
	}))
}

func TestRowAndForwardRoundAlike(t *testing.T) {
	onEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		rows, in, out := 1+random.IntN(9), 1+random.IntN(150), 1+random.IntN(150)
		l := Layer{Inputs: in, Outputs: out, Weights: make([]float32, (in+1)*out)}
		for i := range l.Weights {
			l.Weights[i] = float32(random.NormFloat64())
		}
		x, batch, one := fenced(t, random, rows*in), make([]float32, rows*out), make([]float32, out)
		l.Forward(batch, x)
		for r := range rows {
			if l.Row(one, x[r*in:], make([]int32, in)); !slices.Equal(one, batch[r*out:][:out]) {
				t.Fatalf("row %d of %d differs in a layer of %d by %d", r, rows, in, out)
			}
		}
	}))
}

// A ReLU that turned NaN into 0 would hide a diverged network.
func TestNaNSurvivesTheReLU(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		l := Layer{Inputs: 9, Outputs: 17, ReLU: true}
		l.Weights = make([]float32, l.Size())
		x := make([]float32, l.Inputs)
		x[3] = float32(math.NaN())
		one, batch := make([]float32, l.Outputs), make([]float32, l.Outputs)
		l.Row(one, x, make([]int32, l.Inputs))
		l.Forward(batch, x)
		for _, y := range slices.Concat(one, batch) {
			if !math.IsNaN(float64(y)) {
				t.Fatalf("Row gives %v and Forward %v", one, batch)
			}
		}
	})
}

func TestAdamFlushesMomentsBeforeTheyGoDenormal(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		const n, leastNormal = 11, 0x1p-126
		step := AdamStep{Beta1: 0.9, Beta2: 0.9, Rate: 0.001, Epsilon: 1e-8, Keep: 1}
		weights, mean, square := make([]float32, n), slices.Repeat([]float32{-1}, n), slices.Repeat([]float32{1}, n)
		for range 1000 {
			step.Apply(weights, make([]float32, n), mean, square)
			for _, v := range slices.Concat(mean, square) {
				if v != 0 && math.Abs(float64(v)) < leastNormal {
					t.Fatalf("a moment is %v", v)
				}
			}
		}
		if slices.Min(mean) != 0 || slices.Max(square) != 0 {
			t.Errorf("the moments end at %v and %v", mean, square)
		}
	})
}

func TestShortSlicesPanicBeforeAssemblySeesThem(t *testing.T) {
	l := Layer{Inputs: 16, Outputs: 16}
	l.Weights = make([]float32, l.Size())
	short, row, large := make([]float32, 15), make([]float32, 16), make([]float32, l.Size())
	onEachPath(t, func(t *testing.T) {
		for name, call := range map[string]func(){
			"Row":            func() { l.Row(row, row, make([]int32, 15)) },
			"Forward":        func() { l.Forward(short, row) },
			"Gate":           func() { Gate(row, short, row) },
			"WeightGradient": func() { l.WeightGradient(large, row, short) },
			"Transposed":     func() { l.Transposed(short) },
			"Apply":          func() { new(AdamStep).Apply(row, row, row, short) },
		} {
			func() {
				defer func() {
					if recover() == nil {
						t.Errorf("%s took a short slice", name)
					}
				}()
				call()
			}()
		}
	})
}
