package agent

import (
	"math"

	"gorgonia.org/gorgonia"

	"icsdqn/internal/kernel"
)

const (
	adamBeta1   = 0.9
	adamBeta2   = 0.999
	adamEpsilon = 1e-8
)

// adam is a Gorgonia Solver: Adam with decoupled weight decay, in one pass
// over the weights.
type adam struct {
	rate, weightDecay float64
	steps             int
	moments           []moments // by parameter
}

type moments struct{ mean, square []float32 }

var _ gorgonia.Solver = (*adam)(nil)

// Step must be given the same parameters in the same order each time.
func (a *adam) Step(parameters []gorgonia.ValueGrad) error {
	a.steps++
	meanBias := 1 - math.Pow(adamBeta1, float64(a.steps))
	rootBias := math.Sqrt(1 - math.Pow(adamBeta2, float64(a.steps)))
	step := kernel.AdamStep{
		Beta1:   adamBeta1,
		Beta2:   adamBeta2,
		Rate:    float32(a.rate * rootBias / meanBias),
		Epsilon: float32(adamEpsilon * rootBias),
		Keep:    float32(1 - a.rate*a.weightDecay),
	}
	for i, p := range parameters {
		gradient, err := p.Grad()
		if err != nil {
			return err
		}
		weights := floats(p.Value())
		if i == len(a.moments) {
			a.moments = append(a.moments, moments{make([]float32, len(weights)), make([]float32, len(weights))})
		}
		step.Apply(weights, floats(gradient), a.moments[i].mean, a.moments[i].square)
	}
	return nil
}

// optimizerState is Adam's: its steps, and for each weight both moments.
type optimizerState struct {
	steps   uint32
	moments []float32 // all means, then all squares
}

// attach makes the solver go on from n's state, and keep its moments there.
func (a *adam) attach(n *Network) {
	a.steps = int(n.optimizer.steps)
	means, squares := n.optimizer.moments[:len(n.weights)], n.optimizer.moments[len(n.weights):]
	for _, s := range n.shape.stages() {
		if size := weightCount(s); size > 0 {
			a.moments = append(a.moments, moments{means[:size], squares[:size]})
			means, squares = means[size:], squares[size:]
		}
	}
}
