package learner

import (
	"math"
	"math/rand/v2"
	"testing"

	"icsdqn/policy"
)

func TestASiteCannotOutweighAnother(t *testing.T) {
	for _, claimed := range []float32{1e-30, 1, math.MaxFloat32} {
		var examples policy.Examples
		for range 4000 {
			examples.Add([]float32{1}, policy.Example{Weight: claimed})
		}
		var e experience
		e.addShare(&examples, 100, 1000, rand.New(rand.NewPCG(1, 1)))
		if total := e.totals(func(int) bool { return true })[""]; math.Abs(total-100) > 10 || len(e.Attack) > 1100 {
			t.Errorf("rows that claim %v: %d were taken, and weigh %v", claimed, len(e.Attack), total)
		}
	}
}
