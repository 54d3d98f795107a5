package statemonitor

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

// The optimality conditions define the solution, so they need no reference.
func TestFitMeetsTheOptimalityConditions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		p := Params{C: rapid.Float64Range(0.1, 100).Draw(t, "C"), Gamma: rapid.Float64Range(0.01, 3).Draw(t, "gamma")}
		points := make([][]float32, rapid.IntRange(1, 300).Draw(t, "points"))
		positive := make([]bool, len(points))
		for i := range points { // on a grid, so that some coincide
			points[i] = []float32{float32(random.IntN(20)) / 5, float32(random.IntN(20)) / 5}
			positive[i] = float64(points[i][0]-points[i][1])+random.NormFloat64() > 0
		}
		s := newSolver(points, positive, p)
		s.solve()
		bias, total := s.bias(), 0.0
		for i, v := range s.all {
			decision := bias
			for j, other := range s.all {
				dx, dy := float64(points[i][0]-points[j][0]), float64(points[i][1]-points[j][1])
				decision += other.weight * math.Exp(-p.Gamma*(dx*dx+dy*dy))
			}
			margin, alpha := v.label()*decision, v.label()*v.weight
			if alpha < 0 || alpha > p.C || alpha < p.C && margin < 0.995 || alpha > 0 && margin > 1.005 {
				t.Fatalf("point %d has alpha %g and margin %g", i, alpha, margin)
			}
			total += v.weight
		}
		if math.Abs(total) > 1e-6 {
			t.Errorf("the weights sum to %g", total)
		}
	})
}

func TestRowCacheKeepsTheLastRowWhenFull(t *testing.T) {
	points := make([][]float32, 4000)
	for i := range points {
		points[i] = []float32{float32(i)}
	}
	var cache rowCache
	cache.reset(points, 1)
	for i := range points {
		oldest := 0
		if len(cache.held) > 0 {
			oldest = cache.held[0]
		}
		if first, second := cache.row(oldest), cache.row(i); first[oldest] != 1 || second[i] != 1 {
			t.Fatalf("row %d overwrote row %d", i, oldest)
		}
	}
	if bytes := 4 * len(cache.held) * len(points); bytes > cacheBytes {
		t.Errorf("the cache holds %d bytes", bytes)
	}
}

func TestSwarmFindsTheMinimum(t *testing.T) {
	distance := func(p Params) float64 { return math.Hypot(math.Log(p.C/7), math.Log(p.Gamma/0.2)) }
	search := Search{Particles: 20, Rounds: 20, Seed: 1}
	if best, err := search.minimise(t.Context(), distance, func() {}); err != nil || distance(best) > 0.1 {
		t.Errorf("got %v, %v", best, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := search.minimise(ctx, distance, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled search gives %v", err)
	}
}
