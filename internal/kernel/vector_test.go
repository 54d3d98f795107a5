package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestActivationsMatchTheirDefinitions(t *testing.T) {
	x := []float32{-1e30, 1e30, -100, 100}
	for v := float32(-12); v < 12; v += 0.37 {
		x = append(x, v)
	}
	onEachPath(t, func(t *testing.T) {
		sigmoid, tanh, pairs := slices.Clone(x), slices.Clone(x), make([]float32, 2*len(x))
		for i, v := range x {
			pairs[2*i] = v // against 0, softmax is the sigmoid
		}
		Sigmoid(sigmoid)
		Tanh(tanh)
		Softmax(pairs, 2, 0.5)
		for i, v := range x {
			v := float64(v)
			half := 1 / (1 + math.Exp(-v/2))
			for j, want := range []float64{1 / (1 + math.Exp(-v)), math.Tanh(v), half, 1 - half} {
				if got := []float32{sigmoid[i], tanh[i], pairs[2*i], pairs[2*i+1]}[j]; !(math.Abs(float64(got)-want) < 1e-6) {
					t.Errorf("function %d of %v is %v, want %v", j, v, got, want)
				}
			}
		}
	})
}

func TestVectorArithmeticAtAnySize(t *testing.T) {
	onEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		random, n := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), rapid.IntRange(0, 40).Draw(t, "n")
		values := func() []float32 { return fenced(t, random, n) }
		a, b, dy, mixed, larger, da, db := values(), values(), values(), values(), values(), values(), values()
		Mix(mixed, 2, a, -3, b)
		Larger(larger, a, b)
		Route(da, db, dy, a, b)
		for i := range n {
			winner, loser := da[i], db[i]
			if a[i] < b[i] {
				winner, loser = loser, winner
			}
			if mixed[i] != 2*a[i]-3*b[i] || larger[i] != max(a[i], b[i]) || winner != dy[i] || loser != 0 {
				t.Fatalf("value %d is wrong", i)
			}
		}
	}))
}
