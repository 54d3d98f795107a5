package kernel

import (
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

func TestRBFMatchesItsDefinitionAtAnySize(t *testing.T) {
	onEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		dimensions, gamma := rapid.IntRange(1, 50).Draw(t, "dimensions"), rapid.Float32Range(0, 2).Draw(t, "gamma")
		points := make([][]float32, rapid.IntRange(0, 200).Draw(t, "points"))
		for i := range points {
			points[i] = fenced(t, random, dimensions)
		}
		packed, x := PackPoints(points), fenced(t, random, dimensions)
		row, weights := fenced(t, random, packed.Padded()), fenced(t, random, packed.Padded())
		clear(weights[len(points):])

		packed.RBF(row, x, gamma)
		wantSum := 0.0
		for i, point := range points {
			squared := 0.0
			for d := range point {
				squared += math.Pow(float64(point[d]-x[d]), 2)
			}
			want := math.Exp(-float64(gamma) * squared)
			if !(math.Abs(float64(row[i])-want) < 4e-7) {
				t.Fatalf("point %d gives %g, want %g", i, row[i], want)
			}
			wantSum += float64(weights[i]) * want
		}
		if sum := packed.RBFSum(weights, x, gamma); !(math.Abs(float64(sum)-wantSum) < 1e-4) {
			t.Errorf("the sum is %g, want %g", sum, wantSum)
		}
	}))
}
